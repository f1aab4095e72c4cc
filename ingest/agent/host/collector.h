#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "ingest/delivery/segment_sink.h"

namespace fleetprof::agent {

// Where the plugins' segments wait for the agent's own thread. It decides which session each belongs to. Thread-safe.
class Collector {
 public:
  // Past this, segments are dropped and counted.
  static constexpr size_t kMaxBytes = size_t{32} << 20;

  uint64_t session() const {
    const std::lock_guard lock(mutex_);
    return session_;
  }

  std::string checkpoint(const std::string& plugin) const {
    const std::lock_guard lock(mutex_);
    return checkpoints_.contains(plugin) ? checkpoints_.at(plugin) : "";
  }
  void RestoreCheckpoint(const std::string& plugin, std::string state) {
    const std::lock_guard lock(mutex_);
    checkpoints_[plugin] = std::move(state);
  }

  // Takes all or none. False if `only_session` has ended.
  bool Add(std::vector<LiveSegment> segments, std::optional<uint64_t> only_session,
           const Checkpoints& checkpoints = {}) {
    size_t bytes = 0;
    for (const LiveSegment& segment : segments) bytes += BytesOf(segment);
    const std::lock_guard lock(mutex_);
    if (only_session.value_or(session_) != session_) return false;
    if (bytes_ + bytes > kMaxBytes) {
      waiting_.dropped += segments.size();
    } else {
      bytes_ += bytes;
      std::ranges::move(segments, std::back_inserter(waiting_.segments));
    }
    for (const auto& [plugin, state] : checkpoints) waiting_.checkpoints[plugin] = checkpoints_[plugin] = state;
    return true;
  }
  void CountDropped() {
    const std::lock_guard lock(mutex_);
    ++waiting_.dropped;
  }

  struct Taken {
    std::vector<LiveSegment> segments;
    uint64_t dropped = 0;
    // Those that changed.
    Checkpoints checkpoints;
  };
  // With `end_session`, whatever is added later belongs to the next.
  Taken Take(bool end_session) {
    const std::lock_guard lock(mutex_);
    if (end_session) ++session_;
    bytes_ = 0;
    return std::exchange(waiting_, {});
  }

  static size_t BytesOf(const LiveSegment& segment) {
    return sizeof(segment) + segment.plugin.size() + segment.payload.size();
  }

 private:
  mutable std::mutex mutex_;
  uint64_t session_ = 1;
  Taken waiting_;
  size_t bytes_ = 0;
  Checkpoints checkpoints_;
};

}  // namespace fleetprof::agent
