#pragma once

#include "ingest/agent/gpu/nvml.h"
#include "ingest/agent/gpu/reading.h"

namespace fleetprof::agent {

// One NVIDIA GPU, and what is kept of it from one reading to the next. A call that fails takes only its own values.
class NvmlGpu {
 public:
  NvmlGpu(std::string id, std::string model) : id_(std::move(id)), model_(std::move(model)) {}

  // Pids are the driver's. Counts bad and refused readings in `all`. `machine_bytes` is 0 if unknown.
  GpuReading Read(const Nvml& nvml, Nvml::Device device, int64_t machine_bytes, GpuReadings& all);
  GpuReading WithoutValues() const;

  // These are of the last Read. The trouble is for people, and empty if there was none.
  const std::string& trouble() const { return trouble_; }
  bool has_processes() const { return has_processes_; }
  bool has_instances() const { return has_instances_; }

 private:
  // One Read.
  class Visit;

  std::string id_;
  std::string model_;
  uint64_t last_sample_microseconds_ = 0;
  std::string trouble_;
  bool has_processes_ = false;
  bool has_instances_ = false;
};

}  // namespace fleetprof::agent
