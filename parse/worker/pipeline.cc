#include "parse/worker/pipeline.h"

#include <sched.h>

#include <algorithm>

namespace fleetprof {
namespace {

// Enough to keep a thread busy, little enough that decoded records are still in cache when they are applied.
constexpr size_t kBytesPerThread = size_t{2} << 20;
constexpr size_t kJobOverheadBytes = 1024;

size_t UsableCores() {
  cpu_set_t cores;
  return sched_getaffinity(0, sizeof(cores), &cores) == 0 ? CPU_COUNT(&cores)
                                                          : std::max(1U, std::thread::hardware_concurrency());
}

}  // namespace

Pipeline::Pipeline(size_t threads) {
  if (threads == 0) threads = UsableCores();
  capacity_bytes_ = threads * kBytesPerThread;
  for (size_t i = 0; i < threads; ++i) threads_.emplace_back([this] { Run(); });
}

Pipeline::~Pipeline() {
  Drain();
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void Pipeline::Submit(int strand, Job job) {
  while (!AwaitRoom(kMinute)) {
  }
  Push(strand, std::move(job));
}

bool Pipeline::AwaitRoom(Nanos timeout) {
  std::unique_lock lock(mutex_);
  return room_.wait_for(lock, std::chrono::nanoseconds(timeout), [&] { return bytes_in_flight_ < capacity_bytes_; });
}

void Pipeline::Push(int strand, Job job) {
  job.bytes += kJobOverheadBytes;
  const bool decoded = !job.decode;
  const auto task = std::make_shared<Task>(Task{std::move(job), decoded});
  const std::lock_guard lock(mutex_);
  bytes_in_flight_ += task->job.bytes;
  strands_[strand].tasks.push_back(task);
  if (!decoded) undecoded_.push_back(task);
  work_.notify_one();
}

void Pipeline::Drain() {
  std::unique_lock lock(mutex_);
  room_.wait(lock, [&] { return bytes_in_flight_ == 0; });
}

void Pipeline::Run() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    // Applying comes first: it is the step that cannot be spread, and it frees memory.
    if (!ApplyOne(lock) && !DecodeOne(lock)) work_.wait(lock);
  }
}

bool Pipeline::ApplyOne(std::unique_lock<std::mutex>& lock) {
  const auto ready = std::find_if(strands_.begin(), strands_.end(), [](const auto& entry) {
    const Strand& strand = entry.second;
    return !strand.applying && !strand.tasks.empty() && strand.tasks.front()->decoded;
  });
  if (ready == strands_.end()) return false;
  Strand& strand = ready->second;
  Job job = std::move(strand.tasks.front()->job);
  strand.tasks.pop_front();
  strand.applying = true;
  if (!undecoded_.empty()) work_.notify_one();
  lock.unlock();
  job.apply();
  job.apply = job.decode = nullptr;
  lock.lock();
  strand.applying = false;
  bytes_in_flight_ -= job.bytes;
  room_.notify_all();
  return true;
}

bool Pipeline::DecodeOne(std::unique_lock<std::mutex>& lock) {
  if (undecoded_.empty()) return false;
  const std::shared_ptr<Task> task = std::move(undecoded_.front());
  undecoded_.pop_front();
  lock.unlock();
  task->job.decode();
  lock.lock();
  task->decoded = true;
  return true;
}

}  // namespace fleetprof
