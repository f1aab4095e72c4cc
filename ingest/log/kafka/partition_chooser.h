#pragma once

#include <mutex>

#include "base/text_map.h"
#include "base/time.h"
#include "ingest/log/kafka/client.h"

namespace fleetprof {

// Sends a session to the partition of its id's hash, and keeps it there when partitions are added. Thread-safe.
class PartitionChooser {
 public:
  static constexpr Nanos kRefreshInterval = 10 * kSecond;

  // True once in each interval, for the caller that should count the partitions again.
  bool TakeRefresh() {
    const std::lock_guard lock(mutex_);
    if (SteadyNow() - counted_at_ < kRefreshInterval) return false;
    counted_at_ = SteadyNow();
    return true;
  }

  void SetPartitions(int32_t partitions) {
    const std::lock_guard lock(mutex_);
    partitions_ = partitions;
    counted_at_ = SteadyNow();
  }

  Partition Choose(const std::string& session_id) {
    const std::lock_guard lock(mutex_);
    if (recent_.size() == kRememberedSessions) older_ = std::exchange(recent_, {});
    const auto [pinned, is_new] = recent_.try_emplace(session_id);
    if (const auto earlier = older_.find(session_id); is_new && earlier != older_.end()) {
      pinned->second = earlier->second;
    } else if (is_new) {
      pinned->second = Hash(session_id);
    }
    // The topic was made anew, and smaller.
    if (pinned->second >= partitions_) pinned->second = Hash(session_id);
    return pinned->second;
  }

 private:
  static constexpr size_t kRememberedSessions = 50'000;

  // That of Kafka's Java client, so that other producers agree with us.
  Partition Hash(const std::string& key) const {
    return rd_kafka_msg_partitioner_murmur2(nullptr, key.data(), key.size(), partitions_, nullptr, nullptr);
  }

  std::mutex mutex_;
  int32_t partitions_ = 1;
  Nanos counted_at_ = 0;
  TextMap<Partition> recent_;
  TextMap<Partition> older_;
};

}  // namespace fleetprof
