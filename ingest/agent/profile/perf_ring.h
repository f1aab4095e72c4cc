#pragma once

#include <linux/perf_event.h>

#include <memory>

#include "ingest/agent/profile/perf_record.h"

namespace fleetprof::agent {

// The buffer through which the kernel hands over one CPU's records. For one thread.
class PerfRing {
 public:
  // What its events must be opened with, beside sample_id_all.
  static constexpr uint64_t kSampleType =
      PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_CPU | PERF_SAMPLE_CALLCHAIN;
  // And those that take samples, with these too.
  static constexpr uint64_t kUserState = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

  // Takes `bytes` rounded up to a power of two. Null, with errno set, on failure.
  static std::unique_ptr<PerfRing> Map(int event, size_t bytes);
  ~PerfRing();
  PerfRing(const PerfRing&) = delete;
  PerfRing& operator=(const PerfRing&) = delete;

  // Takes the records up to that boot time.
  void Drain(Nanos until, std::vector<PerfRecord>& records);
  // As the last Drain found it.
  bool was_full() const { return used_ + kLargestRecord > size_; }
  // In all. The kernel says so only with the next record that finds room.
  uint64_t reported_lost() const { return reported_lost_; }

 private:
  static constexpr size_t kLargestRecord = UINT16_MAX;

  PerfRing(void* memory, size_t size) : control_(static_cast<perf_event_mmap_page*>(memory)), size_(size) {}

  // Valid until the next call.
  std::string_view View(uint64_t position, size_t size);

  perf_event_mmap_page* const control_;
  // Without the control page.
  const size_t size_;
  size_t used_ = 0;
  // For a record that goes round the end.
  std::string joined_;
  uint64_t reported_lost_ = 0;
};

}  // namespace fleetprof::agent
