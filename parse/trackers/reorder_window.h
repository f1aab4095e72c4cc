#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <memory>
#include <tuple>
#include <vector>

#include "proto/time.h"

namespace fleetprof {

// Merges batches that are each in order of time. What it releases when depends on the batches alone, never on a clock
// or on memory, so its limits are constants of the format. `Event` has a member `ts`.
template <typename Event>
class ReorderWindow {
 public:
  struct Limits {
    // An event leaves once a batch comes that starts this much later...
    Nanos time = 0;
    // ...or once the window holds more than this.
    size_t events = 0;
    size_t bytes = 0;
  };

  struct Batch {
    // Orders events of equal time, before arrival does.
    uint32_t source = 0;
    std::vector<Event> events;
    // What the events point into, and how much of it is theirs.
    std::shared_ptr<const void> owner;
    size_t bytes = 0;
  };

  explicit ReorderWindow(const Limits& limits) : limits_(limits) {}

  // Calls `release(event, is_late)` for the events that leave. A late one is earlier than one that left before.
  template <typename Release>
  void Add(Batch batch, Release release) {
    if (batch.events.empty()) return;
    // From this batch and not from the greatest time seen, so that one wild timestamp does not end all merging.
    const Nanos horizon = SaturatingAdd(batch.events.front().ts, -limits_.time);
    Hold(std::move(batch));
    while (!heap_.empty() && (heap_.front().ts < horizon || IsOverfull())) ReleaseOne(release);
  }

  template <typename Release>
  void Flush(Release release) {
    while (!heap_.empty()) ReleaseOne(release);
  }

  size_t memory_bytes() const { return (events_ * sizeof(Event)) + bytes_; }

 private:
  static constexpr size_t kMaxLanes = 1024;

  // Batches of one source that follow each other in time, which keeps the heap as small as the number of sources.
  struct Lane {
    std::deque<Batch> batches;
    size_t next = 0;
  };
  struct Head {
    Nanos ts;
    uint32_t source;
    uint64_t arrival;
    std::unique_ptr<Lane> lane;

    bool operator<(const Head& other) const {
      return std::tie(ts, source, arrival) > std::tie(other.ts, other.source, other.arrival);
    }
  };

  bool IsOverfull() const { return events_ > limits_.events || bytes_ > limits_.bytes || heap_.size() > kMaxLanes; }

  void Hold(Batch batch) {
    events_ += batch.events.size();
    bytes_ += batch.bytes;
    // Only the source's newest lane may grow, or equal times could leave out of their order of arrival.
    const Head* newest = nullptr;
    for (const Head& head : heap_) {
      if (head.source == batch.source && (newest == nullptr || head.arrival > newest->arrival)) newest = &head;
    }
    if (newest != nullptr && newest->lane->batches.back().events.back().ts <= batch.events.front().ts) {
      newest->lane->batches.push_back(std::move(batch));
      return;
    }
    heap_.push_back({batch.events.front().ts, batch.source, lanes_made_++, std::make_unique<Lane>()});
    heap_.back().lane->batches.push_back(std::move(batch));
    std::push_heap(heap_.begin(), heap_.end());
  }

  template <typename Release>
  void ReleaseOne(Release& release) {
    std::pop_heap(heap_.begin(), heap_.end());
    Head& head = heap_.back();
    Lane& lane = *head.lane;
    const Batch& batch = lane.batches.front();
    release(batch.events[lane.next], head.ts < released_);
    released_ = std::max(released_, head.ts);
    --events_;
    if (++lane.next == batch.events.size()) {
      bytes_ -= batch.bytes;
      lane.batches.pop_front();
      lane.next = 0;
      if (lane.batches.empty()) return heap_.pop_back();
    }
    head.ts = lane.batches.front().events[lane.next].ts;
    std::push_heap(heap_.begin(), heap_.end());
  }

  const Limits limits_;
  std::vector<Head> heap_;
  uint64_t lanes_made_ = 0;
  size_t events_ = 0;
  size_t bytes_ = 0;
  Nanos released_ = std::numeric_limits<Nanos>::min();
};

// For a decode step, which must hand over its batches in order.
template <typename Event>
void SortByTs(std::vector<Event>& events) {
  if (!std::ranges::is_sorted(events, {}, &Event::ts)) std::ranges::stable_sort(events, {}, &Event::ts);
}

}  // namespace fleetprof
