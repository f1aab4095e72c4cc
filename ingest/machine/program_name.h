#pragma once

#include <string_view>

namespace fleetprof {

// The script's file name, the module or the class that an interpreter runs, from /proc/PID/cmdline. Empty for other
// programs, and after an option that is not known: what follows it may be its value, and values may be secrets.
std::string_view ProgramOf(std::string_view command_line);

}  // namespace fleetprof
