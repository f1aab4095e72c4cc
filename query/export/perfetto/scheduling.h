#pragma once

#include <map>

#include "query/export/perfetto/packets.h"

namespace fleetprof {

// Exports switches, wakeups, and the CPUs' frequencies and idle states, as the kernel's events that they came from.
class PerfettoScheduling {
 public:
  explicit PerfettoScheduling(PerfettoPackets& packets) : packets_(packets) {}

  // In order of time.
  absl::Status AddSession();

 private:
  struct Stay {
    std::string name;
    int32_t tid = 0;
    int32_t priority = 0;
    int64_t end_state = 0;
    // Nothing if it was before the recording, or after it.
    std::optional<Nanos> since;
    std::optional<Nanos> end;
  };

  void Emit(int64_t cpu, Nanos time, int32_t tid, perfetto::KernelEvent& event);
  void EmitSwitch(int64_t cpu, Nanos time, Stay next);
  void AddStay(const SqlRow& row, Nanos time);
  void AddWakeup(const SqlRow& row, Nanos time);

  PerfettoPackets& packets_;
  std::map<int64_t, Stay> running_;
  std::map<int32_t, int64_t> last_cpu_;
  // Wakeups of threads that go to sleep in the same instant, which must come after that.
  std::map<int32_t, perfetto::KernelEvent> early_wakeups_;
};

}  // namespace fleetprof
