#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <memory>
#include <tuple>

#include "parse/plugins/nativehook/stacks.h"

namespace fleetprof::nativehook {

// The track native.live: bytes that each process has allocated and not released, by kind.
class LiveBytes {
 public:
  explicit LiveBytes(PartWriter& part) : part_(part), group_(part.NewGroup(TrackGroup::Kind::kChanges)) {}

  // `kind` must be a constant.
  void Add(Nanos ts, Ipid ipid, std::string_view kind, int64_t bytes);

 private:
  PartWriter& part_;
  TrackGroup& group_;
  std::map<std::pair<Ipid, std::string_view>, std::pair<LazyTrack, int64_t>> totals_;
};

// Fills native_hook, and matches releases to allocations. Events must come in order of time.
class Allocations {
 public:
  Allocations(Session& session, Stacks& stacks, LiveBytes& live);

  void Allocate(Nanos ts, const Event& event);
  // False, with no row, if nothing is live at its address.
  bool Release(Nanos ts, const Event& event);
  // Gives a type to the live mapping of that address and size, if it has none.
  void Tag(const Event& event);

  size_t memory_bytes() const { return (blocks_.capacity() * 64) + (ranges_.size() * 160); }

 private:
  struct Allocation {
    RowId row = kNull;
    Nanos ts = 0;
    // What is still live of it.
    int64_t bytes = 0;
    Cell tag = kNull;
  };
  // What is left of a mapping. After a hole is cut, two share their allocation.
  struct Range {
    uint64_t end = 0;
    std::shared_ptr<Allocation> allocation;
  };
  struct Released {
    int64_t bytes = 0;
    Cell tag = kNull;
  };
  struct Total {
    int64_t bytes = 0;
    RowId last_row = kNull;
    Nanos last_ts = 0;
  };

  // An allocation that goes without `end_ts` was overwritten, and its release never seen.
  std::optional<Released> TakeBlock(const Event& event, Cell end_ts);
  std::optional<Released> TakeRange(const Event& event, Cell end_ts);
  void End(const Allocation& allocation, Cell end_ts);
  RowId AppendRow(Nanos ts, const Event& event, int64_t size, int64_t change, Cell tag);

  Session& session_;
  Stacks& stacks_;
  LiveBytes& live_;
  TableWriter& table_;
  std::array<Total, 5> totals_{};
  absl::flat_hash_map<std::tuple<int32_t, Family, uint64_t>, Allocation> blocks_;
  // By pid and start.
  std::map<std::pair<int32_t, uint64_t>, Range> ranges_;
  int32_t last_mapping_pid_ = 0;
};

}  // namespace fleetprof::nativehook
