#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "parse/trackers/tournament.h"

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
    while (!lanes_.empty() && (earliest_.ts() < horizon || IsOverfull())) ReleaseOne(release);
  }

  template <typename Release>
  void Flush(Release release) {
    while (!lanes_.empty()) ReleaseOne(release);
  }

  // After Flush, if the next events are of another clock.
  void ForgetTimes() { released_ = std::numeric_limits<Nanos>::min(); }

  size_t memory_bytes() const { return (events_ * sizeof(Event)) + bytes_; }

 private:
  static constexpr size_t kMaxLanes = 1024;

  // Batches of one source that follow each other in time, so that there are about as many lanes as sources.
  struct Lane {
    uint32_t source = 0;
    // What is left of the first batch.
    std::span<const Event> next;
    std::list<Batch> batches;
  };

  bool IsOverfull() const { return events_ > limits_.events || bytes_ > limits_.bytes || lanes_.size() > kMaxLanes; }

  void Hold(Batch batch) {
    events_ += batch.events.size();
    bytes_ += batch.bytes;
    auto after = std::ranges::upper_bound(lanes_, batch.source, {}, &Lane::source);
    // Only the source's newest lane may grow, or equal times could leave out of their order of arrival.
    if (Lane* newest = after == lanes_.begin() ? nullptr : &*std::prev(after);
        newest != nullptr && newest->source == batch.source &&
        newest->batches.back().events.back().ts <= batch.events.front().ts) {
      newest->batches.push_back(std::move(batch));
      return;
    }
    Lane& lane = *lanes_.insert(after, Lane{batch.source});
    lane.next = lane.batches.emplace_back(std::move(batch)).events;
    RankLanes();
  }

  void RankLanes() {
    earliest_.Reset(lanes_.size(), [&](size_t lane) { return lanes_[lane].next.front().ts; });
  }

  template <typename Release>
  void ReleaseOne(Release& release) {
    const size_t index = earliest_.index();
    Lane& lane = lanes_[index];
    const Event& event = lane.next.front();
    const bool is_late = event.ts < released_;
    released_ = std::max(released_, event.ts);
    --events_;
    lane.next = lane.next.subspan(1);
    if (lane.next.empty()) [[unlikely]] {
      release(event, is_late);
      return EndBatch(index);
    }
    // Events have waited for long enough to leave the cache.
    __builtin_prefetch(&lane.next[std::min<size_t>(lane.next.size() - 1, 3)]);
    if constexpr (requires { event.Prefetch(); }) lane.next.front().Prefetch();
    earliest_.Replace(lane.next.front().ts);
    release(event, is_late);
  }

  void EndBatch(size_t index) {
    Lane& lane = lanes_[index];
    bytes_ -= lane.batches.front().bytes;
    lane.batches.pop_front();
    if (lane.batches.empty()) {
      lanes_.erase(lanes_.begin() + index);
      return RankLanes();
    }
    lane.next = lane.batches.front().events;
    earliest_.Replace(lane.next.front().ts);
  }

  const Limits limits_;
  // By source, and then by arrival.
  std::vector<Lane> lanes_;
  Tournament earliest_;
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
