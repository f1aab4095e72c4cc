#pragma once

#include <absl/container/flat_hash_map.h>

#include "parse/plugins/ftrace/event.h"
#include "parse/trackers/args_tracker.h"
#include "parse/trackers/slice_tracker.h"

namespace fleetprof::ftrace {

// Pairs binder's events into slices on the calling and the serving thread.
class Binder {
 public:
  Binder(Session& session, SliceTracker& slices, ArgsTracker& args) : session_(session), slices_(slices), args_(args) {}

  // False if the event's other half was not traced.
  bool Write(Nanos ts, Kind kind, Itid itid, const Arguments& arguments);
  // For a gap in the trace.
  void ForgetOpen() {
    under_way_.clear();
    callers_.clear();
  }

  size_t memory_bytes() const { return (under_way_.capacity() * 48) + (callers_.capacity() * 16); }

 private:
  // Sent, and not yet received.
  struct Transaction {
    enum class Type : uint8_t { kCall, kOneWay, kReply };
    Type type = Type::kCall;
    Itid sender = kNull;
    RowId row = kNull;
    Cell argset = kNull;
  };

  bool Send(Nanos ts, Itid itid, const Arguments& arguments);
  bool Receive(Nanos ts, Itid itid, int32_t id);
  void AddSendArgs(Cell set, Itid sender, const Arguments& arguments);
  void AddDestination(Cell set, Itid destination);
  RowId Begin(Nanos ts, Itid itid, SliceTracker::Kind kind, std::string_view name, Cell argset = kNull);

  Session& session_;
  SliceTracker& slices_;
  ArgsTracker& args_;
  absl::flat_hash_map<int32_t, Transaction> under_way_;
  // For a thread that is serving a call, whose.
  absl::flat_hash_map<Itid, Itid> callers_;
};

}  // namespace fleetprof::ftrace
