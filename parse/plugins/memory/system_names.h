#pragma once

#include <span>
#include <string_view>

namespace fleetprof::memory {

// Indexed by the keys on the wire. SmartPerf's names, whose irregular spellings its queries depend on, without their
// prefixes "sys.mem." and "sys.virtual.mem.".
std::span<const std::string_view> MeminfoNames();
std::span<const std::string_view> VmstatNames();

}  // namespace fleetprof::memory
