#include "store/block/write_queue.h"

namespace fleetprof {

WriteQueue::~WriteQueue() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  thread_.join();
}

void WriteQueue::Push(size_t bytes, std::function<void()> job) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, [&] { return bytes_ <= capacity_bytes_; });
  bytes_ += bytes;
  jobs_.emplace_back(bytes, std::move(job));
  changed_.notify_all();
}

void WriteQueue::Run() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [&] { return stopping_ || !jobs_.empty(); });
    if (jobs_.empty()) return;
    auto [bytes, job] = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
    bytes_ -= bytes;
    changed_.notify_all();
  }
}

}  // namespace fleetprof
