#pragma once

#include <memory>
#include <optional>

#include "ingest/agent/gpu/board.h"
#include "ingest/agent/host/settings.h"
#include "ingest/agent/proc/cpu_times.h"

namespace fleetprof::agent {

// Decides when to record: on a schedule, on a signal, or when a counter crosses a threshold.
class Triggers {
 public:
  // Has no effect on the process.
  static absl::StatusOr<Triggers> Read(const SettingReader& settings);

  // Handles the signal from now on, for good. Fails if the counter cannot be read.
  absl::Status Arm(const std::string& root, std::shared_ptr<GpuBoard> gpus);
  // Why to record now; empty if not. Whatever came since the last call makes one recording.
  absl::StatusOr<std::string> Check();

  std::string Describe() const;

 private:
  // Nothing while a load has too few ticks behind it, or no GPU has the value.
  absl::StatusOr<std::optional<double>> ReadCounter();
  absl::StatusOr<std::optional<double>> ReadLoad();

  std::string root_;
  std::shared_ptr<GpuBoard> gpus_;
  FileReader reader_;

  // 0 for none.
  Nanos every_ = 0;
  Nanos next_scheduled_ = 0;

  std::string signal_;
  uint32_t signals_seen_ = 0;

  std::string counter_;
  double threshold_ = 0;
  bool is_ceiling_ = true;
  Nanos cooldown_ = 0;
  // Whether the counter has been on the good side since it last caused a recording, and when it may cause the next.
  bool has_recovered_ = true;
  Nanos cool_at_ = 0;
  CpuTimes load_base_;
  Nanos load_base_at_ = 0;
};

}  // namespace fleetprof::agent
