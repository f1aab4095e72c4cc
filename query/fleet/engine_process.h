// DuckDB runs in a process of its own for each query. It checks neither time nor memory inside a function, but a
// process can be killed, can run at a lower priority than ingest and scrapes, and takes only itself down.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "query/fleet/engine_channel.h"
#include "query/sql/watchdog.h"

namespace fleetprof {

// Thread-safe, but for the channels.
class EngineProcess {
 public:
  static absl::StatusOr<std::unique_ptr<EngineProcess>> Start(uint64_t memory_bytes);
  // Kills it, and removes what it has spilled to TMPDIR.
  ~EngineProcess();

  // In the order of kFirstEngineChannel.
  const std::vector<EngineChannel>& channels() const { return channels_; }
  // Without the pages of its program, which all share.
  uint64_t MeasureMemory() const;
  void Kill(const absl::Status& reason);
  // Once a channel has ended.
  absl::Status WhyItEnded() const;

 private:
  EngineProcess() = default;

  pid_t pid_ = 0;
  std::filesystem::path spill_directory_;
  std::vector<EngineChannel> channels_;
  mutable std::mutex mutex_;
  absl::Status reason_;
};

// The engines of one query service, within one budget of memory. Thread-safe.
class EnginePool {
 public:
  // With `keeps_spare`, the next query's engine is started when a query ends.
  EnginePool(uint64_t memory_bytes, bool keeps_spare) : memory_bytes_(memory_bytes), keeps_spare_(keeps_spare) {}

  absl::StatusOr<std::unique_ptr<EngineProcess>> Take();
  // Kills the engine when the watchdog says so, or when it is the largest and all are over the budget. Returns once it
  // is asked to stop.
  void Watch(EngineProcess& engine, const Watchdog& watchdog, const std::stop_token& stop);
  void StartSpare();

 private:
  const uint64_t memory_bytes_;
  const bool keeps_spare_;
  std::mutex mutex_;
  std::map<const EngineProcess*, uint64_t> used_;
  std::unique_ptr<EngineProcess> spare_;
};

}  // namespace fleetprof
