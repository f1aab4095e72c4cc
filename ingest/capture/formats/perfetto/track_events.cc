#include "ingest/capture/formats/perfetto/track_events.h"

#include <xxhash.h>

#include "proto/track_names.h"

namespace fleetprof {
namespace {

using Texts = PerfettoSequence::Texts;

constexpr size_t kKeptTrackNameBytes = 260;

// 0 for the sequence's thread, or else for none.
uint64_t UuidOf(const perfetto::TrackEvent& event, const PerfettoSequence& sequence) {
  return event.has_track() ? event.track() : sequence.defaults.events().track();
}

std::string CutName(const perfetto::Track& track) {
  return (track.has_static_name() ? track.static_name()
                                  : (track.has_atrace_name() ? track.atrace_name() : track.name()))
      .substr(0, kKeptTrackNameBytes);
}

}  // namespace

TrackEvents::Track* TrackEvents::Find(uint64_t uuid) {
  if (const auto found = tracks_.find(uuid); found != tracks_.end()) return &found->second;
  const TrackId id = timeline_.NewTrack();
  return id == 0 ? nullptr : &(tracks_[uuid] = {id});
}

void TrackEvents::Describe(const perfetto::Track& described) {
  constexpr std::array<std::string_view, 4> kUnits = {"", "nanoseconds", tracks::kCount, tracks::kBytes};
  constexpr size_t kMaxOwnCounterBytes = 4096;
  Track* track = Find(described.uuid());
  if (track == nullptr) return;
  track->parent = described.parent();
  track->pid = described.has_thread() ? described.thread().pid() : described.process().pid();
  track->tid = described.thread().tid();
  pb::Timeline::Track& own = timeline_.track(track->id);
  if (track->pid == 0 || described.has_counter()) own.set_name(CutName(described));
  if (!described.has_counter()) return;
  const perfetto::Track::Counter& counter = described.counter();
  track->multiplier = std::max<int64_t>(counter.multiplier(), 1);
  track->is_incremental = counter.is_incremental();
  const bool is_real = own.counter().is_real();
  if (described.has_own_counter() && described.own_counter().ByteSizeLong() <= kMaxOwnCounterBytes) {
    *own.mutable_counter() = described.own_counter();
  } else {
    own.mutable_counter()->set_name(own.name());
    own.mutable_counter()->set_family(std::string(kProcessFamily));
    own.mutable_counter()->set_unit(counter.unit() > 0 && counter.unit() < kUnits.size()
                                        ? std::string(kUnits[counter.unit()])
                                        : counter.unit_name().substr(0, 64));
  }
  if (is_real) own.mutable_counter()->set_is_real(true);
}

std::pair<int32_t, int32_t> TrackEvents::OwnerOf(uint64_t uuid) const {
  constexpr int kMaxAncestors = 32;
  auto track = tracks_.find(uuid);
  for (int i = 0; i < kMaxAncestors && track != tracks_.end(); ++i, track = tracks_.find(track->second.parent)) {
    if (track->second.pid != 0) return {track->second.pid, track->second.tid};
  }
  return {};
}

std::pair<int32_t, int32_t> TrackEvents::OwnerOf(const perfetto::TrackEvent& event,
                                                 const PerfettoSequence& sequence) const {
  const uint64_t uuid = UuidOf(event, sequence);
  return uuid == 0 ? std::pair(sequence.thread.pid(), sequence.thread.tid()) : OwnerOf(uuid);
}

void TrackEvents::Finish() {
  for (const auto& [uuid, track] : tracks_) {
    const auto [pid, tid] = OwnerOf(uuid);
    pb::Timeline::Track& own = timeline_.track(track.id);
    own.set_pid(pid);
    own.set_tid(tid);
    if (!own.has_counter()) continue;
    if (pid == 0 && own.counter().family() == kProcessFamily) own.mutable_counter()->clear_family();
    if (own.counter().name().empty()) own.mutable_counter()->set_name(fmt::format("counter.{}", uuid));
    // Each thread may have a counter of one name.
    if (tid == 0) continue;
    pb::Timeline::Counter::Label& label = *own.mutable_counter()->add_labels();
    label.set_key("tid");
    label.set_value(std::to_string(tid));
  }
}

void TrackEvents::AddSample(const perfetto::TrackEvent& event, uint64_t uuid, Nanos time, PerfettoSequence& sequence) {
  const Track* track = Find(uuid);
  if (track == nullptr) return timeline_.CountInvalid();
  timeline_.track(track->id).mutable_counter();
  if (event.has_real())
    return timeline_.AddSample(track->id, time, event.real() * static_cast<double>(track->multiplier));
  int64_t value = WrappingMul(event.number(), track->multiplier);
  if (track->is_incremental) value = sequence.counter_totals[uuid] = WrappingAdd(sequence.counter_totals[uuid], value);
  timeline_.AddSample(track->id, time, value);
}

// Protobuf has limited how deep they nest.
void TrackEvents::AddArg(const perfetto::TrackEvent::Arg& arg, std::string key, const PerfettoSequence& sequence) {
  using Arg = perfetto::TrackEvent::Arg;
  constexpr size_t kMaxKeyBytes = 256;
  key += (arg.has_name() ? arg.name() : sequence.Text(Texts::kArgNames, arg.name_iid())).substr(0, kMaxKeyBytes);
  switch (arg.value_case()) {
    case Arg::kFlag: return details_.AddFlag(key, arg.flag());
    case Arg::kUnsignedNumber: return details_.AddNumber(key, arg.unsigned_number());
    case Arg::kNumber: return details_.AddNumber(key, arg.number());
    case Arg::kPointer: return details_.AddNumber(key, arg.pointer());
    case Arg::kReal: return details_.AddText(key, fmt::format("{}", arg.real()));
    case Arg::kText: return details_.AddText(key, arg.text());
    case Arg::kJson: return details_.AddText(key, arg.json());
    case Arg::kTextIid: return details_.AddText(key, sequence.Text(Texts::kArgTexts, arg.text_iid()));
    default: break;
  }
  for (const Arg& member : arg.members()) AddArg(member, key + '.', sequence);
  for (int i = 0; i < arg.elements_size(); ++i) AddArg(arg.elements(i), fmt::format("{}[{}]", key, i), sequence);
}

void TrackEvents::AddDetails(const perfetto::TrackEvent& event, const PerfettoSequence& sequence) {
  for (const perfetto::TrackEvent::Arg& arg : event.args()) AddArg(arg, "", sequence);
  for (const uint64_t flow : event.flows()) details_.ContinueFlow(flow);
  for (const uint64_t flow : event.old_flows()) details_.ContinueFlow(flow);
  for (const uint64_t flow : event.ending_flows()) details_.EndFlow(flow);
  for (const uint64_t flow : event.old_ending_flows()) details_.EndFlow(flow);
}

void TrackEvents::Add(const perfetto::TrackEvent& event, Nanos time, PerfettoSequence& sequence) {
  const uint64_t uuid = UuidOf(event, sequence);
  if (event.type() == perfetto::TrackEvent::COUNTER) return AddSample(event, uuid, time, sequence);
  const Track* track = uuid == 0 ? nullptr : Find(uuid);
  TimelineEvent added{.track = uuid == 0 ? timeline_.TrackOf(sequence.thread.pid(), sequence.thread.tid())
                                         : (track != nullptr ? track->id : 0),
                      .time = time,
                      .duration = FromUnits(event.phased().duration_us(), 1000),
                      .name = event.has_name() ? event.name() : sequence.Text(Texts::kEventNames, event.name_iid())};
  categories_.clear();
  const auto add_category = [&](std::string_view name) {
    if (categories_.size() < kKeptTrackNameBytes) categories_.append(categories_.empty() ? "" : ",").append(name);
  };
  for (const uint64_t iid : event.category_iids()) add_category(sequence.Text(Texts::kCategories, iid));
  for (const std::string& name : event.categories()) add_category(name);
  added.category = categories_;
  AddDetails(event, sequence);
  if (event.type() != perfetto::TrackEvent::BY_PHASE) {
    constexpr std::string_view kPhases = " BEi";
    return timeline_.AddByPhase(added, {kPhases[event.type()]}, 0, details_);
  }
  const perfetto::TrackEvent::Phased& phased = event.phased();
  const uint64_t id = XXH3_64bits_withSeed(added.category.data(), added.category.size(),
                                           phased.id() | phased.local_id() | phased.global_id());
  if (phased.phase() == 'M') return details_.Clear();
  timeline_.AddByPhase(added, {static_cast<char>(phased.phase()), id >> 1, phased.binds_to_enclosing()},
                       OwnerOf(event, sequence).first, details_);
}

}  // namespace fleetprof
