#include "ingest/sdk/thread_buffers.h"

#include <pthread.h>
#include <sys/prctl.h>
#include <unistd.h>

namespace fleetprof::sdk {
namespace {

std::atomic<ThreadBuffer*> all_buffers = nullptr;
std::atomic<bool> is_claimed_by_session = false;
std::atomic<size_t> new_buffer_events = 0;
std::atomic<uint64_t> dropped_without_buffer = 0;

thread_local ThreadBuffer* own_buffer = nullptr;

// A key's destructor runs after those of thread_local objects, which may still record; and again if they claim anew.
pthread_key_t LeaveKey() {
  static const pthread_key_t key = [] {
    pthread_key_t made{};
    pthread_key_create(&made, [](void* /*buffer*/) {
      if (own_buffer != nullptr) own_buffer->state = ThreadBuffer::State::kLeft;
      own_buffer = nullptr;
    });
    // What the buffers hold is the parent's to send.
    pthread_atfork(nullptr, nullptr, [] {
      is_recording = is_claimed_by_session = false;
      all_buffers = own_buffer = nullptr;
      dropped_without_buffer = 0;
    });
    return made;
  }();
  return key;
}

ThreadBuffer* ClaimBuffer() {
  constexpr size_t kMaxBuffers = 4096;
  ThreadBuffer* buffer = all_buffers;
  for (size_t seen = 0; buffer != nullptr; buffer = buffer->next) {
    if (++seen > kMaxBuffers) return nullptr;
    auto expected = ThreadBuffer::State::kFree;
    if (buffer->state.compare_exchange_strong(expected, ThreadBuffer::State::kClaimed)) break;
  }
  if (buffer == nullptr) {
    buffer = new (std::nothrow) ThreadBuffer(new_buffer_events);
    if (buffer == nullptr) return nullptr;
    buffer->next = all_buffers;
    while (!all_buffers.compare_exchange_weak(buffer->next, buffer)) {
    }
  }
  buffer->tid = gettid();
  prctl(PR_GET_NAME, buffer->thread_name.data());
  buffer->state = ThreadBuffer::State::kInUse;
  pthread_setspecific(LeaveKey(), buffer);
  return buffer;
}

}  // namespace

bool StartRecording(size_t buffer_events) {
  LeaveKey();
  if (is_claimed_by_session.exchange(true)) return false;
  DrainBuffers([](ThreadBuffer& buffer) { buffer.ring.Drain([](const Event&) {}); });
  new_buffer_events = buffer_events;
  is_recording = true;
  return true;
}

void StopRecording() { is_recording = is_claimed_by_session = false; }

void AddEvent(const Event& event) noexcept {
  ThreadBuffer* buffer = own_buffer;
  if (buffer == nullptr) [[unlikely]] {
    buffer = own_buffer = ClaimBuffer();
  }
  if (buffer == nullptr || event.id < 0) [[unlikely]] {
    ++dropped_without_buffer;
  } else {
    buffer->ring.Add(event);
  }
}

void DrainBuffers(const std::function<void(ThreadBuffer&)>& drain) {
  for (ThreadBuffer* buffer = all_buffers; buffer != nullptr; buffer = buffer->next) {
    const ThreadBuffer::State state = buffer->state;
    if (state != ThreadBuffer::State::kInUse && state != ThreadBuffer::State::kLeft) continue;
    drain(*buffer);
    if (state != ThreadBuffer::State::kLeft) continue;
    buffer->ring.Rewind();
    buffer->state = ThreadBuffer::State::kFree;
  }
}

uint64_t CountDropped() noexcept {
  uint64_t dropped = dropped_without_buffer;
  for (const ThreadBuffer* buffer = all_buffers; buffer != nullptr; buffer = buffer->next)
    dropped += buffer->ring.dropped();
  return dropped;
}

}  // namespace fleetprof::sdk
