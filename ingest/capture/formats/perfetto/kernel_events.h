#pragma once

#include <map>

#include "ingest/capture/convert/converting_reader.h"
#include "ingest/capture/convert/event_sorter.h"
#include "proto/foreign/perfetto.pb.h"

namespace fleetprof {

// Turns Perfetto's ftrace events into ftrace-plugin's, in order of time. Adding may throw as Wire does.
class KernelEvents {
 public:
  explicit KernelEvents(SegmentQueue& out) : out_(out) {}

  // The bits of a thread's state depend on it.
  void SetKernelRelease(const std::string& release);
  void Add(const perfetto::KernelEvents& bundle);
  void AddGpuMemory(Nanos time, std::string_view body);
  // Queues one message. False once all have gone.
  bool Send();

 private:
  struct Running {
    int32_t tid = 0;
    std::string name;
  };

  void AddOne(uint32_t cpu, std::string_view event);
  void AddCompact(uint32_t cpu, const perfetto::KernelEvents::Compact& compact);
  void AddSwitch(uint32_t cpu, Nanos time, perfetto::KernelEvent::Switch& change);
  // `kind` is ftrace-plugin's number; 0 marks a loss.
  void Keep(uint32_t cpu, Nanos time, int32_t tid, uint32_t kind, std::string_view body);

  SegmentQueue& out_;
  // 0 for the kernels since 4.14.
  int64_t old_preempted_bit_ = 0;
  Nanos to_boot_ = 0;
  Nanos last_time_ = 0;
  bool has_wakings_ = false;
  absl::flat_hash_map<uint32_t, Running> running_;
  EventSorter events_;
  std::string scratch_;
};

}  // namespace fleetprof
