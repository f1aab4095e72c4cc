#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <memory>
#include <new>

namespace fleetprof::sdk {

struct Event {
  // Of a counter or a slice.
  int32_t id;
  bool is_slice;
  int64_t ts;
  int64_t end;
  int64_t value;
};

// From one thread that adds to one that drains, without a lock.
class EventRing {
 public:
  // Without memory, it is always full.
  explicit EventRing(size_t capacity)
      : events_(new(std::nothrow) Event[std::bit_ceil(capacity)]), capacity_(events_ ? std::bit_ceil(capacity) : 0) {}

  void Add(const Event& event) {
    const uint64_t head = head_.load(std::memory_order_relaxed);
    if (head - known_tail_ == capacity_) {
      known_tail_ = tail_.load(std::memory_order_acquire);
      if (head - known_tail_ == capacity_) {
        return dropped_.store(dropped_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
      }
    }
    events_[head & (capacity_ - 1)] = event;
    head_.store(head + 1, std::memory_order_release);
  }

  // Returns how full it was, from 0 to 1.
  template <typename Visit>
  double Drain(Visit visit) {
    const uint64_t tail = tail_.load(std::memory_order_relaxed);
    const uint64_t head = head_.load(std::memory_order_acquire);
    for (uint64_t i = tail; i != head; ++i) visit(events_[i & (capacity_ - 1)]);
    tail_.store(head, std::memory_order_release);
    return head == tail ? 0 : static_cast<double>(head - tail) / static_cast<double>(capacity_);
  }

  // While no thread adds. Starting over keeps a ring that is little used to its first pages.
  void Rewind() { head_ = tail_ = known_tail_ = 0; }

  uint64_t dropped() const { return dropped_.load(std::memory_order_relaxed); }

 private:
  const std::unique_ptr<Event[]> events_;
  const uint64_t capacity_;
  // Each side writes its own cache line.
  alignas(64) std::atomic<uint64_t> head_ = 0;
  uint64_t known_tail_ = 0;
  std::atomic<uint64_t> dropped_ = 0;
  alignas(64) std::atomic<uint64_t> tail_ = 0;
};

}  // namespace fleetprof::sdk
