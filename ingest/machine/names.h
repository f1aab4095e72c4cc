// What this machine is called.
#pragma once

#include <string>

namespace fleetprof {

std::string HostName();
// Empty if unknown. `root` is the directory that holds proc.
std::string BootId(const std::string& root);

// A hash of the installation's id and of a network card's address, since copies of one disk share the first. Empty if
// there is neither.
std::string MachineId(const std::string& root);

}  // namespace fleetprof
