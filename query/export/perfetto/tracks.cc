#include "query/export/perfetto/tracks.h"

#include "base/text.h"

namespace fleetprof {
namespace {

using perfetto::TrackEvent;

constexpr Nanos kNeverEnds = std::numeric_limits<Nanos>::max();

}  // namespace

absl::Status PerfettoTracks::AddSession() {
  FP_RETURN_IF_ERROR(packets_.Each(
      "SELECT pid, 0, name FROM process WHERE pid > 0 "
      "UNION ALL SELECT p.pid, tid, t.name FROM thread t JOIN process p ON p.id = t.ipid WHERE tid > 0 "
      "UNION ALL SELECT process_id, 0, thread_name FROM perf_thread WHERE process_id > 0 AND thread_id = process_id "
      "UNION ALL SELECT process_id, thread_id, thread_name FROM perf_thread WHERE process_id > 0 AND thread_id > 0",
      [&](const SqlRow& row) { AddOwner(row.Int(0), row.Int(1), row.Text(2)); }));
  FP_RETURN_IF_ERROR(AddSlices());
  return AddCounters();
}

perfetto::Track& PerfettoTracks::AddTrack(uint64_t parent) {
  perfetto::Track& track = *packets_.Add().mutable_track();
  track.set_uuid(++last_track_);
  if (parent != 0) track.set_parent(parent);
  return track;
}

TrackEvent& PerfettoTracks::AddEvent(TrackEvent::Type type, uint64_t track, Nanos time) {
  TrackEvent& event = *packets_.Add(time).mutable_track_event();
  event.set_type(type);
  event.set_track(track);
  return event;
}

uint64_t PerfettoTracks::TrackOf(int64_t pid, int64_t tid) const {
  const auto found = owners_.find({pid, tid});
  return found == owners_.end() ? 0 : found->second;
}

// A later session may know a name that the first did not.
void PerfettoTracks::AddOwner(int64_t pid, int64_t tid, std::string_view name) {
  uint64_t& uuid = owners_[{pid, tid}];
  if (uuid != 0 && name.empty()) return;
  perfetto::Track& track = AddTrack();
  uuid != 0 ? track.set_uuid(uuid) : void(uuid = track.uuid());
  if (tid == 0) {
    track.mutable_process()->set_pid(pid);
    if (!name.empty()) track.mutable_process()->set_name(ValidUtf8(name));
  } else {
    track.mutable_thread()->set_pid(pid);
    track.mutable_thread()->set_tid(tid);
    if (!name.empty()) track.mutable_thread()->set_name(ValidUtf8(name));
  }
}

absl::Status PerfettoTracks::AddSlices() {
  flows_.clear();
  FP_RETURN_IF_ERROR(packets_.Each("SELECT slice_out, slice_in FROM flow", [&](const SqlRow& row) {
    flows_.emplace(row.Int(0), std::pair(++last_flow_, false));
    flows_.emplace(row.Int(1), std::pair(last_flow_, true));
  }));
  FP_RETURN_IF_ERROR(packets_.Each(
      "SELECT * FROM (SELECT p.pid AS pid, iif(cookie ISNULL, t.tid, NULL) AS tid, "
      "iif(cookie ISNULL, NULL, coalesce(s._track, s.name)) AS track, ts, dur, s.name, cat, depth, s.id AS id "
      "FROM callstack s LEFT JOIN thread t ON t.id = callid LEFT JOIN process p ON p.id = t.ipid "
      "UNION ALL SELECT p.pid, t.tid, iif(s.itid ISNULL, s.name, NULL), ts, dur, s.name, NULL, NULL, NULL "
      "FROM app_slice s LEFT JOIN thread t ON t.id = s.itid LEFT JOIN process p ON p.id = t.ipid "
      "UNION ALL SELECT NULL, NULL, printf('Interrupts on CPU %d', callid), ts, dur, name, cat, NULL, NULL FROM irq "
      "WHERE dur NOTNULL "
      "UNION ALL SELECT NULL, NULL, printf('Ascend %d stream %d', device_id, stream_id), ts, dur, full_op_name, NULL, "
      "NULL, NULL FROM ascend_op_run) ORDER BY ts, id, dur DESC NULLS FIRST",
      [&](const SqlRow& row) { AddSlice(row); }));
  for (auto& [owner, layers] : layers_) {
    for (Layer& layer : layers) {
      EndSlices(layer, kNeverEnds - 1);
      layer.taken_until = layer.last_end;
    }
  }
  return absl::OkStatus();
}

void PerfettoTracks::EndSlices(Layer& layer, Nanos until) {
  for (; !layer.ends.empty() && layer.ends.back() <= until; layer.ends.pop_back())
    AddEvent(TrackEvent::END, layer.track, layer.ends.back());
}

void PerfettoTracks::AddSlice(const SqlRow& row) {
  const auto [pid, tid, depth] = std::array{row.Int(0), row.Int(1), row.Int(7)};
  const Nanos begin = packets_.TimeOf(row.Int(3));
  const Nanos end = row.IsNull(4) ? kNeverEnds : SaturatingAdd(begin, std::max<Nanos>(row.Int(4), 0));
  std::vector<Layer>& layers = layers_[{pid, tid, std::string(row.Text(2))}];
  auto layer = std::ranges::find_if(layers, [&](Layer& candidate) {
    // One without a duration may lie at the very end of its parent.
    const bool stays_inside =
        !row.IsNull(7) && depth != 0 && end == begin && std::cmp_less_equal(depth, candidate.ends.size());
    while (stays_inside && std::cmp_less(depth, candidate.ends.size()) && candidate.ends.back() <= begin) {
      AddEvent(TrackEvent::END, candidate.track, candidate.ends.back());
      candidate.ends.pop_back();
    }
    EndSlices(candidate, stays_inside ? begin - 1 : begin);
    const bool may_nest = row.IsNull(7) || depth != 0;
    return begin >= candidate.taken_until && (candidate.ends.empty() || (may_nest && end <= candidate.ends.back()));
  });
  if (layer == layers.end()) {
    uint64_t track = TrackOf(pid, tid);
    if (!layers.empty() || tid == 0 || track == 0) {
      perfetto::Track& added = AddTrack(track);
      if (tid == 0 || track == 0)
        added.set_name(row.IsNull(2) ? fmt::format("Thread {}", tid) : ValidUtf8(row.Text(2)));
      track = added.uuid();
    }
    layer = layers.insert(layer, {track});
  }
  TrackEvent& event = AddEvent(TrackEvent::BEGIN, layer->track, begin);
  event.set_name(ValidUtf8(row.Text(5)));
  if (!row.IsNull(6)) event.add_categories(ValidUtf8(row.Text(6)));
  for (auto [flow, last] = flows_.equal_range(row.IsNull(8) ? -1 : row.Int(8)); flow != last; ++flow)
    flow->second.second ? event.add_ending_flows(flow->second.first) : event.add_flows(flow->second.first);
  layer->ends.push_back(end);
  layer->last_end = std::max(layer->last_end, end);
}

absl::Status PerfettoTracks::AddCounters() {
  struct Counter {
    int64_t pid = 0;
    pb::Timeline::Counter own;
    uint64_t track = 0;
  };
  std::map<int64_t, Counter> counters;
  // The others are events of the kernel to Perfetto.
  const std::string chosen = "(family IS NOT 'cpu_measure_filter' OR t.name NOT IN ('cpu_frequency', 'cpu_idle'))";
  FP_RETURN_IF_ERROR(
      packets_.Each("SELECT t.id, pid, t.name, unit, family, is_real FROM track t LEFT JOIN process p ON p.id = t.ipid",
                    [&](const SqlRow& row) {
                      Counter& counter = counters[row.Int(0)] = {row.Int(1)};
                      counter.own.set_name(std::string(row.Text(2)));
                      counter.own.set_unit(std::string(row.Text(3)));
                      counter.own.set_family(std::string(row.Text(4)));
                      counter.own.set_is_real(row.Int(5) != 0);
                    }));
  FP_RETURN_IF_ERROR(packets_.Each("SELECT track_id, key, value FROM track_label", [&](const SqlRow& row) {
    pb::Timeline::Counter::Label& label = *counters[row.Int(0)].own.add_labels();
    label.set_key(std::string(row.Text(1)));
    label.set_value(std::string(row.Text(2)));
  }));
  return packets_.Each(
      "SELECT t.id, ts, value FROM track t CROSS JOIN track_sample s ON s.track_id = t.id WHERE " + chosen,
      [&](const SqlRow& row) {
        Counter& counter = counters[row.Int(0)];
        if (counter.track == 0) {
          uint64_t& known = counters_[{counter.pid, counter.own.SerializeAsString()}];
          if (known == 0) {
            perfetto::Track& track = AddTrack(TrackOf(counter.pid, 0));
            std::string name = counter.own.name();
            for (const pb::Timeline::Counter::Label& label : counter.own.labels())
              name += fmt::format(" {}={}", label.key(), label.value());
            track.set_name(ValidUtf8(name));
            track.mutable_counter()->set_unit_name(ValidUtf8(counter.own.unit()));
            *track.mutable_own_counter() = counter.own;
            known = track.uuid();
          }
          counter.track = known;
        }
        TrackEvent& event = AddEvent(TrackEvent::COUNTER, counter.track, packets_.TimeOf(row.Int(1)));
        const auto* real = std::get_if<double>(&row.values[2]);
        real != nullptr ? event.set_real(*real) : event.set_number(row.Int(2));
      });
}

}  // namespace fleetprof
