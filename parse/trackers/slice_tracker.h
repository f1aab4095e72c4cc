#pragma once

#include <string_view>
#include <vector>

#include "base/text_map.h"
#include "parse/trackers/process_tracker.h"
#include "parse/trackers/stats.h"

namespace fleetprof {

// What only some markers carry. Empty text is NULL.
struct SliceDetail {
  std::string_view chain_id;
  std::string_view span_id;
  std::string_view parent_span_id;
  std::string_view flag;
  std::string_view level;
  std::string_view tag;
  std::string_view category;
  std::string_view arguments;
  std::string_view track;
};

const Table& CallstackTable();

// Fills the tables callstack and flow. A row is written when its slice opens, and gets its dur when it closes.
class SliceTracker {
 public:
  // All kinds share a thread's stack, and so its depths; but each end closes only a slice of its own kind.
  enum class Kind : uint8_t { kMarker, kWorkqueue, kBinderCall, kBinderReply, kBinderLockWait, kBinderLockHeld };

  struct OpenSlice {
    RowId row = kNull;
    Nanos ts = 0;
    Kind kind = Kind::kMarker;
    Cell argset = kNull;
  };

  SliceTracker(PartWriter& part, ProcessTracker& processes, Stats& stats);

  static void Declare(Schema& schema);

  // These return the row; kNull, with a loss counted, if the stack is too deep.
  RowId Begin(Itid itid, Nanos ts, Kind kind, Symbol category, Symbol name, Cell argset = kNull);
  RowId Instant(Itid itid, Nanos ts, Symbol category, Symbol name, Cell argset);
  // Valid until the thread's next Begin or End. Null if there is none.
  OpenSlice* Innermost(Itid itid, Kind kind);
  // False if there was none to close.
  bool End(Itid itid, Nanos ts, Kind kind);

  // An async slice is known by its process, cookie and name. With `nests`, several of one key may be open, and the
  // newest closes first; otherwise a second is refused with kNull.
  struct AsyncKey {
    Ipid ipid = kNull;
    int64_t cookie = 0;
    std::string_view name;
  };
  RowId BeginAsync(const AsyncKey& key, Nanos ts, Itid emitter, Symbol category, Symbol name, bool nests,
                   const SliceDetail& detail);
  bool EndAsync(const AsyncKey& key, Nanos ts);

  void SetDetail(RowId row, const SliceDetail& detail, Itid emitter = kNull);

  // For callers that know for themselves how their slices nest.
  struct Slice {
    Nanos ts = 0;
    Cell dur = kNull;
    Itid itid = kNull;
    Symbol category;
    Symbol name;
    int64_t depth = 0;
    Cell cookie = kNull;
    RowId parent = kNull;
    Cell argset = kNull;
    // From AddDetail. Slices may share one.
    RowId detail = kNull;
  };
  RowId Add(const Slice& slice) {
    return table_.Append(slice.ts, slice.dur, slice.itid, slice.category, slice.name, slice.depth, slice.cookie,
                         slice.parent, slice.argset, slice.detail);
  }
  RowId AddDetail(const SliceDetail& detail, Itid emitter = kNull);
  void SetDuration(RowId row, Nanos dur) { table_.Set(row, dur_slot_, dur); }
  void SetArgs(RowId row, Cell argset) { table_.Set(row, CallstackTable().SlotOf("argsetid"), argset); }

  // Does nothing if either is kNull, or if they are the same.
  void AddFlow(RowId from, RowId to);

  // For a gap in the trace: the open slices keep a NULL dur.
  void ForgetOpen() {
    stacks_.clear();
    async_.clear();
    open_count_ = async_bytes_ = 0;
  }

  size_t memory_bytes() const {
    return (stacks_.capacity() * sizeof(Stack)) + (open_count_ * sizeof(OpenSlice)) + async_bytes_;
  }

 private:
  struct Stack {
    std::vector<OpenSlice> open;
    // Markers that were too deep to store; their ends must not close others.
    uint64_t overflow = 0;
  };

  Stack& StackOf(Itid itid);
  // If the innermost slice is of that kind, it keeps a NULL dur and stops being a parent.
  void AbandonInnermost(Itid itid, Kind kind);
  RowId AppendRow(Itid itid, Nanos ts, Cell dur, Symbol category, Symbol name, Cell argset);
  const std::string& Encode(const AsyncKey& key);

  PartWriter& part_;
  ProcessTracker& processes_;
  Stats& stats_;
  TableWriter& table_;
  const size_t dur_slot_;
  std::vector<Stack> stacks_;
  size_t open_count_ = 0;
  TextMap<std::vector<OpenSlice>> async_;
  size_t async_bytes_ = 0;
  std::string key_;
};

}  // namespace fleetprof
