#include "parse/trackers/clock_tracker.h"

namespace fleetprof {
namespace {

const Table& SnapshotTable() {
  static const Table table(
      "clock_snapshot", "One instant on each of the device's clocks, for each capture. Times were converted with it.",
      {Column::Id(),
       Column::Int("clock_id", "1 boot, 2 real, 3 real coarse, 4 monotonic, 5 its coarse, 6 its raw.")
           .Joined(OnJoin::kKey),
       Column::Int("ts", "That clock's reading, ns.").Joined(OnJoin::kKey),
       Column::Symbol("clock_name", "The clock's name.")});
  return table;
}

const Table& RangeTable() {
  static const Table table("trace_range",
                           "One row: the span of the session. Memory samples count only if nothing else does.",
                           {Column::Int("start_ts", "Earliest boot time, ns.").Joined(OnJoin::kLeast),
                            Column::Int("end_ts", "Latest boot time, ns.").Joined(OnJoin::kGreatest)});
  return table;
}

// SmartPerf's spelling.
constexpr std::array<std::string_view, kClockCount> kClockNames = {
    "", "boottime", "realtime", "realtime_corse", "monotonic", "monotonic-coarse", "monotonic-raw"};

Nanos BootOf(const ClockTracker::Snapshot& snapshot) { return snapshot[static_cast<size_t>(Clock::kBoot)]; }
Nanos WallOf(const ClockTracker::Snapshot& snapshot) { return snapshot[static_cast<size_t>(Clock::kReal)]; }

}  // namespace

Clock ClockOfPayload(int64_t number) {
  return number > 0 && number < static_cast<int64_t>(kClockCount) ? static_cast<Clock>(number) : Clock::kUnknown;
}

Clock ClockOf(const Envelope& envelope) {
  switch (envelope.posix_clock) {
    case 0:
    case 8: return Clock::kReal;
    case 1: return Clock::kMonotonic;
    case 4: return Clock::kMonotonicRaw;
    case 5: return Clock::kRealCoarse;
    case 6: return Clock::kMonotonicCoarse;
    case 7:
    case 9: return Clock::kBoot;
    default: return Clock::kUnknown;
  }
}

ClockTracker::ClockTracker(PartWriter& part, Stats& stats) : part_(part), stats_(stats) {
  part.table(RangeTable()).Append(kNull, kNull);
  AddSnapshot(SnapshotOf(part.info().session().clocks()));
}

ClockTracker::Snapshot ClockTracker::SnapshotOf(const pb::ClockSnapshot& clocks) {
  const auto nanos = [](uint64_t reading) { return static_cast<Nanos>(reading); };
  return {0,
          nanos(clocks.boottime()),
          nanos(clocks.realtime()),
          nanos(clocks.realtime_coarse()),
          nanos(clocks.monotonic()),
          nanos(clocks.monotonic_coarse()),
          nanos(clocks.monotonic_raw())};
}

void ClockTracker::Declare(Schema& schema) {
  schema.tables.insert(schema.tables.end(), {&SnapshotTable(), &RangeTable()});
}

bool ClockTracker::Adopt(const Snapshot& snapshot, Nanos shift) {
  if (BootOf(snapshot) == 0 || !std::ranges::all_of(snapshot, [&](Nanos time) { return Admits(time); })) return false;
  has_snapshot_ = true;
  for (size_t clock = 1; clock < kClockCount; ++clock) {
    if (snapshot[clock] == 0) continue;
    offsets_[clock] = WrappingAdd(BootOf(snapshot) - snapshot[clock], shift);
    part_.table(SnapshotTable()).Append(clock, snapshot[clock], part_.Intern(kClockNames[clock]));
  }
  return true;
}

void ClockTracker::AddSnapshot(const Snapshot& snapshot) {
  if (!has_snapshot_ && Adopt(snapshot, 0) && WallOf(snapshot) != 0) NoteWallTime(BootOf(snapshot), WallOf(snapshot));
}

bool ClockTracker::IsOfOtherBoot(const Snapshot& snapshot) const {
  // Clocks are set by less than this, and no device boots again so soon.
  constexpr Nanos kTolerance = 2 * kSecond;
  const Nanos shift = WrappingSub(ToBoot(Clock::kReal, WallOf(snapshot)), ToBoot(Clock::kBoot, BootOf(snapshot)));
  return has_snapshot_ && offsets_[static_cast<size_t>(Clock::kReal)] != 0 && WallOf(snapshot) != 0 &&
         BootOf(snapshot) != 0 && (shift > kTolerance || shift < -kTolerance);
}

void ClockTracker::SwitchSnapshot(const Snapshot& snapshot) {
  pb::PartInfo& info = part_.info();
  if (info.anchor() == pb::PartInfo::NONE || WallOf(snapshot) == 0) return AddSnapshot(snapshot);
  if (Adopt(snapshot, WrappingSub(WrappingSub(WallOf(snapshot), BootOf(snapshot)), info.unix_offset_ns())))
    info.set_anchor(pb::PartInfo::SNAPSHOT);
}

void ClockTracker::NoteWallTime(Nanos ts, Nanos unix_ns) {
  if (part_.info().anchor() == pb::PartInfo::SNAPSHOT || !Admits(unix_ns)) return;
  part_.info().set_anchor(pb::PartInfo::SNAPSHOT);
  part_.info().set_unix_offset_ns(WrappingSub(unix_ns, ts));
}

void ClockTracker::AnchorOn(Clock clock, Nanos time) {
  any_stamp_ = true;
  pb::PartInfo& info = part_.info();
  if (info.anchor() != pb::PartInfo::NONE) return;
  const bool is_wall_time = clock == Clock::kReal || clock == Clock::kRealCoarse;
  info.set_anchor(is_wall_time ? pb::PartInfo::REALTIME : pb::PartInfo::RECEIPT);
  info.set_unix_offset_ns(is_wall_time ? 0 : WrappingSub(info.last_receipt_ns(), ToBoot(clock, time)));
}

std::optional<TimeRange> ClockTracker::range() const {
  const Extent& extent = traced_.empty() ? all_ : traced_;
  if (extent.empty()) return std::nullopt;
  return TimeRange{extent.first, extent.last};
}

void ClockTracker::Publish() {
  const std::optional<TimeRange> span = range();
  if (!span) return;
  TableWriter& table = part_.table(RangeTable());
  table.Set(0, RangeTable().SlotOf("start_ts"), span->from);
  table.Set(0, RangeTable().SlotOf("end_ts"), span->to);
  pb::PartInfo& info = part_.info();
  // No sample can be later than its receipt.
  if (info.anchor() == pb::PartInfo::RECEIPT)
    info.set_unix_offset_ns(std::min(info.unix_offset_ns(), WrappingSub(info.last_receipt_ns(), all_.last)));
  info.set_start_ns(SaturatingAdd(all_.first, info.unix_offset_ns()));
  info.set_end_ns(SaturatingAdd(all_.last, info.unix_offset_ns()));
}

}  // namespace fleetprof
