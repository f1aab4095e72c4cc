#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "parse/trackers/losses.h"
#include "proto/cluster.pb.h"
#include "store/write/part_writer.h"

namespace fleetprof {

enum class StatType : uint8_t { kReceived, kDataLost, kNotMatch, kNotSupported, kInvalidData };

// Counts events for SmartPerf's table `stat`, and losses for the session's metadata.
class Stats {
 public:
  explicit Stats(PartWriter& part) : part_(part) {}

  static void Declare(Schema& schema);

  // The reference stays valid, so hot paths can keep it.
  int64_t& Counter(std::string_view event, StatType type);
  void Count(std::string_view event, StatType type = StatType::kReceived, int64_t count = 1) {
    Counter(event, type) += count;
  }
  void Lose(const Loss& loss, uint64_t count = 1) {
    if (count != 0) AddCount(unpublished_losses_[loss.name], count);
  }
  // For a size that was sent: NULL, and counted, if no size can have its value.
  Cell Size(int64_t size) {
    if (tracks::IsPossibleSize(size)) return size;
    Lose(losses::kInvalidSamples);
    return kNull;
  }

  // Shows what was counted since the last call to queries, and adds its losses to `totals`.
  void Publish(pb::WorkerCounters& totals);

 private:
  // Devices report some losses themselves, and no report may make a total wrap.
  static void AddCount(uint64_t& total, uint64_t count) {
    constexpr uint64_t kMost = uint64_t{1} << 48;
    total = std::min(total + std::min(count, kMost), kMost);
  }

  struct Entry {
    int64_t count = 0;
    int64_t published = 0;
    RowId row = kNull;
  };

  PartWriter& part_;
  std::map<std::string, std::array<Entry, 5>, std::less<>> events_;
  std::map<std::string_view, uint64_t> unpublished_losses_;
};

}  // namespace fleetprof
