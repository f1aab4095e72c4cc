#pragma once

#include <string>
#include <vector>

namespace fleetprof::agent {

// A GPU or NPU in /sys/class/drm or /sys/class/accel.
struct DrmCard {
  // Its PCI address, or on a chip its platform name. Card numbers change from boot to boot.
  std::string id;
  std::string driver;
  std::string model;
  // Its directory in /sys.
  std::string device;
};

std::vector<DrmCard> FindDrmCards(const std::string& root);

// Whether the device is powered down. It is idle then, and most readings would wake it.
bool IsAsleep(const std::string& device);

}  // namespace fleetprof::agent
