#include "parse/plugins/nativehook/allocations.h"

#include "parse/plugins/nativehook/tables.h"

namespace fleetprof::nativehook {
namespace {

// A constant of the format: later allocations get their rows, but are not matched.
constexpr size_t kMaxLiveAllocations = 3'000'000;
constexpr uint64_t kPageBytes = 4096;

struct FamilyNames {
  std::string_view kind;
  std::string_view allocation;
  std::string_view release;
};
constexpr std::array<FamilyNames, 5> kFamilyNames = {{
    {"heap", "AllocEvent", "FreeEvent"},
    {"mmap", "MmapEvent", "MunmapEvent"},
    {"gpu_vk", "GPU_VK_Alloc_Event", "GPU_VK_Free_Event"},
    {"gpu_gles", "GPU_GLES_Alloc_Event", "GPU_GLES_Free_Event"},
    {"gpu_cl", "GPU_CL_Alloc_Event", "GPU_CL_Free_Event"},
}};

uint64_t EndOf(uint64_t address, uint64_t size) { return address + std::min(size, UINT64_MAX - address); }

}  // namespace

void LiveBytes::Add(Nanos ts, Ipid ipid, std::string_view kind, int64_t bytes) {
  auto& [track, total] = totals_[{ipid, kind}];
  if (!track) {
    track = part_.DefineTrack(
        group_, {.name = "native.live", .unit = tracks::kBytes, .ipid = ipid, .labels = {{"kind", kind}}});
  }
  total = WrappingAdd(total, bytes);
  group_.BeginFrame(ts);
  group_.Add(*track, total);
}

Allocations::Allocations(Session& session, Stacks& stacks, LiveBytes& live)
    : session_(session), stacks_(stacks), live_(live), table_(session.part.table(HookTable())) {}

void Allocations::Allocate(Nanos ts, const Event& event) {
  const bool is_mapping = event.family == Family::kMmap;
  const std::optional<Released> overwritten = is_mapping ? TakeRange(event, ts) : TakeBlock(event, kNull);
  // Mapping over a mapping is a way to release it; allocating over an allocation is not.
  if (overwritten && !is_mapping) session_.stats.Lose(losses::kUnseenReleases);
  const Cell tag = event.tag.empty() ? kNull : session_.part.Intern(event.tag).id;
  const RowId row =
      AppendRow(ts, event, event.size, WrappingSub(event.size, overwritten.value_or(Released{}).bytes), tag);
  if (blocks_.size() + ranges_.size() >= kMaxLiveAllocations) return session_.stats.Lose(losses::kUnseenReleases);
  const Allocation allocation{row, ts, event.size, tag};
  if (is_mapping) {
    ranges_[{event.pid, event.address}] = {EndOf(event.address, event.size), std::make_shared<Allocation>(allocation)};
    last_mapping_pid_ = event.pid;
  } else {
    blocks_[{event.pid, event.family, event.address}] = allocation;
  }
}

bool Allocations::Release(Nanos ts, const Event& event) {
  const std::optional<Released> released = event.family == Family::kMmap ? TakeRange(event, ts) : TakeBlock(event, ts);
  if (released) AppendRow(ts, event, released->bytes, WrappingSub(0, released->bytes), released->tag);
  return released.has_value();
}

void Allocations::Tag(const Event& event) {
  // Older devices leave the pid out.
  const auto range = ranges_.find({event.pid != 0 ? event.pid : last_mapping_pid_, event.address});
  if (range == ranges_.end()) return;
  Allocation& allocation = *range->second.allocation;
  if (allocation.tag != kNull || allocation.bytes != event.size) return;
  allocation.tag = session_.part.Intern(event.tag).id;
  table_.Set(allocation.row, HookTable().SlotOf("sub_type_id"), allocation.tag);
}

std::optional<Allocations::Released> Allocations::TakeBlock(const Event& event, Cell end_ts) {
  const auto node = blocks_.extract({event.pid, event.family, event.address});
  if (!node) return std::nullopt;
  End(node.mapped(), end_ts);
  return Released{node.mapped().bytes, node.mapped().tag};
}

std::optional<Allocations::Released> Allocations::TakeRange(const Event& event, Cell end_ts) {
  const uint64_t start = event.address;
  // The kernel works in whole pages.
  const uint64_t end = EndOf(start, EndOf(std::max<uint64_t>(event.size, 1), kPageBytes - 1) / kPageBytes * kPageBytes);
  auto it = ranges_.lower_bound({event.pid, start});
  if (it != ranges_.begin() && std::prev(it)->first.first == event.pid && std::prev(it)->second.end > start) --it;
  std::optional<Released> released;
  while (it != ranges_.end() && it->first.first == event.pid && it->first.second < end) {
    const uint64_t range_start = it->first.second;
    const Range range = it->second;
    it = ranges_.erase(it);
    if (range_start < start) ranges_[{event.pid, range_start}] = {start, range.allocation};
    if (range.end > end) ranges_[{event.pid, end}] = range;
    const auto bytes = static_cast<int64_t>(std::min(range.end, end) - std::max(range_start, start));
    released = {WrappingAdd(released.value_or(Released{}).bytes, bytes),
                released ? released->tag : range.allocation->tag};
    range.allocation->bytes = WrappingSub(range.allocation->bytes, bytes);
    if (range.allocation->bytes == 0) End(*range.allocation, end_ts);
  }
  return released;
}

void Allocations::End(const Allocation& allocation, Cell end_ts) {
  static const size_t end_slot = HookTable().SlotOf("end_ts");
  static const size_t dur_slot = HookTable().SlotOf("dur");
  if (end_ts == kNull) return;
  table_.Set(allocation.row, end_slot, end_ts);
  table_.Set(allocation.row, dur_slot, WrappingSub(end_ts, allocation.ts));
}

RowId Allocations::AppendRow(Nanos ts, const Event& event, int64_t size, int64_t change, Cell tag) {
  static const size_t size_dur_slot = HookTable().SlotOf("current_size_dur");
  ProcessTracker& processes = session_.processes;
  const Itid itid = processes.Thread(event.tid, event.pid);
  const Ipid ipid = processes.Process(event.pid);
  if (processes.name_of(itid).empty()) processes.NameThread(itid, stacks_.ThreadName(event));
  const Callchain chain = stacks_.Of(event);
  const FamilyNames& names = kFamilyNames[static_cast<size_t>(event.family)];
  Total& total = totals_[static_cast<size_t>(event.family)];
  total.bytes = WrappingAdd(total.bytes, change);
  const Symbol type = session_.part.Intern(event.kind == Event::Kind::kAllocation ? names.allocation : names.release);
  const RowId row = table_.Append(chain.id, ipid, itid, type, tag, ts, kNull, kNull, event.address, size, total.bytes,
                                  0, chain.last_library, chain.last_symbol);
  live_.Add(ts, ipid, names.kind, change);
  if (size == 0) return row;
  if (total.last_row != kNull) table_.Set(total.last_row, size_dur_slot, WrappingSub(ts, total.last_ts));
  total.last_row = row;
  total.last_ts = ts;
  return row;
}

}  // namespace fleetprof::nativehook
