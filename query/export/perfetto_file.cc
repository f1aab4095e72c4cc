// The numbers are the fields of Perfetto's Trace message, and of those in it.
#include <protozero/pbf_writer.hpp>

#include <map>

#include "base/text.h"
#include "query/export/session_files.h"

namespace fleetprof {
namespace {

using protozero::pbf_writer;

constexpr Nanos kNeverEnds = std::numeric_limits<Nanos>::max();

// The bits of the kernel's prev_state, for SmartPerf's letters.
int64_t TaskStateOf(std::string_view letters) {
  constexpr std::string_view kByBit = "SDTtXZPI";
  if (letters == "R+") return 256;
  const size_t bit = letters.empty() ? std::string_view::npos : kByBit.find(letters[0]);
  return bit == std::string_view::npos ? 0 : int64_t{1} << bit;
}

class PerfettoWriter {
 public:
  PerfettoWriter(const SessionQuery& query, Nanos unix_offset, const ByteSink& sink)
      : query_(query), unix_offset_(unix_offset), sink_(sink) {}

  absl::Status Write() {
    FP_RETURN_IF_ERROR(Each("SELECT min(start_ts) FROM trace_range", &PerfettoWriter::AddClocks));
    FP_RETURN_IF_ERROR(Each("SELECT pid, name FROM process WHERE pid > 0", &PerfettoWriter::AddProcess));
    FP_RETURN_IF_ERROR(Each("SELECT p.pid, tid, t.name FROM thread t JOIN process p ON p.id = t.ipid WHERE tid > 0",
                            &PerfettoWriter::AddThread));
    FP_RETURN_IF_ERROR(
        Each("SELECT pid, iif(track ISNULL, tid, NULL) AS owner, track, ts, dur, name FROM slice "
             "UNION ALL SELECT NULL, NULL, printf('Interrupts on CPU %d', callid), ts, dur, name FROM irq "
             "WHERE dur NOTNULL "
             "UNION ALL SELECT NULL, NULL, printf('Ascend %d stream %d', device_id, stream_id), ts, dur, full_op_name "
             "FROM ascend_op_run ORDER BY pid, owner, track, ts, dur DESC NULLS FIRST",
             &PerfettoWriter::AddSlice));
    EndLayers();
    FP_RETURN_IF_ERROR(
        Each("SELECT pid, t.name || coalesce((SELECT ' ' || group_concat(key || '=' || value) FROM track_label WHERE "
             "track_id = t.id), ''), unit, ts, value FROM track t LEFT JOIN process p ON p.id = t.ipid "
             "CROSS JOIN track_sample s ON s.track_id = t.id",
             &PerfettoWriter::AddSample));
    FP_RETURN_IF_ERROR(
        Each("SELECT ts, cpu, tid, name, priority, end_state FROM sched_slice s CROSS JOIN thread t ON t.id = s.itid",
             &PerfettoWriter::AddSwitch));
    FP_RETURN_IF_ERROR(Each("SELECT ts, pid, tid, level, tag, context FROM log", &PerfettoWriter::AddLogLine));
    return sink_(out_);
  }

 private:
  enum EventType : uint8_t { kBegin = 1, kEnd = 2, kCounter = 4 };
  // Slices of one track must nest. Those that overlap otherwise go to further tracks of its name.
  struct Layer {
    uint64_t track = 0;
    std::vector<Nanos> ends;
  };
  struct Running {
    std::string name;
    int64_t tid = 0;
    int64_t priority = 0;
    int64_t end_state = 0;
  };

  absl::Status Each(const std::string& sql, void (PerfettoWriter::*add)(const SqlRow&)) {
    return query_(sql, RowByRow([&](const SqlRow& row) {
                    (this->*add)(row);
                    return out_.size() < (size_t{256} << 10) ? absl::OkStatus() : sink_(std::exchange(out_, {}));
                  }));
  }

  // `fill` writes the message that is the packet's `field`.
  template <typename Fill>
  void AddPacket(int field, std::optional<Nanos> ts, Fill fill) {
    pbf_writer trace(out_);
    pbf_writer packet(trace, 1);
    if (ts) packet.add_int64(8, *ts);
    packet.add_uint32(10, 1);
    pbf_writer content(packet, field);
    fill(content);
  }

  template <typename Fill>
  uint64_t AddTrack(Fill fill) {
    AddPacket(60, {}, [&](pbf_writer& track) {
      track.add_uint64(1, ++last_track_);
      fill(track);
    });
    return last_track_;
  }

  void AddClocks(const SqlRow& row) {
    AddPacket(6, {}, [&](pbf_writer& snapshot) {
      constexpr int kRealtime = 1;
      constexpr int kBoottime = 6;
      for (const int id : {kRealtime, kBoottime}) {
        pbf_writer clock(snapshot, 1);
        clock.add_int32(1, id);
        clock.add_int64(2, SaturatingAdd(row.Int(0), id == kRealtime ? unix_offset_ : 0));
      }
    });
  }

  void AddProcess(const SqlRow& row) {
    owners_[{row.Int(0), 0}] = AddTrack([&](pbf_writer& track) {
      pbf_writer process(track, 3);
      process.add_int64(1, row.Int(0));
      if (!row.IsNull(1)) process.add_string(6, ValidUtf8(row.Text(1)));
    });
  }

  void AddThread(const SqlRow& row) {
    owners_[{row.Int(0), row.Int(1)}] = AddTrack([&](pbf_writer& track) {
      pbf_writer thread(track, 4);
      thread.add_int64(1, row.Int(0));
      thread.add_int64(2, row.Int(1));
      if (!row.IsNull(2)) thread.add_string(5, ValidUtf8(row.Text(2)));
    });
  }

  // 0 if it is unknown.
  uint64_t OwnerOf(int64_t pid, int64_t tid) const {
    const auto found = owners_.find({pid, tid});
    return found == owners_.end() ? 0 : found->second;
  }

  uint64_t AddNamedTrack(uint64_t parent, std::string_view name, std::optional<std::string_view> unit = {}) {
    return AddTrack([&](pbf_writer& track) {
      track.add_string(2, ValidUtf8(name));
      if (parent != 0) track.add_uint64(5, parent);
      // A counter's descriptor must be there even if it is empty.
      if (unit && unit->empty()) track.add_message(8, "", 0);
      if (unit && !unit->empty()) pbf_writer(track, 8).add_string(6, ValidUtf8(*unit));
    });
  }

  template <typename Fill>
  void AddEvent(EventType type, uint64_t track, Nanos ts, Fill fill) {
    AddPacket(11, ts, [&](pbf_writer& event) {
      event.add_int32(9, type);
      event.add_uint64(11, track);
      fill(event);
    });
  }

  void EndSlices(Layer& layer, Nanos until) {
    for (; !layer.ends.empty() && layer.ends.back() <= until; layer.ends.pop_back())
      AddEvent(kEnd, layer.track, layer.ends.back(), [](pbf_writer&) {});
  }

  void EndLayers() {
    for (Layer& layer : layers_) EndSlices(layer, kNeverEnds - 1);
    layers_.clear();
  }

  void AddSlice(const SqlRow& row) {
    const Nanos begin = row.Int(3);
    const Nanos end = row.IsNull(4) ? kNeverEnds : SaturatingAdd(begin, std::max<Nanos>(row.Int(4), 0));
    const std::string owner = fmt::format("{} {} {}", row.Int(0), row.Int(1), row.Text(2));
    if (std::exchange(layers_owner_, owner) != owner) EndLayers();
    auto layer = std::ranges::find_if(layers_, [&](Layer& candidate) {
      EndSlices(candidate, begin);
      return candidate.ends.empty() || end <= candidate.ends.back();
    });
    if (layer == layers_.end()) {
      const uint64_t parent = OwnerOf(row.Int(0), row.Int(1));
      const bool is_thread = layers_.empty() && row.Int(1) != 0 && parent != 0;
      const std::string name = row.IsNull(2) ? fmt::format("Thread {}", row.Int(1)) : std::string(row.Text(2));
      layer = layers_.insert(layer, {is_thread ? parent : AddNamedTrack(parent, name)});
    }
    AddEvent(kBegin, layer->track, begin, [&](pbf_writer& event) { event.add_string(23, ValidUtf8(row.Text(5))); });
    layer->ends.push_back(end);
  }

  void AddSample(const SqlRow& row) {
    uint64_t& track = counters_[{row.Int(0), std::string(row.Text(1))}];
    if (track == 0) track = AddNamedTrack(OwnerOf(row.Int(0), 0), row.Text(1), row.Text(2));
    AddEvent(kCounter, track, row.Int(3), [&](pbf_writer& event) {
      const auto* real = std::get_if<double>(&row.values[4]);
      real != nullptr ? event.add_double(44, *real) : event.add_int64(30, row.Int(4));
    });
  }

  void AddSwitch(const SqlRow& row) {
    const Running next{ValidUtf8(row.Text(3)), row.Int(2), row.Int(4), TaskStateOf(row.Text(5))};
    const Running previous = std::exchange(running_[row.Int(1)], next);
    AddPacket(1, {}, [&](pbf_writer& bundle) {
      bundle.add_int64(1, row.Int(1));
      pbf_writer event(bundle, 2);
      event.add_int64(1, row.Int(0));
      event.add_int64(2, previous.tid);
      pbf_writer change(event, 4);
      change.add_string(1, previous.name);
      change.add_int64(2, previous.tid);
      change.add_int64(3, previous.priority);
      change.add_int64(4, previous.end_state);
      change.add_string(5, next.name);
      change.add_int64(6, next.tid);
      change.add_int64(7, next.priority);
    });
  }

  void AddLogLine(const SqlRow& row) {
    AddPacket(39, {}, [&](pbf_writer& log) {
      pbf_writer line(log, 1);
      line.add_int64(2, row.Int(1));
      line.add_int64(3, row.Int(2));
      line.add_int64(5, SaturatingAdd(row.Int(0), unix_offset_));
      line.add_string(6, ValidUtf8(row.Text(4)));
      const size_t level = std::string_view("??VDIWEF").find(row.Text(3));
      line.add_uint64(7, level == std::string_view::npos ? 0 : level);
      line.add_string(8, ValidUtf8(row.Text(5)));
    });
  }

  const SessionQuery& query_;
  const Nanos unix_offset_;
  const ByteSink& sink_;
  std::string out_;
  uint64_t last_track_ = 0;
  // By pid and tid; a process has tid 0.
  std::map<std::pair<int64_t, int64_t>, uint64_t> owners_;
  std::map<std::pair<int64_t, std::string>, uint64_t> counters_;
  std::string layers_owner_;
  std::vector<Layer> layers_;
  std::map<int64_t, Running> running_;
};

}  // namespace

absl::Status ExportPerfetto(const SessionQuery& query, Nanos unix_offset_ns, const ByteSink& sink) {
  return PerfettoWriter(query, unix_offset_ns, sink).Write();
}

}  // namespace fleetprof
