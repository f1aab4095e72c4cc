// The files that MindSpore leaves in a JOB directory. They have no signature, so here names decide.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace fleetprof {

struct AscendSlice {
  std::filesystem::path path;
  // The job's directory, which need not exist if the slice lies in a container's.
  std::filesystem::path job;
  uint32_t device_id = 0;
  std::string tag;
  int64_t number = 0;

  // Nothing if it is not named like one.
  static std::optional<AscendSlice> Parse(const std::filesystem::path& path);
};

// Markers, copies and logs that lie beside slices and hold nothing to import.
bool IsAscendClutter(const std::filesystem::path& path);

}  // namespace fleetprof
