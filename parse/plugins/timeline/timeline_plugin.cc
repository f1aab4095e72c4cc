// fleetprof.timeline: the slices and counters of Chrome's and Perfetto's traces, and of nvidia-smi's logs.
#include <xxhash.h>

#include "parse/plugins/timeline/nesting.h"
#include "parse/trackers/args_tracker.h"
#include "parse/trackers/slice_tracker.h"
#include "proto/timeline_names.h"

namespace fleetprof {
namespace timeline {
namespace {

// With more, all are forgotten, which makes these constants of the format.
constexpr size_t kMaxAsyncIds = 200'000;
constexpr size_t kMaxOpenFlows = 500'000;

class TimelineApplier final : public ApplierOf<Message> {
 public:
  explicit TimelineApplier(Session& session)
      : session_(session),
        part_(session.part),
        args_(part_, session.argsets),
        slices_(part_, session.processes, session.stats) {}

  // Kernel events have meanwhile given each process its main thread's name, which is cut short.
  void Finish() override {
    for (const auto& [ipid, name] : process_names_) session_.processes.NameProcess(ipid, name);
  }

  size_t memory_bytes() const override {
    return ((tracks_.capacity() + async_.capacity()) * 128) + (nested_ * sizeof(Nesting::Slice)) +
           ((flows_.capacity() + threads_.capacity()) * 24) + (process_names_.size() * 320);
  }

 private:
  struct Track {
    Itid itid = kNull;
    // kNull on a thread's own track.
    Cell cookie = kNull;
    RowId detail = kNull;
    Nesting nesting;
    // Of a flow that ends at its next slice.
    RowId flows_from = kNull;
    LazyTrack counter;
    bool is_real = false;
    bool is_snapshot = false;
  };
  struct Group {
    TrackGroup* tracks = nullptr;
    std::optional<Nanos> frame;
  };

  void Write(Message& message) override {
    session_.stats.Lose(losses::kInvalidSamples, message.rest.invalid());
    session_.stats.Lose(losses::kUnsupportedEvents, message.rest.unsupported());
    session_.stats.Lose(losses::kUndefinedEvents, message.rest.undefined());
    for (const Timeline::Name& name : message.rest.names()) Name(name);
    for (const Timeline::Track& track : message.rest.tracks()) Define(track);
    Event before;
    for (const Event& event : message.events) {
      event_args_ = std::span(message.args).subspan(before.args_end, event.args_end - before.args_end);
      event_flows_ = std::span(message.flows).subspan(before.flows_end, event.flows_end - before.flows_end);
      before = event;
      const auto track = tracks_.find(event.track);
      if (track == tracks_.end() || !IsPossibleTime(event.duration) || !IsPossibleTime(event.time)) {
        session_.stats.Lose(losses::kInvalidSamples);
      } else if (session_.clocks.Admits(event.time + event.duration)) {
        WriteEvent(event, session_.clocks.Stamp(Clock::kBoot, event.time), track->second);
      }
    }
  }

  // Many of PyTorch's GPUs have a stream of one number, and the tracker looks at only a few threads of a tid.
  Itid ThreadOf(int32_t pid, int32_t tid) {
    if (tid == 0) return pid == 0 ? kNull : session_.processes.MainThread(session_.processes.Process(pid));
    const auto [known, is_new] = threads_.try_emplace({pid, tid});
    if (is_new) known->second = session_.processes.Thread(tid, pid);
    return known->second;
  }

  void Name(const Timeline::Name& name) {
    if (name.pid() == 0) return;
    const Ipid ipid = session_.processes.Process(name.pid());
    if (name.tid() == 0 && !name.name().empty()) process_names_[ipid] = part_.Name(name.name());
    if (name.tid() != name.pid() || !process_names_.contains(ipid))
      session_.processes.NameThread(ThreadOf(name.pid(), name.tid()), name.name());
  }

  void Define(const Timeline::Track& sent) {
    if (tracks_.size() >= kMaxTimelineTracks && !tracks_.contains(sent.id())) return;
    Track& track = tracks_[sent.id()] = {.itid = ThreadOf(sent.pid(), sent.tid())};
    if (sent.tid() == 0 || !sent.name().empty()) track.cookie = sent.id();
    if (!sent.name().empty() && !sent.has_counter()) track.detail = slices_.AddDetail({.track = sent.name()});
    if (!sent.has_counter()) return;
    const Timeline::Counter& counter = sent.counter();
    track.is_real = counter.is_real();
    track.is_snapshot = counter.is_snapshot();
    TrackGroup*& group = groups_[track.is_snapshot ? 1 : 0].tracks;
    if (group == nullptr)
      group = &part_.NewGroup(track.is_snapshot ? TrackGroup::Kind::kSnapshots : TrackGroup::Kind::kChanges);
    TrackSpec spec{
        .name = counter.name(), .unit = counter.unit(), .family = counter.family(), .is_real = track.is_real};
    if (sent.pid() != 0) spec.ipid = session_.processes.Process(sent.pid());
    if (sent.pid() != 0 && spec.family == kProcessFamily) session_.processes.NoteMeasure(spec.ipid);
    for (const Timeline::Counter::Label& label : counter.labels()) spec.labels.emplace_back(label.key(), label.value());
    track.counter = part_.DefineTrack(*group, spec);
  }

  void WriteEvent(const Event& event, Nanos ts, Track& track) {
    if (event.kind == Timeline::SAMPLE) return WriteSample(event, ts, track);
    if (event.kind == Timeline::FLOW) return WriteFlows(track.nesting.RowAt(ts));
    if (event.kind == Timeline::FLOW_TO_NEXT) {
      for (const Flow& flow : event_flows_) track.flows_from = TakeFlow(flow.id);
      return;
    }
    if (event.async_id != kNull && async_.size() >= kMaxAsyncIds) {
      for (const auto& [unused, forgotten] : async_) session_.stats.Lose(losses::kSlicesOverLimit, forgotten.size());
      async_.clear();
    }
    const std::pair key(event.track, event.async_id);
    Nesting& nesting = event.async_id == kNull ? track.nesting : async_[key];
    nested_ -= nesting.size();
    event.kind == Timeline::END ? EndSlice(event, ts, track, nesting) : BeginSlice(event, ts, track, nesting);
    nested_ += nesting.size();
    if (event.async_id != kNull && nesting.size() == 0) async_.erase(key);
  }

  void BeginSlice(const Event& event, Nanos ts, Track& track, Nesting& nesting) {
    const bool is_open = event.kind == Timeline::BEGIN;
    if (!nesting.HasRoom(ts, is_open)) return session_.stats.Lose(losses::kSlicesOverLimit);
    const Nanos end = is_open ? ts : session_.clocks.Stamp(Clock::kBoot, event.time + event.duration);
    const Nesting::Slice* parent = nesting.Around(ts, end);
    SliceTracker::Slice slice{.ts = ts,
                              .dur = is_open ? kNull : event.duration,
                              .itid = track.itid,
                              .category = event.category.empty() ? Symbol{} : part_.Intern(event.category),
                              .name = part_.Intern(event.name),
                              .depth = parent == nullptr ? 0 : parent->depth + 1,
                              .cookie = event.async_id != kNull ? event.async_id : track.cookie,
                              .parent = parent == nullptr ? kNull : parent->row,
                              .detail = track.detail};
    WriteArgs(slice.argset);
    const RowId row = slices_.Add(slice);
    if (is_open || event.async_id == kNull) {
      nesting.Add(
          {row, ts, is_open ? Nesting::kOpen : end, slice.depth, is_open ? HashOfName(event) : 0, slice.argset});
    }
    if (!is_open && slice.cookie == kNull) session_.processes.NoteClosedSlice(track.itid);
    if (track.flows_from != kNull) slices_.AddFlow(std::exchange(track.flows_from, kNull), row);
    WriteFlows(row);
  }

  void EndSlice(const Event& event, Nanos ts, const Track& track, Nesting& nesting) {
    const bool is_by_name = event.async_id != kNull && !event.name.empty();
    std::optional<Nesting::Slice> slice = nesting.Close(is_by_name ? std::optional(HashOfName(event)) : std::nullopt);
    if (!slice) return session_.stats.Count("timeline", StatType::kNotMatch);
    if (slice->row == kNull) return;
    slices_.SetDuration(slice->row, WrappingSub(ts, slice->ts));
    if (WriteArgs(slice->argset)) slices_.SetArgs(slice->row, slice->argset);
    if (track.cookie == kNull) session_.processes.NoteClosedSlice(track.itid);
    WriteFlows(slice->row);
  }

  static uint64_t HashOfName(const Event& event) { return XXH3_64bits(event.name.data(), event.name.size()); }

  // Returns whether it had to make the set.
  bool WriteArgs(Cell& set) {
    const bool is_new = set == kNull && !event_args_.empty();
    if (is_new) set = args_.NewSet();
    for (const Arg& arg : event_args_) {
      switch (arg.field) {
        case Timeline::Arg::kNumberFieldNumber: args_.AddInt(set, arg.key, arg.number); break;
        case Timeline::Arg::kFlagFieldNumber: args_.AddBool(set, arg.key, arg.number != 0); break;
        default: args_.AddText(set, arg.key, arg.text);
      }
    }
    return is_new;
  }

  RowId TakeFlow(uint64_t id) {
    const auto flow = flows_.extract(id);
    return flow ? flow.mapped() : kNull;
  }

  void WriteFlows(RowId row) {
    for (const Flow& flow : event_flows_) {
      if (flow.arrives) slices_.AddFlow(TakeFlow(flow.id), row);
      if (flows_.size() == kMaxOpenFlows) flows_.clear();
      if (flow.leaves) flows_[flow.id] = row;
    }
  }

  void WriteSample(const Event& event, Nanos ts, const Track& track) {
    const double real = event.real.value_or(static_cast<double>(event.number));
    if (!track.counter || !std::isfinite(real) || (event.real && !track.is_real))
      return session_.stats.Lose(losses::kInvalidSamples);
    Group& group = groups_[track.is_snapshot ? 1 : 0];
    if (std::exchange(group.frame, ts) != ts) group.tracks->BeginFrame(ts);
    group.tracks->Add(*track.counter, track.is_real ? RealCell(real) : event.number);
  }

  Session& session_;
  PartWriter& part_;
  ArgsTracker args_;
  SliceTracker slices_;
  absl::flat_hash_map<uint32_t, Track> tracks_;
  absl::flat_hash_map<std::pair<uint32_t, int64_t>, Nesting> async_;
  size_t nested_ = 0;
  absl::flat_hash_map<uint64_t, RowId> flows_;
  absl::flat_hash_map<std::pair<int32_t, int32_t>, Itid> threads_;
  std::map<Ipid, std::string> process_names_;
  // Of changes, and of snapshots.
  std::array<Group, 2> groups_;
  // Of the event that is being written.
  std::span<const Arg> event_args_;
  std::span<const Flow> event_flows_;
};

}  // namespace
}  // namespace timeline

Plugin TimelinePlugin() { return MakePlugin<timeline::TimelineApplier>({kTimelinePlugin}, {}); }

}  // namespace fleetprof
