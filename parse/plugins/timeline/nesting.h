#pragma once

#include <algorithm>
#include <vector>

#include "parse/plugins/timeline/message.h"

namespace fleetprof::timeline {

// The slices of one track that may still have others inside them. Times must not go back.
class Nesting {
 public:
  static constexpr Nanos kOpen = std::numeric_limits<Nanos>::max();
  struct Slice {
    RowId row = kNull;
    Nanos ts = 0;
    Nanos end = kOpen;
    int64_t depth = 0;
    // Only of one that is open.
    uint64_t name_hash = 0;
    Cell argset = kNull;
  };

  // The innermost that holds all of that time; null if none does. One that only overlaps is no parent. These pointers
  // are valid until the next change.
  const Slice* Around(Nanos ts, Nanos end) {
    while (!slices_.empty() && slices_.back().end < ts) slices_.pop_back();
    const auto found = std::find_if(slices_.rbegin(), slices_.rend(),
                                    [&](const Slice& slice) { return slice.end >= end && slice.end > ts; });
    return found == slices_.rend() ? nullptr : &*found;
  }
  // Its end counts too, so that one without a duration can have a flow.
  RowId RowAt(Nanos ts) const {
    const auto found = std::find_if(slices_.rbegin(), slices_.rend(),
                                    [&](const Slice& slice) { return slice.end > ts || slice.ts == ts; });
    return found == slices_.rend() ? kNull : found->row;
  }

  // False if there are too many; and then the end of one that is open will close no other.
  bool HasRoom(Nanos ts, bool is_open) {
    constexpr size_t kMaxSlices = 4096;
    if (slices_.size() == kMaxSlices) std::erase_if(slices_, [&](const Slice& slice) { return slice.end <= ts; });
    if (slices_.size() == kMaxSlices && is_open) ++refused_;
    return slices_.size() < kMaxSlices;
  }
  void Add(const Slice& slice) {
    while (!slices_.empty() && slices_.back().end <= slice.ts) slices_.pop_back();
    slices_.push_back(slice);
  }

  // The innermost that is open, and if a hash is given, has that name. Its row is kNull if it had no room.
  std::optional<Slice> Close(std::optional<uint64_t> name_hash) {
    if (refused_ != 0) return --refused_, Slice();
    const auto found = std::find_if(slices_.rbegin(), slices_.rend(), [&](const Slice& slice) {
      return slice.end == kOpen && slice.name_hash == name_hash.value_or(slice.name_hash);
    });
    if (found == slices_.rend()) return std::nullopt;
    const Slice closed = *found;
    slices_.erase(std::next(found).base());
    return closed;
  }

  size_t size() const { return slices_.size(); }

 private:
  std::vector<Slice> slices_;
  uint64_t refused_ = 0;
};

}  // namespace fleetprof::timeline
