#include "store/write/track_group.h"

#include <array>
#include <utility>

#include "proto/track_names.h"
#include "store/read/summary.h"

namespace fleetprof {
namespace {

constexpr size_t kChunkFrames = 32768;
constexpr size_t kChunkRunBytes = size_t{1} << 20;
// Reading one track unpacks one page.
constexpr size_t kPageRunBytes = size_t{64} << 10;

void AppendTrack(RowId track, bool is_real, std::string_view runs, uint32_t frames, RowBlock& page) {
  Summary summary;
  std::optional<uint32_t> first_frame;
  uint32_t last_frame = 0;
  FP_CHECK(ForEachRun(runs, frames, [&](const Run& run) {
    summary.Merge(Summary::Of(0, run.value, run.count, is_real), is_real);
    first_frame = first_frame.value_or(run.first_frame);
    last_frame = run.end_frame() - 1;
  }));
  const std::array<Cell, kPageColumns> row = {track,
                                              static_cast<Cell>(summary.count),
                                              summary.min,
                                              summary.max,
                                              std::bit_cast<Cell>(summary.sum),
                                              summary.last,
                                              first_frame.value_or(0),
                                              last_frame,
                                              page.AddBytes(kPageRuns, runs)};
  page.Append(row);
}

}  // namespace

TrackSlot TrackGroup::AddTrack(RowId id, bool is_real, bool is_size) {
  runs_.emplace_back();
  tracks_.push_back({id, is_real, is_size});
  return static_cast<TrackSlot>(runs_.size() - 1);
}

void TrackGroup::BeginFrame(Nanos ts) {
  if (times_.size() >= kChunkFrames || run_bytes_ >= kChunkRunBytes) Flush();
  snapshot_frame_ = frame_ = times_.size();
  times_.push_back(ts);
  latest_ts_ = ts;
}

void TrackGroup::StartRun(size_t index, int64_t value) {
  FP_CHECK(!times_.empty());
  Run& run = runs_[index];
  Track& track = tracks_[index];
  if (track.is_size && !tracks::IsPossibleSize(value)) {
    --samples_;
    ++invalid_samples_;
    return;
  }
  track.peak = std::max(track.peak, std::abs(ToDouble(value, track.is_real)));
  if (run.count != 0) {
    if (run.end_frame() > frame_) {
      frame_ = times_.size();
      times_.push_back(latest_ts_);
    }
    if (track.history == kNoHistory) {
      track.history = histories_.size();
      histories_.emplace_back();
    }
    History& history = histories_[track.history];
    const size_t before = history.runs.size();
    PutRun(run, history.previous, history.runs);
    run_bytes_ += history.runs.size() - before;
    history.previous = run;
  }
  run = {frame_, 1, value};
}

bool TrackGroup::IsCurrent(size_t index) const {
  const Run& run = runs_[index];
  if (run.count != 0) return kind_ == Kind::kChanges || run.end_frame() > snapshot_frame_;
  return tracks_[index].current && (kind_ == Kind::kChanges || times_.empty());
}

std::optional<double> TrackGroup::Latest(TrackSlot slot) const {
  const auto index = static_cast<size_t>(slot);
  if (!IsCurrent(index)) return std::nullopt;
  return ToDouble(runs_[index].value, tracks_[index].is_real);
}

std::vector<size_t> TrackGroup::Sampled(const TrackFilter& wanted) const {
  std::vector<size_t> indexes;
  for (size_t i = 0; i < runs_.size(); ++i) {
    if ((!wanted || wanted(tracks_[i].id)) && runs_[i].count != 0) indexes.push_back(i);
  }
  return indexes;
}

TrackChunk TrackGroup::MakeChunk(const std::vector<size_t>& indexes,
                                 const std::function<BlockRef(RowBlock)>& store) const {
  RowBlock frames(1, 0, 0);
  for (const Nanos ts : times_) frames.Append(std::array{ts});
  TrackChunk chunk{.frames = store(std::move(frames))};

  RowBlock page(kPageColumns, uint64_t{1} << kPageRuns, kPageTrack);
  const History none;
  std::string runs;
  for (const size_t i : indexes) {
    const History& history = tracks_[i].history == kNoHistory ? none : histories_[tracks_[i].history];
    runs = history.runs;
    PutRun(runs_[i], history.previous, runs);
    AppendTrack(tracks_[i].id, tracks_[i].is_real, runs, times_.size(), page);
    if (page.heap_bytes() >= kPageRunBytes) chunk.pages.push_back(store(std::exchange(page, page.EmptyCopy())));
  }
  if (page.rows() != 0) chunk.pages.push_back(store(std::move(page)));
  return chunk;
}

void TrackGroup::Flush() {
  if (times_.empty()) return;
  chunks_.push_back(MakeChunk(Sampled(nullptr), [&](RowBlock rows) { return generation_.Write(std::move(rows)); }));
  for (size_t i = 0; i < runs_.size(); ++i) {
    tracks_[i].current = IsCurrent(i);
    tracks_[i].history = kNoHistory;
    runs_[i] = {.value = runs_[i].value};
  }
  histories_ = std::vector<History>();
  times_ = std::vector<Nanos>();
  run_bytes_ = 0;
}

void TrackGroup::AddTo(PartLayout& layout, const TrackFilter& wanted) const {
  std::vector<TrackChunk>& chunks = layout.groups.emplace_back(chunks_);
  const std::vector<size_t> indexes = Sampled(wanted);
  if (indexes.empty()) return;
  chunks.push_back(MakeChunk(indexes, [&](RowBlock rows) { return generation_.Lend(std::move(rows), layout); }));
}

}  // namespace fleetprof
