#include "app/server/transport/thread_pool.h"

namespace fleetprof {

void ThreadPool::Post(absl::AnyInvocable<void()> job) {
  const std::lock_guard lock(mutex_);
  jobs_.push_back(std::move(job));
  if (!idle_.empty()) {
    WakeLast();
  } else if (!is_stopped_ && threads_.size() < most_threads_) {
    threads_.emplace_back(&ThreadPool::Run, this);
  }
}

void ThreadPool::Stop() {
  const std::lock_guard lock(mutex_);
  is_stopped_ = true;
  while (!idle_.empty()) WakeLast();
}

void ThreadPool::Join() {
  Stop();
  for (std::thread& thread : threads_) thread.join();
  threads_.clear();
}

void ThreadPool::WakeLast() {
  idle_.back()->is_woken = true;
  idle_.back()->woken.notify_one();
  idle_.pop_back();
}

void ThreadPool::Run() {
  Sleeper self;
  std::unique_lock lock(mutex_);
  while (!is_stopped_) {
    if (jobs_.empty()) {
      self.is_woken = false;
      idle_.push_back(&self);
      self.woken.wait(lock, [&] { return self.is_woken; });
      continue;
    }
    absl::AnyInvocable<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    job();
    job = nullptr;
    lock.lock();
  }
}

}  // namespace fleetprof
