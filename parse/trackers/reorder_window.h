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
    while (!queues_.empty() && (earliest_.ts() < horizon || IsOverfull())) ReleaseOne(release);
  }

  template <typename Release>
  void Flush(Release release) {
    while (!queues_.empty()) ReleaseOne(release);
  }

  // After Flush, if the next events are of another clock.
  void ForgetTimes() { released_ = std::numeric_limits<Nanos>::min(); }

  size_t size() const { return events_; }
  size_t memory_bytes() const { return (events_ * sizeof(Event)) + bytes_; }

 private:
  static constexpr size_t kMaxQueues = 1024;

  // Batches of one source that follow each other in time, so that there are about as many queues as sources.
  struct Queue {
    uint32_t source = 0;
    // What is left of the first batch.
    std::span<const Event> next;
    std::list<Batch> batches;
  };

  bool IsOverfull() const { return events_ > limits_.events || bytes_ > limits_.bytes || queues_.size() > kMaxQueues; }

  void Hold(Batch batch) {
    events_ += batch.events.size();
    bytes_ += batch.bytes;
    auto after = std::ranges::upper_bound(queues_, batch.source, {}, &Queue::source);
    // Only the source's newest queue may grow, or equal times could leave out of their order of arrival.
    if (Queue* newest = after == queues_.begin() ? nullptr : &*std::prev(after);
        newest != nullptr && newest->source == batch.source &&
        newest->batches.back().events.back().ts <= batch.events.front().ts) {
      newest->batches.push_back(std::move(batch));
      return;
    }
    Queue& queue = *queues_.insert(after, Queue{batch.source});
    queue.next = queue.batches.emplace_back(std::move(batch)).events;
    RankQueues();
  }

  void RankQueues() {
    earliest_.Reset(queues_.size(), [&](size_t queue) { return queues_[queue].next.front().ts; });
  }

  template <typename Release>
  void ReleaseOne(Release& release) {
    const size_t index = earliest_.index();
    Queue& queue = queues_[index];
    const Event& event = queue.next.front();
    const bool is_late = event.ts < released_;
    released_ = std::max(released_, event.ts);
    --events_;
    queue.next = queue.next.subspan(1);
    if (queue.next.empty()) [[unlikely]] {
      release(event, is_late);
      return EndBatch(index);
    }
    // Events have waited for long enough to leave the cache.
    __builtin_prefetch(&queue.next[std::min<size_t>(queue.next.size() - 1, 4)], 0, 0);
    if constexpr (requires { event.Prefetch(); }) queue.next.front().Prefetch();
    earliest_.Replace(queue.next.front().ts);
    release(event, is_late);
  }

  void EndBatch(size_t index) {
    Queue& queue = queues_[index];
    bytes_ -= queue.batches.front().bytes;
    queue.batches.pop_front();
    if (queue.batches.empty()) {
      queues_.erase(queues_.begin() + index);
      return RankQueues();
    }
    queue.next = queue.batches.front().events;
    earliest_.Replace(queue.next.front().ts);
  }

  const Limits limits_;
  // By source, and then by arrival.
  std::vector<Queue> queues_;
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
