#pragma once

#include <map>

#include "parse/plugins/ftrace/event.h"
#include "parse/trackers/args_tracker.h"
#include "parse/trackers/slice_tracker.h"
#include "parse/trackers/small_key_map.h"

namespace fleetprof::ftrace {

// What the kernel does on its own account: interrupts, work items and fences.
class KernelWork {
 public:
  KernelWork(Session& session, SliceTracker& slices, ArgsTracker& args);

  void AddSymbol(uint64_t address, std::string_view name);

  // These return false if the event's other half was not traced.
  bool WriteInterrupt(Nanos ts, const Event& event, const Arguments& arguments);
  bool WriteWorkItem(Nanos ts, Kind kind, Itid itid, const Arguments& arguments);
  // False if it has no timeline.
  bool WriteFence(Nanos ts, Kind kind, const Arguments& arguments);
  // For a gap in the trace.
  void ForgetOpen() {
    open_.clear();
    timelines_.clear();
  }

  size_t memory_bytes() const { return symbol_bytes_ + (timelines_.capacity() * 64); }

 private:
  struct OpenInterrupt {
    RowId row = kNull;
    Nanos ts = 0;
  };

  Symbol SoftirqName(uint64_t vector);

  PartWriter& part_;
  SliceTracker& slices_;
  ArgsTracker& args_;
  TableWriter& interrupts_;
  const size_t dur_slot_;
  const size_t argset_slot_;
  // By CPU; then irq, softirq and ipi.
  SmallKeyMap<std::array<OpenInterrupt, 3>> open_;
  std::array<Symbol, 3> categories_;
  std::array<Symbol, 11> softirqs_;
  Symbol handled_;
  Symbol irq_key_;
  Symbol vector_key_;
  Symbol result_key_;
  std::map<uint64_t, std::string> symbols_;
  size_t symbol_bytes_ = 0;
  TextMap<Nanos> timelines_;
};

}  // namespace fleetprof::ftrace
