#include "parse/trackers/slice_tracker.h"

#include <algorithm>

#include "parse/trackers/args_tracker.h"

#include "parse/trackers/thread_fields.h"

namespace fleetprof {
namespace {

// Constants of the format: they decide which rows exist.
constexpr size_t kMaxDepth = 512;
constexpr size_t kMaxAsyncBytes = size_t{32} << 20;
constexpr size_t kAsyncEntryBytes = 128;

const Table& SliceDetailTable() {
  static const Table table("__slice_detail", "The columns of callstack that most rows lack.",
                           {Column::Symbol("chain", ""), Column::Symbol("span", ""), Column::Symbol("parent_span", ""),
                            Column::Symbol("flag", ""), Column::Symbol("level", ""), Column::Symbol("tag", ""),
                            Column::Symbol("category", ""), Column::Symbol("arguments", ""),
                            Column::Int("emitter", "").To(ThreadTable), Column::Symbol("track", "")});
  return table;
}

const Table& FlowTable() {
  static const Table table("flow", "Arrows from one slice to another: a binder transaction, or the launch of a kernel.",
                           {Column::Id(), Column::Int("slice_out", "Where it starts, in callstack.").To(CallstackTable),
                            Column::Int("slice_in", "Where it ends.").To(CallstackTable)});
  return table;
}

}  // namespace

const Table& CallstackTable() {
  const auto detail = [](const char* name, const char* column, const char* doc) {
    return Column::Lookup(name, "detail_row", SliceDetailTable(), column, doc);
  };
  static const Table table(
      "callstack", "Slices: markers, binder transactions, work items, and those of other tools' traces.",
      {
          Column::Id(),
          Column::Time(),
          Column::Int("dur", "ns; NULL if it never ended."),
          Column::Int("callid", "The thread's itid; for an async slice, the main thread's.").To(ThreadTable),
          Column::Symbol("cat", "'binder', 'workqueue', or its own category."),
          Column::Symbol("name", "Its name."),
          Column::Int("depth", "Slices open around it on its thread."),
          Column::Int("cookie", "Of an async slice."),
          Column::Int("parent_id", "The slice around it.").To(CallstackTable),
          Column::Int("argsetid", "args.argset.").To(ArgsTable, "argset"),
          detail("chainId", "chain", "Of a distributed trace."),
          detail("spanId", "span", "Of a distributed trace."),
          detail("parentSpanId", "parent_span", "Of a distributed trace."),
          detail("flag", "flag", "C for its client, S for its server."),
          detail("trace_level", "level", "The marker's level letter."),
          detail("trace_tag", "tag", "The marker's tag numbers."),
          detail("custom_category", "category", "The marker's category."),
          detail("custom_args", "arguments", "The marker's arguments."),
          detail("child_callid", "emitter", "The itid that began an async slice."),
          Column::Internal(Column::Int("detail_row", "").To(SliceDetailTable)),
          Column::Internal(detail("track", "track", "")),
      });
  return table;
}

SliceTracker::SliceTracker(PartWriter& part, ProcessTracker& processes, Stats& stats)
    : part_(part),
      processes_(processes),
      stats_(stats),
      table_(part.table(CallstackTable())),
      dur_slot_(CallstackTable().SlotOf("dur")) {}

void SliceTracker::Declare(Schema& schema) {
  schema.tables.insert(schema.tables.end(), {&CallstackTable(), &SliceDetailTable(), &FlowTable()});
  const auto own = [](const char* column) { return FieldOf(CallstackTable(), column); };
  static const FleetRows markers{
      "slice",
      CallstackTable(),
      WithThreadFields(CallstackTable(), "callid",
                       {{"dur", own("dur")},
                        {"name", own("name")},
                        {"depth", own("depth")},
                        {"track", FieldIf(own("cookie"), FieldIf(own("track"), own("track"), own("name")))}}),
      nullptr,
      {.kind = "slice",
       .owner = {"pid", "tid", "track"},
       .keys = {"callid", "depth"},
       .irregular = "cookie",
       .dur = "dur",
       .name = own("name")}};
  schema.fleet_rows.push_back(&markers);
}

SliceTracker::Stack& SliceTracker::StackOf(Itid itid) {
  if (itid >= std::ssize(stacks_)) stacks_.resize(itid + 1);
  return stacks_[itid];
}

RowId SliceTracker::AppendRow(Itid itid, Nanos ts, Cell dur, Symbol category, Symbol name, Cell argset) {
  const std::vector<OpenSlice>& open = StackOf(itid).open;
  if (open.size() < kMaxDepth) {
    return table_.Append(ts, dur, itid, category, name, open.size(), kNull, open.empty() ? kNull : open.back().row,
                         argset, kNull);
  }
  stats_.Lose(losses::kSlicesOverLimit);
  return kNull;
}

RowId SliceTracker::Begin(Itid itid, Nanos ts, Kind kind, Symbol category, Symbol name, Cell argset) {
  // A call fails without a reply, and a thread neither waits for two calls nor serves two at one depth.
  if (kind == Kind::kMarker || kind == Kind::kBinderCall) AbandonInnermost(itid, Kind::kBinderCall);
  if (kind == Kind::kBinderReply) AbandonInnermost(itid, kind);
  const RowId row = AppendRow(itid, ts, kNull, category, name, argset);
  if (row == kNull) {
    stacks_[itid].overflow += kind == Kind::kMarker ? 1 : 0;
  } else {
    stacks_[itid].open.emplace_back() = {row, ts, kind, argset};
    ++open_count_;
  }
  return row;
}

RowId SliceTracker::Instant(Itid itid, Nanos ts, Symbol category, Symbol name, Cell argset) {
  return AppendRow(itid, ts, 0, category, name, argset);
}

SliceTracker::OpenSlice* SliceTracker::Innermost(Itid itid, Kind kind) {
  std::vector<OpenSlice>& open = StackOf(itid).open;
  const auto found = std::ranges::find(open.rbegin(), open.rend(), kind, &OpenSlice::kind);
  return found == open.rend() ? nullptr : &*found;
}

void SliceTracker::AbandonInnermost(Itid itid, Kind kind) {
  std::vector<OpenSlice>& open = StackOf(itid).open;
  if (open.empty() || open.back().kind != kind) return;
  open.pop_back();
  --open_count_;
}

bool SliceTracker::End(Itid itid, Nanos ts, Kind kind) {
  // A thread that waits for a reply writes no marker, so its call has failed.
  if (kind == Kind::kMarker) AbandonInnermost(itid, Kind::kBinderCall);
  Stack& stack = StackOf(itid);
  if (kind == Kind::kMarker && stack.overflow != 0) {
    --stack.overflow;
    return true;
  }
  const OpenSlice* slice = Innermost(itid, kind);
  if (slice == nullptr) return false;
  table_.Set(slice->row, dur_slot_, WrappingSub(ts, slice->ts));
  stack.open.erase(stack.open.begin() + (slice - stack.open.data()));
  --open_count_;
  processes_.NoteClosedSlice(itid);
  return true;
}

const std::string& SliceTracker::Encode(const AsyncKey& key) {
  const std::array numbers = {key.ipid, key.cookie};
  return key_.assign(reinterpret_cast<const char*>(numbers.data()), sizeof(numbers)).append(key.name);
}

RowId SliceTracker::BeginAsync(const AsyncKey& key, Nanos ts, Itid emitter, Symbol category, Symbol name, bool nests,
                               const SliceDetail& detail) {
  if (!nests && async_.contains(Encode(key))) return kNull;
  const RowId row =
      table_.Append(ts, kNull, processes_.MainThread(key.ipid), category, name, 0, key.cookie, kNull, kNull, kNull);
  SetDetail(row, detail, emitter);
  if (async_bytes_ > kMaxAsyncBytes) {
    // Programs that never end their async slices must not keep later ones from being matched.
    for (const auto& [unused, forgotten] : async_) stats_.Lose(losses::kSlicesOverLimit, forgotten.size());
    async_ = decltype(async_)();
    async_bytes_ = 0;
  }
  async_[Encode(key)].push_back({row, ts});
  async_bytes_ += kAsyncEntryBytes + key.name.size();
  return row;
}

bool SliceTracker::EndAsync(const AsyncKey& key, Nanos ts) {
  const auto found = async_.find(Encode(key));
  if (found == async_.end()) return false;
  table_.Set(found->second.back().row, dur_slot_, WrappingSub(ts, found->second.back().ts));
  found->second.pop_back();
  if (found->second.empty()) async_.erase(found);
  async_bytes_ -= kAsyncEntryBytes + key.name.size();
  return true;
}

void SliceTracker::SetDetail(RowId row, const SliceDetail& detail, Itid emitter) {
  static const size_t detail_slot = CallstackTable().SlotOf("detail_row");
  table_.Set(row, detail_slot, AddDetail(detail, emitter));
}

RowId SliceTracker::AddDetail(const SliceDetail& detail, Itid emitter) {
  const auto text = [&](std::string_view value) { return value.empty() ? Symbol{} : part_.Intern(value); };
  const std::array texts = {text(detail.chain_id), text(detail.span_id),  text(detail.parent_span_id),
                            text(detail.flag),     text(detail.level),    text(detail.tag),
                            text(detail.category), text(detail.arguments)};
  const Symbol track = text(detail.track);
  return std::apply([&](auto... symbols) { return part_.table(SliceDetailTable()).Append(symbols..., emitter, track); },
                    texts);
}

void SliceTracker::AddFlow(RowId from, RowId to) {
  if (from != kNull && to != kNull && from != to) part_.table(FlowTable()).Append(from, to);
}

}  // namespace fleetprof
