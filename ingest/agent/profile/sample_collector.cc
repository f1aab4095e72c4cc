#include "ingest/agent/profile/sample_collector.h"

#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include <random>

namespace fleetprof::agent {
namespace {

// Also how long it may take to stop.
constexpr Nanos kLongestSleep = 200 * kMillisecond;

// A second's samples. Those of CPUs have stacks of half the greatest size. A waiting thread's is read with no
// knowledge of where it ends.
size_t RoomFor(Nanos period, bool samples_waits) {
  const size_t in_a_period = (std::thread::hardware_concurrency() * UserState::kMaxStackBytes / 2) +
                             (samples_waits ? WaitSampler::kThreadsInAVisit * UserState::kMaxStackBytes : 0);
  return std::clamp<size_t>(in_a_period * (kSecond / period), size_t{8} << 20, size_t{256} << 20);
}

// From Linux 6.12 on, a thread that asks for short turns gets the CPU at once when it wakes. Earlier ones ignore this.
void AskForShortTurns() {
  // sched_attr, which glibc does not declare.
  struct {
    uint32_t size = 48;
    uint32_t policy = SCHED_OTHER;
    uint64_t flags = 0;
    int32_t nice = getpriority(PRIO_PROCESS, 0);
    uint32_t priority = 0;
    uint64_t runtime = kMillisecond / 4;
    std::array<uint64_t, 2> deadline_and_period{};
  } attributes;
  if (sched_getscheduler(0) == SCHED_OTHER) syscall(SYS_sched_setattr, 0, &attributes, 0);
}

}  // namespace

SampleCollector::SampleCollector(std::unique_ptr<PerfSampler> sampler, Nanos period, bool samples_waits)
    : sampler_(std::move(sampler)),
      period_(period),
      samples_waits_(samples_waits),
      max_bytes_(RoomFor(period, samples_waits)),
      thread_(std::bind_front(&SampleCollector::Run, this)) {}

void SampleCollector::Run(const std::stop_token& stop) {
  pthread_setname_np(pthread_self(), "sampler");
  AskForShortTurns();
  // At even intervals, visits would meet a thread that has a rhythm of its own always at the same place.
  std::minstd_rand random(SteadyNow());
  std::uniform_int_distribution<Nanos> pause(period_ / 2, period_ * 3 / 2);
  for (Nanos next_visit = SteadyNow(); !stop.stop_requested();) {
    sampler_->Await(samples_waits_ ? std::clamp<Nanos>(next_visit - SteadyNow(), 0, kLongestSleep) : kLongestSleep);
    const std::lock_guard lock(mutex_);
    Drain();
    if (!samples_waits_ || SteadyNow() < next_visit) continue;
    next_visit = SteadyNow() + pause(random);
    waits_.Visit([this] { return sampler_->ListProcesses(); }, std::bind_front(&SampleCollector::Keep, this));
  }
}

void SampleCollector::Drain() {
  PerfSampler::Drained drained = sampler_->Drain();
  gathered_.lost_samples += drained.lost_samples;
  gathered_.lost_notes += drained.lost_notes;
  if (drained.lost_notes != 0) python_.Forget();
  for (PerfRecord& record : drained.records) Keep(std::move(record));
}

void SampleCollector::Keep(PerfRecord record) {
  python_.Observe(record);
  const bool is_sample = record.kind == PerfRecord::Kind::kSample;
  // Neither kind can push out the other.
  if (is_sample ? bytes_ > max_bytes_ : gathered_.records.size() > max_bytes_ / sizeof(record)) {
    ++(is_sample ? gathered_.lost_samples : gathered_.lost_notes);
    return;
  }
  if (is_sample) {
    bytes_ += 1024 + (record.user ? record.user->stack.size() : 0) +
              (record.python ? record.python->frames.size() * sizeof(PythonStack::Frame) : 0);
  }
  gathered_.records.push_back(std::move(record));
}

SampleCollector::Gathered SampleCollector::Take() {
  const std::lock_guard lock(mutex_);
  Drain();
  bytes_ = 0;
  gathered_.remarks.assign(python_.reasons().begin(), python_.reasons().end());
  if (waits_.was_refused()) gathered_.remarks.emplace_back("others' waits need CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH");
  return std::exchange(gathered_, {});
}

}  // namespace fleetprof::agent
