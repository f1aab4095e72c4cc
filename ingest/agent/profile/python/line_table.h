#pragma once

#include <cstdint>
#include <string_view>

namespace fleetprof::agent {

// The line of the instruction at that byte of a function, from its co_lnotab (3.9) or co_linetable.
int PythonLineOf(int minor, std::string_view table, int first_line, int64_t offset);

}  // namespace fleetprof::agent
