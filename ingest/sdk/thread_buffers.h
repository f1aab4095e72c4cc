// The process's buffers, one for each thread that records. They are reused and never freed, so that a thread can record
// at any time without a lock.
#pragma once

#include <array>
#include <functional>
#include <string_view>

#include "ingest/sdk/event_ring.h"

namespace fleetprof::sdk {

struct ThreadBuffer {
  enum class State : uint8_t {
    kFree,
    kClaimed,
    kInUse,
    // Its thread has ended; it is free once drained.
    kLeft,
  };

  explicit ThreadBuffer(size_t capacity) : ring(capacity) {}

  EventRing ring;
  std::atomic<State> state = State::kClaimed;
  int32_t tid = 0;
  std::array<char, 16> thread_name{};
  ThreadBuffer* next = nullptr;
};

// False if it is on already. Forgets what was recorded while it was last being turned off.
bool StartRecording(size_t buffer_events);
void StopRecording();

// Adds to the calling thread's buffer, if recording is on. Only then does it call `make`.
inline std::atomic<bool> is_recording = false;
void AddEvent(const Event& event) noexcept;
template <typename Make>
void RecordEvent(Make make) noexcept {
  if (is_recording.load(std::memory_order_relaxed)) AddEvent(make());
}

// For one thread at a time. `drain` must empty the buffer's ring.
void DrainBuffers(const std::function<void(ThreadBuffer&)>& drain);
uint64_t CountDropped() noexcept;

}  // namespace fleetprof::sdk
