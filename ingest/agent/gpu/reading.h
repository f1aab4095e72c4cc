#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/agent.pb.h"

namespace fleetprof::agent {

// What one source knows of one GPU.
struct GpuReading {
  // Memory that a process holds. It may have several.
  struct Context {
    int32_t pid = 0;
    int64_t bytes = 0;
    // The driver's name for it, and the thread that made it, where the source has them.
    std::string name;
    int32_t tid = 0;
  };

  explicit GpuReading(const std::string& id) { report.set_id(id); }

  pb::GpuReport::Gpu report;
  std::optional<int64_t> used_bytes;
  std::vector<Context> contexts;
  // The load was added up from its processes', so a source that measures it outranks this one.
  bool is_derived = false;
};

struct GpuReadings {
  std::vector<GpuReading> gpus;
  uint32_t bad_samples = 0;
  // For sources that look into processes.
  std::optional<uint32_t> unreadable_processes;
};

}  // namespace fleetprof::agent
