#pragma once

#include <deque>
#include <map>
#include <variant>

#include "base/text_map.h"
#include "ingest/capture/convert/converting_reader.h"
#include "ingest/capture/convert/event_sorter.h"
#include "proto/timeline.pb.h"
#include "proto/timeline_names.h"

namespace fleetprof {

// 0 is none.
using TrackId = uint32_t;
using CounterValue = std::variant<int64_t, double>;

// An event's args and flows, as the fields of its message.
class EventDetails {
 public:
  void AddNumber(std::string_view key, int64_t value);
  void AddText(std::string_view key, std::string_view value);
  void AddFlag(std::string_view key, bool value);
  void StartFlow(uint64_t id);
  void ContinueFlow(uint64_t id);
  void EndFlow(uint64_t id);

  void Clear() { fields_.clear(); }
  const std::string& fields() const { return fields_; }

 private:
  std::string fields_;
};

struct TimelineEvent {
  pb::Timeline::Kind kind = pb::Timeline::SLICE;
  TrackId track = 0;
  Nanos time = 0;
  Nanos duration = 0;
  std::string_view name;
  std::string_view category;
  std::optional<int64_t> async_id;
};

// What Chrome's JSON format says of an event besides, which Perfetto's can carry too.
struct EventPhase {
  char phase = 0;
  // Of an async slice or a flow.
  uint64_t id = 0;
  bool binds_to_enclosing = false;
};

// Takes a file's events in any order, and gives Timeline messages. It copies what it is given. Events on track 0, which
// is what a file with too many tracks gets, are counted as invalid. For one thread.
class TimelineWriter {
 public:
  struct CounterSpec {
    std::string_view name;
    std::string_view unit;
    std::string_view family;
    int32_t pid = 0;
    // The value of the label `gpu`, if it has one.
    std::string_view gpu;
    // It also becomes so with its first fraction, until it is sent.
    bool is_real = false;
    bool is_snapshot = false;
  };

  explicit TimelineWriter(SegmentQueue& out) : out_(out) {}

  // These give the same track for the same arguments. A tid of 0 means the process's, and with pid 0 nobody's.
  TrackId TrackOf(int32_t pid, int32_t tid);
  TrackId CounterOf(const CounterSpec& spec);
  TrackId NewTrack();
  // It may be changed until it is sent.
  pb::Timeline::Track& track(TrackId id) { return tracks_[id - 1]; }
  // A tid of 0 names the process. An empty name only says that the thread is the process's.
  void Name(int32_t pid, int32_t tid, std::string_view name);

  // These two clear `details`.
  void Add(const TimelineEvent& event, EventDetails& details);
  // The phase decides its kind. Async slices go to the track of its process.
  void AddByPhase(TimelineEvent event, const EventPhase& phase, int32_t pid, EventDetails& details);
  void AddSample(TrackId counter, Nanos time, CounterValue value);

  void CountInvalid() { counts_.set_invalid(counts_.invalid() + 1); }
  void CountUnsupported() { counts_.set_unsupported(counts_.unsupported() + 1); }
  void CountUndefined() { counts_.set_undefined(counts_.undefined() + 1); }
  // Of all events so far.
  std::optional<Nanos> earliest() const { return earliest_; }

  // Queues one message. False once all that was added has gone; only then may more be added.
  bool Send();

 private:
  bool Admits(TrackId track, Nanos time);
  bool SendDefinitions();

  SegmentQueue& out_;
  std::deque<pb::Timeline::Track> tracks_;
  size_t sent_tracks_ = 0;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, TrackId> owners_;
  TextMap<TrackId> counters_;
  std::map<std::pair<int32_t, int32_t>, std::string> names_;
  pb::Timeline counts_;
  std::optional<Nanos> earliest_;
  EventSorter events_;
  std::string scratch_;
};

}  // namespace fleetprof
