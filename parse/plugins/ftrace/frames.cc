#include "parse/plugins/ftrace/frames.h"

#include <charconv>

#include "parse/trackers/slice_tracker.h"
#include "parse/trackers/thread_fields.h"
#include "store/schema/core_tables.h"

namespace fleetprof::ftrace {
namespace {

// Constants of the format: they decide what the rows have.
constexpr size_t kMaxUnsettledFrames = 200'000;
constexpr size_t kRecentFrames = 64;

enum FrameFlag : uint8_t { kInTime, kLate, kNotDrawn, kOutOfStep };

const Table& FrameTable() {
  static const Table table(
      "_frame_slice", "The rows of frame_slice.",
      {Column::Id(), Column::Time(), Column::Int("vsync", ""), Column::Int("ipid", "").To(ProcessTable),
       Column::Int("itid", "").To(ThreadTable), Column::Int("callstack_id", "").To(CallstackTable),
       Column::Int("dur", ""), Column::Int("dst", "").To(FrameTable), Column::Int("type", ""), Column::Int("flag", ""),
       Column::Int("depth", ""), Column::Int("deadline", ""), Column::Int("late", "")});
  return table;
}

const Table& FrameMapTable() {
  static const Table table("frame_maps", "Which frame of the render service showed which of an application.",
                           {Column::Id(), Column::Int("src_row", "The application's, in frame_slice.").To(FrameTable),
                            Column::Int("dst_row", "The render service's.").To(FrameTable)});
  return table;
}

const Table& GpuSliceTable() {
  static const Table table(
      "gpu_slice", "The GPU's work on the render service's frames.",
      {Column::Id(), Column::Int("frame_row", "frame_slice.id.").To(FrameTable), Column::Int("dur", "ns.")});
  return table;
}

// Takes the text up to the end of the number that follows `key`. kNull if there is none.
Cell TakeNumberAfter(std::string_view& text, std::string_view key) {
  const size_t at = text.find(key);
  text.remove_prefix(
      at == std::string_view::npos ? text.size() : std::min(text.find_first_not_of(' ', at + key.size()), text.size()));
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  text = {end, text.end()};
  return error == std::errc() && IsPossibleTime(number) ? number : kNull;
}

Cell NumberAfter(std::string_view text, std::string_view key) { return TakeNumberAfter(text, key); }

}  // namespace

void Frames::Declare(Schema& schema) {
  schema.tables.insert(schema.tables.end(), {&FrameTable(), &FrameMapTable(), &GpuSliceTable()});
  schema.views.push_back(
      {"frame_slice",
       "Frames as they were (type 0) and as they were expected (1). flag is 1 if late, 2 if nothing was drawn, and 3 "
       "if "
       "the render service was not expected to begin when the application was to end. `frame` is easier to read.",
       "SELECT id, ts, vsync, ipid, itid, callstack_id, dur, coalesce(src, '') AS src, dst, type, "
       "iif(type, 'expect', 'actural') AS type_desc, flag, depth, 0 AS frame_no FROM _frame_slice "
       "LEFT JOIN (SELECT dst_row, group_concat(src_row) AS src FROM frame_maps GROUP BY dst_row) ON dst_row = id"});
  const auto own = [](const char* column) { return FieldOf(FrameTable(), column); };
  const Field deadline = [](ScanColumns& columns) -> FieldGetter {
    return
        [&times = columns.Open(FrameTable(), "deadline"), offset = columns.part().info().unix_offset_ns()](RowId row) {
          return times.Number(row) == kNull ? FieldValue()
                                            : static_cast<double>(SaturatingAdd(times.Number(row), offset)) / kSecond;
        };
  };
  static const FleetRows rows{
      "frame",
      FrameTable(),
      WithThreadFields(FrameTable(), "itid",
                       {{"dur", own("dur")}, {"deadline", deadline}, {"late", own("late")}, {"vsync", own("vsync")}}),
      own("late"),
      {.kind = "frame",
       .owner = {"pid", "tid"},
       .keys = {"itid", "late"},
       .dur = "dur",
       .may_overlap = true,
       .name = FieldIf(FieldExcept(own("late"), {0}), FixedField("Late frame"), FixedField("Frame")),
       .shown = own("late")}};
  schema.fleet_rows.push_back(&rows);
}

void Frames::Set(RowId row, const char* column, Cell value) {
  if (row != kNull) session_.part.table(FrameTable()).Set(row, FrameTable().SlotOf(column), value);
}

bool Frames::IsMain(Itid itid) const {
  const Ipid ipid = session_.processes.process_of(itid);
  return ipid == kNull || session_.processes.MainThread(ipid) == itid;
}

Frames::Frame* Frames::Newest(Itid itid, const std::function<bool(const Frame&)>& fits) {
  const auto recent = recent_.find(itid);
  if (recent == recent_.end()) return nullptr;
  const auto found = std::find_if(recent->second.rbegin(), recent->second.rend(),
                                  [&](const Frame* frame) { return !fits || fits(*frame); });
  return found == recent->second.rend() ? nullptr : *found;
}

void Frames::BeginNamed(Nanos ts, Itid itid, std::string_view name, RowId slice) {
  const std::string_view word = name.substr(0, name.find_first_of(" |"));
  if (word == "H:ReceiveVsync") return BeginVsync(ts, itid, name, slice);
  if (word == "H:MarshRSTransactionData") return Send(itid, name);
  if (word == "H:RSMainThread::ProcessCommandUni") return Receive(itid, name);
  if (word.starts_with("H:UIVsyncTask") && !IsMain(itid)) return NumberOnUiThread(itid, name);
  if (word == "H:OnVsyncEvent" && !IsMain(itid)) return void(Add(ts, itid, slice, kNull));
  Frame* frame = word == "H:OnVsyncEvent" || word.starts_with("H:RSMainThread::DoComposition") ? Newest(itid) : nullptr;
  if (frame == nullptr || frame->has_left_cpu) return;
  word == "H:OnVsyncEvent" ? void(frame->slices[1] = slice) : void(frame->is_composed = true);
}

Frames::Frame& Frames::Add(Nanos ts, Itid itid, RowId slice, Cell vsync) {
  if (frames_.size() == kMaxUnsettledFrames) Settle();
  const Ipid ipid = session_.processes.process_of(itid);
  const RowId row =
      session_.part.table(FrameTable()).Append(ts, vsync, ipid, itid, slice, kNull, kNull, 0, kNull, 0, kNull, kNull);
  std::deque<Frame*>& recent = recent_[itid];
  if (recent.size() == kRecentFrames) recent.pop_front();
  return *recent.emplace_back(
      &frames_.emplace_back(Frame{.ipid = ipid, .row = row, .slices = {slice, kNull}, .ts = ts, .vsync = vsync}));
}

void Frames::BeginVsync(Nanos ts, Itid itid, std::string_view text, RowId slice) {
  const Cell now = NumberAfter(text, "now:");
  const Cell end = NumberAfter(text, "expectedEnd:");
  const Cell vsync = NumberAfter(text, "vsyncId:");
  if (now == 0 || end == 0 || vsync == 0) return;
  Frame& frame = Add(ts, itid, slice, vsync);
  frame.stamp = now;
  if (now == kNull || end == kNull) return;
  frame.expected_ts = session_.clocks.ToBoot(Clock::kMonotonic, now);
  frame.deadline = session_.clocks.ToBoot(Clock::kMonotonic, end);
  frame.expected_row =
      session_.part.table(FrameTable())
          .Append(frame.expected_ts, vsync, frame.ipid, itid, slice, end - now, kNull, 1, kNull, 0, kNull, kNull);
}

// An application may draw on a thread of its own. Its deadline is then that of the main thread's frame.
void Frames::NumberOnUiThread(Itid itid, std::string_view text) {
  Frame* frame = Newest(itid);
  const Cell vsync = NumberAfter(text, "[vsyncID:");
  if (frame == nullptr || frame->ipid == kNull || vsync == kNull) return;
  frame->stamp = NumberAfter(text, "[timestamp:");
  const Frame* main =
      Newest(session_.processes.MainThread(frame->ipid), [&](const Frame& each) { return each.vsync == vsync; });
  frame->deadline = main == nullptr ? kNull : main->deadline;
  Set(frame->row, "vsync", frame->vsync = vsync);
}

void Frames::Send(Itid itid, std::string_view text) {
  const Cell pid = TakeNumberAfter(text, "transactionFlag:[");
  const Cell number = TakeNumberAfter(text, ",");
  const Cell tid = TakeNumberAfter(text, "tid:");
  const Cell stamp = TakeNumberAfter(text, "timestamp:");
  // Newer systems send from another thread, and say whose frame it is.
  Frame* frame = stamp == kNull ? Newest(itid)
                                : Newest(session_.processes.Thread(static_cast<int32_t>(tid)),
                                         [&](const Frame& each) { return each.stamp == stamp; });
  if (frame == nullptr || number == kNull || (stamp == kNull && frame->has_left_cpu)) return;
  frame->is_sent = true;
  if (sent_.size() < kMaxUnsettledFrames) sent_[{pid, number}] = frame;
  Judge(*frame);
}

void Frames::Receive(Itid itid, std::string_view text) {
  Frame* frame = Newest(itid);
  while (frame != nullptr && !frame->has_left_cpu && !text.empty()) {
    const Cell pid = TakeNumberAfter(text, "[");
    const auto sent = sent_.extract({pid, text.starts_with(',') ? TakeNumberAfter(text, ",") : kNull});
    if (!sent) continue;
    const Frame& source = *sent.mapped();
    for (const auto& [from, to] :
         {std::pair(source.row, frame->row), std::pair(source.expected_row, frame->expected_row)}) {
      if (from == kNull || to == kNull) continue;
      session_.part.table(FrameMapTable()).Append(from, to);
      Set(from, "dst", to);
    }
    const Nanos gap = WrappingSub(frame->expected_ts, source.deadline);
    frame->is_out_of_step |=
        source.expected_row != kNull && frame->expected_row != kNull && (gap >= kMillisecond || gap <= -kMillisecond);
  }
}

void Frames::End(Nanos ts, Itid itid, RowId slice) {
  Frame* frame = Newest(itid);
  if (frame == nullptr || frame->has_left_cpu || std::ranges::count(frame->slices, slice) == 0) return;
  frame->has_left_cpu = true;
  if (frame->gpu_since == kNull) frame->end = ts;
  Judge(*frame);
}

void Frames::BeginGpuWork(Nanos ts, Ipid ipid, int64_t cookie) {
  Frame* frame = Newest(session_.processes.MainThread(ipid));
  if (frame == nullptr || frame->has_left_cpu || frame->gpu_since != kNull) return;
  frame->gpu_since = ts;
  on_gpu_[{ipid, cookie}] = frame;
}

void Frames::EndGpuWork(Nanos ts, Ipid ipid, int64_t cookie) {
  const auto work = on_gpu_.extract({ipid, cookie});
  if (!work) return;
  Frame& frame = *work.mapped();
  session_.part.table(GpuSliceTable()).Append(frame.row, WrappingSub(ts, std::exchange(frame.gpu_since, kNull)));
  if (frame.has_left_cpu) frame.end = ts;
  Judge(frame);
}

void Frames::Judge(const Frame& frame) {
  if (frame.end == kNull) return;
  const bool is_late = frame.deadline != kNull && frame.end > frame.deadline;
  Set(frame.row, "dur", WrappingSub(frame.end, frame.ts));
  Set(frame.row, "flag", frame.is_out_of_step ? kOutOfStep : (is_late ? kLate : kInTime));
  Set(frame.row, "deadline", frame.deadline);
  if (frame.is_sent || frame.is_composed) Set(frame.row, "late", is_late ? 1 : 0);
}

// Frames of one process and type that overlap lie at different depths.
void Frames::Settle() {
  constexpr size_t kMaxDepth = 254;
  std::map<std::pair<Ipid, bool>, std::vector<Nanos>> ends_by_depth;
  const auto place = [&](const Frame& frame, bool is_expected, Nanos ts, Nanos end) {
    std::vector<Nanos>& ends = ends_by_depth[{frame.ipid, is_expected}];
    const size_t depth =
        std::min<size_t>(std::ranges::find_if(ends, [&](Nanos each) { return each < ts; }) - ends.begin(), kMaxDepth);
    ends.resize(std::max(ends.size(), depth + 1));
    ends[depth] = end;
    if (depth != 0) Set(is_expected ? frame.expected_row : frame.row, "depth", depth);
  };
  for (const Frame& frame : frames_) {
    if (!frame.is_composed && (!frame.is_sent || frame.end == kNull)) {
      for (const RowId row : {frame.row, frame.expected_row}) Set(row, "flag", kNotDrawn);
      continue;
    }
    place(frame, false, frame.ts, frame.end == kNull ? frame.ts : frame.end);
    if (frame.expected_row != kNull) place(frame, true, frame.expected_ts, frame.deadline);
  }
  frames_.clear();
  recent_.clear();
  sent_.clear();
  on_gpu_.clear();
}

}  // namespace fleetprof::ftrace
