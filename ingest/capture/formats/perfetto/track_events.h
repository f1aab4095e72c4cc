#pragma once

#include "ingest/capture/convert/timeline_writer.h"
#include "ingest/capture/formats/perfetto/sequence.h"

namespace fleetprof {

// Puts Perfetto's track events on a timeline, which must outlive it.
class TrackEvents {
 public:
  explicit TrackEvents(TimelineWriter& timeline) : timeline_(timeline) {}

  void Describe(const perfetto::Track& described);
  void Add(const perfetto::TrackEvent& event, Nanos time, PerfettoSequence& sequence);
  // The pid and tid of the track that the event is on, as far as they are known.
  std::pair<int32_t, int32_t> OwnerOf(const perfetto::TrackEvent& event, const PerfettoSequence& sequence) const;
  // Before the timeline is sent. A track may be described after its events, and after its children.
  void Finish();

 private:
  struct Track {
    TrackId id = 0;
    uint64_t parent = 0;
    int32_t pid = 0;
    int32_t tid = 0;
    int64_t multiplier = 1;
    bool is_incremental = false;
  };

  Track* Find(uint64_t uuid);
  std::pair<int32_t, int32_t> OwnerOf(uint64_t uuid) const;
  void AddSample(const perfetto::TrackEvent& event, uint64_t uuid, Nanos time, PerfettoSequence& sequence);
  void AddArg(const perfetto::TrackEvent::Arg& arg, std::string key, const PerfettoSequence& sequence);
  void AddDetails(const perfetto::TrackEvent& event, const PerfettoSequence& sequence);

  TimelineWriter& timeline_;
  absl::flat_hash_map<uint64_t, Track> tracks_;
  EventDetails details_;
  std::string categories_;
};

}  // namespace fleetprof
