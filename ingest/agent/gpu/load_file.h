// The files in which drivers give the load of a whole GPU.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "ingest/agent/gpu/reading.h"

namespace fleetprof::agent {

struct GpuLoad {
  // Nothing if the file could not be read, or was bad.
  std::optional<double> percent;
  std::optional<int64_t> clock_hz;
  // The file held something that is no load.
  bool is_bad = false;
};

struct LoadFile {
  enum class Format : uint8_t {
    // "12" or "12 %", or Rockchip's "47@200000000Hz".
    kPercent,
    kPerMille,
    // kgsl's "BUSY TOTAL" of the last window.
    kBusyOfTotal,
  };

  std::string gpu;
  std::string path;
  Format format = Format::kPercent;
  // The directory of its device, if reading the file could wake that up.
  std::string device;

  GpuLoad Read() const;
  void ReadInto(GpuReading& reading, GpuReadings& all) const;
};

GpuLoad ParseLoad(std::string_view text, LoadFile::Format format);

// OpenHarmony's file, or else Rockchip's.
std::optional<LoadFile> FindDevfreqLoad(const std::string& root);
std::optional<LoadFile> FindKgslLoad(const std::string& root);
std::optional<LoadFile> FindJetsonLoad(const std::string& root);
std::vector<LoadFile> FindAmdgpuLoads(const std::string& root);

}  // namespace fleetprof::agent
