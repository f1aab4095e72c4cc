#include "ingest/capture/convert/timeline_writer.h"

#include <protozero/pbf_writer.hpp>

#include <cmath>

#include "proto/track_names.h"

namespace fleetprof {
namespace {

using protozero::pbf_writer;
using Timeline = pb::Timeline;
using EventFields = Timeline::Event;

constexpr size_t kTimelineMessageBytes = size_t{128} << 10;
constexpr int kDefinitionsInMessage = 1000;
// Longer than what is stored, so that the decoder counts the cut.
constexpr size_t kKeptNameBytes = 260;
constexpr size_t kKeptTextBytes = size_t{17} << 10;
constexpr size_t kMaxDetailBytes = size_t{1} << 20;

void AddCutText(pbf_writer& message, int field, std::string_view text) {
  text = text.substr(0, kKeptTextBytes);
  message.add_bytes(field, text.data(), text.size());
}

// Its length is worked out first, since protozero would move the bytes.
template <typename AddValue>
void AddArg(std::string& fields, std::string_view key, size_t value_bytes, AddValue add_value) {
  if (fields.size() > kMaxDetailBytes) return;
  key = key.substr(0, kKeptNameBytes);
  const size_t size = 2 + protozero::length_of_varint(key.size()) + key.size() + value_bytes;
  protozero::add_varint_to_buffer(
      &fields, protozero::tag_and_type(EventFields::kArgsFieldNumber, protozero::pbf_wire_type::length_delimited));
  protozero::add_varint_to_buffer(&fields, size);
  pbf_writer arg(fields);
  AddCutText(arg, Timeline::Arg::kKeyFieldNumber, key);
  add_value(arg);
}

// Of the events of one time, ends and beginnings keep their order and come first; then slices, longest first; and then
// the flows that belong to any of those.
int64_t RankOf(const TimelineEvent& event) {
  if (event.kind == Timeline::SLICE) return -event.duration;
  return event.kind == Timeline::FLOW ? 1 : INT64_MIN;
}

}  // namespace

void EventDetails::AddNumber(std::string_view key, int64_t value) {
  AddArg(fields_, key, protozero::length_of_varint(value),
         [&](pbf_writer& arg) { arg.add_int64(Timeline::Arg::kNumberFieldNumber, value); });
}

void EventDetails::AddText(std::string_view key, std::string_view value) {
  value = value.substr(0, kKeptTextBytes);
  AddArg(fields_, key, protozero::length_of_varint(value.size()) + value.size(),
         [&](pbf_writer& arg) { AddCutText(arg, Timeline::Arg::kTextFieldNumber, value); });
}

void EventDetails::AddFlag(std::string_view key, bool value) {
  AddArg(fields_, key, 1, [&](pbf_writer& arg) { arg.add_bool(Timeline::Arg::kFlagFieldNumber, value); });
}

void EventDetails::StartFlow(uint64_t id) { pbf_writer(fields_).add_fixed64(EventFields::kStartsFlowsFieldNumber, id); }
void EventDetails::ContinueFlow(uint64_t id) {
  pbf_writer(fields_).add_fixed64(EventFields::kContinuesFlowsFieldNumber, id);
}
void EventDetails::EndFlow(uint64_t id) { pbf_writer(fields_).add_fixed64(EventFields::kEndsFlowsFieldNumber, id); }

TrackId TimelineWriter::NewTrack() {
  if (tracks_.size() == kMaxTimelineTracks) return 0;
  tracks_.emplace_back();
  tracks_.back().set_id(tracks_.size());
  return tracks_.size();
}

TrackId TimelineWriter::TrackOf(int32_t pid, int32_t tid) {
  if (const auto found = owners_.find({pid, tid}); found != owners_.end()) return found->second;
  const TrackId id = NewTrack();
  if (id == 0) return id;
  track(id).set_pid(pid);
  track(id).set_tid(tid);
  return owners_[{pid, tid}] = id;
}

TrackId TimelineWriter::CounterOf(const CounterSpec& spec) {
  const std::string_view name = spec.name.substr(0, kKeptNameBytes);
  const std::string_view gpu = spec.gpu.substr(0, kKeptNameBytes);
  scratch_.assign(reinterpret_cast<const char*>(&spec.pid), sizeof(spec.pid)).append(name).append(1, '\0').append(gpu);
  if (const auto found = counters_.find(scratch_); found != counters_.end()) return found->second;
  const TrackId id = NewTrack();
  if (id == 0) return id;
  track(id).set_pid(spec.pid);
  Timeline::Counter& counter = *track(id).mutable_counter();
  counter.set_name(std::string(name));
  counter.set_unit(std::string(spec.unit.substr(0, kKeptNameBytes)));
  counter.set_family(std::string(spec.family));
  counter.set_is_real(spec.is_real);
  counter.set_is_snapshot(spec.is_snapshot);
  if (!gpu.empty()) {
    Timeline::Counter::Label& label = *counter.add_labels();
    label.set_key(std::string(tracks::kGpuLabel));
    label.set_value(std::string(gpu));
  }
  return counters_[scratch_] = id;
}

void TimelineWriter::Name(int32_t pid, int32_t tid, std::string_view name) {
  if (pid == 0 || names_.size() >= kMaxTimelineTracks) return;
  std::string& known = names_[{pid, tid}];
  if (!name.empty()) known = name.substr(0, kKeptNameBytes);
}

bool TimelineWriter::Admits(TrackId track, Nanos time) {
  if (track == 0 || !IsPossibleTime(time)) {
    CountInvalid();
    return false;
  }
  earliest_ = std::min(earliest_.value_or(time), time);
  return true;
}

[[gnu::flatten]] void TimelineWriter::Add(const TimelineEvent& event, EventDetails& details) {
  if (Admits(IsPossibleTime(event.duration) ? event.track : 0, event.time)) {
    scratch_.clear();
    pbf_writer message(scratch_);
    if (event.kind != Timeline::SLICE) message.add_enum(EventFields::kKindFieldNumber, event.kind);
    message.add_uint32(EventFields::kTrackFieldNumber, event.track);
    if (event.duration != 0) message.add_int64(EventFields::kDurationFieldNumber, event.duration);
    if (!event.name.empty()) AddCutText(message, EventFields::kNameFieldNumber, event.name);
    if (!event.category.empty()) AddCutText(message, EventFields::kCategoryFieldNumber, event.category);
    if (event.async_id) message.add_int64(EventFields::kAsyncIdFieldNumber, *event.async_id);
    events_.Add({event.time, RankOf(event)}, scratch_.append(details.fields()));
  }
  details.Clear();
}

void TimelineWriter::AddByPhase(TimelineEvent event, const EventPhase& phase, int32_t pid, EventDetails& details) {
  const auto is_among = [&](std::string_view phases) { return phases.find(phase.phase) != std::string_view::npos; };
  if (phase.phase == 'X') return Add(event, details);
  event.duration = 0;
  if (is_among("bneSTpF")) {
    event.track = TrackOf(pid, 0);
    event.async_id = phase.id;
  }
  if (is_among("BbS")) {
    event.kind = Timeline::BEGIN;
  } else if (is_among("EeF")) {
    event.kind = Timeline::END;
  } else if (is_among("stf")) {
    details.Clear();
    phase.phase == 's' ? details.StartFlow(phase.id)
                       : (phase.phase == 't' ? details.ContinueFlow(phase.id) : details.EndFlow(phase.id));
    event.kind = phase.phase == 'f' && !phase.binds_to_enclosing ? Timeline::FLOW_TO_NEXT : Timeline::FLOW;
    event.name = event.category = {};
  } else if (!is_among("iIRPnTp")) {
    details.Clear();
    return CountUnsupported();
  }
  Add(event, details);
}

void TimelineWriter::AddSample(TrackId counter, Nanos time, CounterValue value) {
  const double* real = std::get_if<double>(&value);
  if (!Admits(real == nullptr || std::isfinite(*real) ? counter : 0, time)) return;
  scratch_.clear();
  pbf_writer message(scratch_);
  message.add_enum(EventFields::kKindFieldNumber, Timeline::SAMPLE);
  message.add_uint32(EventFields::kTrackFieldNumber, counter);
  real != nullptr ? message.add_double(EventFields::kRealFieldNumber, *real)
                  : message.add_int64(EventFields::kNumberFieldNumber, std::get<int64_t>(value));
  if (real != nullptr) track(counter).mutable_counter()->set_is_real(true);
  events_.Add({time, INT64_MIN}, scratch_);
}

bool TimelineWriter::SendDefinitions() {
  Timeline message = std::exchange(counts_, {});
  while (!names_.empty() && message.names_size() < kDefinitionsInMessage) {
    const auto named = names_.extract(names_.begin());
    Timeline::Name& name = *message.add_names();
    name.set_pid(named.key().first);
    name.set_tid(named.key().second);
    name.set_name(named.mapped());
  }
  while (sent_tracks_ < tracks_.size() && message.tracks_size() < kDefinitionsInMessage)
    *message.add_tracks() = tracks_[sent_tracks_++];
  if (message.ByteSizeLong() == 0) return false;
  out_.Add(kTimelinePlugin, message.SerializeAsString());
  return true;
}

[[gnu::flatten]] bool TimelineWriter::Send() {
  if (SendDefinitions()) return true;
  scratch_.clear();
  pbf_writer message(scratch_);
  std::vector<Nanos> steps;
  bool has_more = true;
  for (Nanos last = 0; has_more && scratch_.size() < kTimelineMessageBytes;) {
    const std::optional<EventSorter::Event> event = events_.Next();
    has_more = event.has_value();
    if (!event) break;
    message.add_bytes(Timeline::kEventsFieldNumber, event->bytes.data(), event->bytes.size());
    steps.push_back(event->key.first - std::exchange(last, event->key.first));
  }
  message.add_packed_int64(Timeline::kTimesFieldNumber, steps.begin(), steps.end());
  if (!steps.empty()) out_.Add(kTimelinePlugin, scratch_);
  out_.Fail(events_.status());
  return has_more;
}

}  // namespace fleetprof
