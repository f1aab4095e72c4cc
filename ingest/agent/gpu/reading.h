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
  // It has no memory of its own, and takes the machine's.
  bool shares_memory = false;
  // Those whose load is unknown, unless the whole GPU is idle.
  std::vector<int32_t> untimed_pids;
  // The load was added up from its processes', so a source that measures it outranks this one.
  bool is_derived = false;
};

struct GpuReadings {
  std::vector<GpuReading> gpus;
  uint32_t bad_samples = 0;
  uint32_t refusals = 0;
  // The source is well, but has chosen not to read this time.
  bool is_pause = false;
  // For sources that look into processes.
  std::optional<uint32_t> unreadable_processes;
};

}  // namespace fleetprof::agent
