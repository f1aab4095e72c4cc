#include "query/series/pieces.h"

#include "proto/track_names.h"

namespace fleetprof {
namespace {

constexpr size_t kPartsInAStretch = 64;

TimeRange SpanOf(const pb::Summary& summary) { return {summary.start_ns(), summary.end_ns()}; }

// Summaries have sums of all tracks of their kind, and not of those that a question picks.
bool MayUseSummaries(const SeriesQuery& query) {
  const auto keeps_sums_whole = [&](const pb::Matcher& matcher) {
    return query.grouping == Grouping::kTrack ||
           (query.grouping == Grouping::kOverGpus && matcher.key() != tracks::kGpuLabel) ||
           (query.grouping == Grouping::kProgram && matcher.key() == tracks::kProgramLabel);
  };
  return query.step != 0 && query.left_out.empty() && (query.labels.empty() || !query.with_peaks) &&
         std::ranges::all_of(query.labels, keeps_sums_whole);
}

// The steps of that length that the range does not cut, as far as the summary has samples in them.
TimeRange WholeSteps(TimeRange range, const pb::Summary& summary, Nanos step, const SeriesQuery& query) {
  if (!MayUseSummaries(query) || (query.step != kWholeRange && query.step % step != 0)) return kNoTime;
  const TimeRange span = SpanOf(summary);
  if (!range.Overlaps(span.from, span.to)) return kNoTime;
  return {range.from <= span.from ? FloorTo(span.from, step) : FloorTo(range.from + step - 1, step),
          range.to >= span.to ? FloorTo(span.to, step) + step - 1 : FloorTo(range.to + 1, step) - 1};
}

// Calls `visit` with each side of the range that lies outside `inner`.
template <typename Visit>
void ForEachEdge(TimeRange range, TimeRange inner, Visit visit) {
  if (inner.empty()) return visit(range);
  if (range.from < inner.from) visit(TimeRange{range.from, inner.from - 1});
  if (range.to > inner.to) visit(TimeRange{inner.to + 1, range.to});
}

void AddHour(const PlannedDay& day, const pb::Summary& hour, TimeRange range, const SeriesQuery& query,
             std::vector<Piece>& pieces) {
  const TimeRange inner = WholeSteps(range, hour, kFineStep, query);
  if (!inner.empty()) pieces.push_back({Piece::Kind::kStepsOfHour, inner, nullptr, &day, &hour});
  ForEachEdge(range, inner, [&](TimeRange edge) {
    if (edge.Overlaps(hour.start_ns(), hour.end_ns()))
      pieces.push_back({Piece::Kind::kPartsOfHour, edge, nullptr, &day, &hour});
  });
}

void AddDay(const PlannedDay& day, TimeRange range, const SeriesQuery& query, std::vector<Piece>& pieces) {
  const pb::DaySummary& summary = day.summary;
  // For one hour, its own summary is less to read.
  const bool uses_day = summary.has_day() && std::ranges::count_if(summary.hours(), &pb::Summary::is_in_day) > 2;
  const TimeRange inner = uses_day ? WholeSteps(range, summary.day(), kCoarseStep, query) : kNoTime;
  if (!inner.empty()) pieces.push_back({Piece::Kind::kStepsOfDay, inner, nullptr, &day, &summary.day()});
  for (const pb::Summary& hour : summary.hours()) {
    ForEachEdge(range, hour.is_in_day() ? inner : kNoTime,
                [&](TimeRange edge) { AddHour(day, hour, edge, query, pieces); });
  }
}

std::vector<Piece> PiecesIn(const PlannedDevice& device, TimeRange range, const SeriesQuery& query) {
  std::vector<Piece> pieces;
  for (const PlannedDay* day : device.days) AddDay(*day, range, query, pieces);
  for (const PlannedPart* part : device.parts) {
    // An open one has gone on since it was listed.
    const bool is_open = part->info.state() == pb::PartInfo::OPEN;
    if (is_open || range.Overlaps(part->info.start_ns(), part->info.end_ns()))
      pieces.push_back({Piece::Kind::kPart, range, part});
  }
  return pieces;
}

}  // namespace

Wanted Piece::ToWanted(const SeriesQuery& query) const {
  Wanted wanted{.part = part, .day = day};
  wanted.want.set_kind(has_steps() ? pb::Want::PAGES : pb::Want::TRACKS);
  if (summary != nullptr) wanted.want.set_generation(summary->generation());
  pb::TrackFilter& filter = *wanted.want.mutable_filter();
  filter.mutable_names()->Add(query.names.begin(), query.names.end());
  if (has_steps()) return wanted;
  *filter.mutable_labels() = query.labels;
  filter.set_from_ns(range.from);
  filter.set_to_ns(range.to);
  filter.set_without_applications(query.without_applications);
  filter.set_with_all_groups(query.with_snapshot_times);
  filter.set_after(query.after);
  filter.set_limit(query.limit);
  return wanted;
}

void Piece::Refine(std::vector<Piece>& pieces) const {
  if (kind == Kind::kStepsOfHour) return pieces.push_back({Kind::kPartsOfHour, range, nullptr, day, summary});
  for (const pb::Summary& hour : day->summary.hours()) {
    if (hour.is_in_day() && range.Overlaps(hour.start_ns(), hour.end_ns()))
      pieces.push_back({Kind::kStepsOfHour, range, nullptr, day, &hour});
  }
}

std::vector<std::vector<Piece>> CutIntoPieces(const PlannedDevice& device, const SeriesQuery& query) {
  std::vector<Piece> all = PiecesIn(device, query.range, query);
  std::vector<Nanos> starts;
  for (const Piece& piece : all) {
    if (piece.kind == Piece::Kind::kPart) starts.push_back(piece.part->info.start_ns());
    if (piece.kind == Piece::Kind::kPartsOfHour)
      starts.insert(starts.end(), piece.summary->parts(), piece.summary->start_ns());
  }
  if (starts.size() <= kPartsInAStretch) return {std::move(all)};
  std::ranges::sort(starts);
  std::vector<std::vector<Piece>> stretches;
  Nanos from = query.range.from;
  for (size_t i = kPartsInAStretch; i < starts.size(); i += kPartsInAStretch) {
    if (starts[i] > from && starts[i] <= query.range.to)
      stretches.push_back(PiecesIn(device, {std::exchange(from, starts[i]), starts[i] - 1}, query));
  }
  stretches.push_back(PiecesIn(device, {from, query.range.to}, query));
  return stretches;
}

}  // namespace fleetprof
