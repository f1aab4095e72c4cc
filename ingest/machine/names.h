// What this machine is called.
#pragma once

#include <string>

namespace fleetprof {

std::string HostName();
// Empty if unknown. `root` is the directory that holds proc.
std::string BootId(const std::string& root);

// An agent leaves its device's name in a file under FLEETPROF_RUN_DIR, or else /run/fleetprof or
// $XDG_RUNTIME_DIR/fleetprof, where it may. The SDK looks there, and otherwise takes the host's name.
void AnnounceDeviceName(const std::string& name);
std::string AnnouncedDeviceName();

}  // namespace fleetprof
