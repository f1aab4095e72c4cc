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
    if (count != 0) unpublished_losses_[loss.name] += count;
  }

  // Shows what was counted since the last call to queries, and adds its losses to `totals`.
  void Publish(pb::WorkerCounters& totals);

 private:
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
