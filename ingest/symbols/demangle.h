#pragma once

#include <string>
#include <string_view>

namespace fleetprof {

// A C++ or Rust symbol as its source spells it, without parameters. Any other, or one too long, stays as it is.
std::string Demangle(std::string_view symbol);

}  // namespace fleetprof
