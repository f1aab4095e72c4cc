#include "query/duckdb/track_queue.h"

#include "proto/track_names.h"

namespace fleetprof::duck {
namespace {

// Small parts share a call.
constexpr uint64_t kBytesInACall = uint64_t{2} << 20;
constexpr size_t kPartsInACall = 32;
constexpr size_t kSamplesInABatch = 200'000;

pb::TrackFilter FilterFor(const ScanSpec& spec) {
  const Conditions& conditions = spec.conditions;
  pb::TrackFilter filter;
  const TimeRange range = spec.supply.range().Within(conditions.times);
  filter.set_from_ns(range.from);
  filter.set_to_ns(range.to);
  // How long a value stood shows only in the samples around it.
  if (std::ranges::count(spec.columns, "held") != 0) {
    filter.set_from_ns(TimeRange().from);
    filter.set_to_ns(TimeRange().to);
  }
  for (const char* column : {"pid", "process", "program", "gpu"}) {
    if (conditions.columns.contains(column)) *filter.add_labels() = conditions.MatcherOf(column);
  }
  if (spec.table.source == FleetTable::Source::kGpuMemory) {
    filter.add_names(std::string(tracks::kGpuProcessMemory));
    filter.set_without_applications(true);
  } else if (const pb::Matcher names = conditions.MatcherOf("name"); std::ranges::none_of(names.patterns(), IsGlob)) {
    filter.mutable_names()->Add(names.patterns().begin(), names.patterns().end());
  }
  return filter;
}

}  // namespace

TrackQueue::TrackQueue(const ScanSpec& spec) : spec_(spec) {
  want_.set_kind(pb::Want::TRACKS);
  *want_.mutable_filter() = FilterFor(spec);
  const TimeRange range = spec.supply.range().Within(spec.conditions.times);
  for (const auto& [session, first_part] : spec.supply.Choose(spec.conditions)) {
    for (int i = 0; i < session->parts_size(); ++i) {
      const pb::PartInfo& part = session->parts(i);
      if (part.has_start_ns() && range.Overlaps(part.start_ns(), part.end_ns()))
        parts_.push_back({&session->header(), first_part + i, part.stored_bytes()});
    }
  }
}

std::optional<TrackBatch> TrackQueue::Take() {
  std::unique_lock lock(mutex_);
  while (batches_.empty()) {
    if (next_part_ == parts_.size()) {
      if (fetching_ == 0) return std::nullopt;
      fetched_.wait(lock);
      continue;
    }
    const size_t first = next_part_;
    for (uint64_t bytes = 0; bytes < kBytesInACall && next_part_ < std::min(parts_.size(), first + kPartsInACall);)
      bytes += parts_[next_part_++].bytes;
    const std::span<const Part> own = std::span(parts_).subspan(first, next_part_ - first);
    ++fetching_;
    lock.unlock();
    std::vector<TrackBatch> more = Fetch(own);
    lock.lock();
    std::ranges::move(more, std::back_inserter(batches_));
    --fetching_;
    fetched_.notify_all();
  }
  TrackBatch batch = std::move(batches_.front());
  batches_.pop_front();
  return batch;
}

std::vector<TrackBatch> TrackQueue::Fetch(std::span<const Part> parts) {
  std::vector<uint32_t> numbers(parts.size());
  std::ranges::transform(parts, numbers.begin(), &Part::number);
  pb::FetchReply reply = spec_.supply.Fetch(numbers, want_);
  std::vector<TrackBatch> batches;
  for (int i = 0; i < reply.fetched_size(); ++i) {
    for (pb::TrackExtract& extract : *reply.mutable_fetched(i)->mutable_extracts()) {
      size_t frames = 1;
      for (const auto& group : extract.groups()) frames = std::max<size_t>(frames, group.time_steps_size());
      const auto size = static_cast<int>(std::max<size_t>(kSamplesInABatch / frames, 1));
      const int end = extract.tracks_size();
      const auto tracks = std::make_shared<const PackedTracks>(std::move(extract));
      for (int first = 0; first < end; first += size)
        batches.push_back({parts[i].session, parts[i].number, tracks, first, std::min(first + size, end)});
    }
  }
  return batches;
}

}  // namespace fleetprof::duck
