#include "store/write/track_group.h"

#include <array>
#include <utility>

#include "proto/track_names.h"
#include "store/read/track_reader.h"

namespace fleetprof {
namespace {

constexpr size_t kChunkFrames = 32768;
constexpr size_t kChunkRunBytes = size_t{1} << 20;
// Reading one track unpacks one page.
constexpr size_t kPageRunBytes = size_t{64} << 10;
// With more, a run of changes seldom spans frames, and events that come out of order must stay cheap.
constexpr size_t kMostTracksToNote = 256;

void AppendTrack(RowId track, std::string_view runs, RowBlock& page) {
  std::array<Cell, kPageColumns> row{};
  row.fill(kNull);
  row[kPageTrack] = track;
  row[kPageRuns] = page.AddBytes(kPageRuns, runs);
  page.Append(row);
}

}  // namespace

TrackSlot TrackGroup::AddTrack(RowId id, bool is_real, bool is_size) {
  // Doubling would waste a tenth of what a fleet's open sessions take.
  if (runs_.size() == runs_.capacity()) {
    runs_.reserve(1 + (runs_.size() * 5 / 4));
    tracks_.reserve(runs_.capacity());
  }
  runs_.emplace_back();
  FP_CHECK(id < kNone);
  tracks_.push_back({static_cast<uint32_t>(id), is_real, is_size});
  return static_cast<TrackSlot>(runs_.size() - 1);
}

void TrackGroup::BeginFrame(Nanos ts) {
  if (times_.size() >= kChunkFrames || run_bytes_ >= kChunkRunBytes) Flush();
  // A run's last sample must be its newest.
  const bool goes_back = !times_.empty() && ts < times_.back();
  if (goes_back && (kind_ == Kind::kSnapshots || runs_.size() <= kMostTracksToNote)) {
    for (size_t i = 0; i < runs_.size(); ++i) NoteRun(i);
  }
  frame_ = times_.size();
  times_.push_back(ts);
  newest_ts_ = std::max(newest_ts_, ts);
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
  if (run.count != 0) {
    NoteRun(index);
    if (run.end_frame() > frame_) {
      frame_ = times_.size();
      times_.push_back(Nanos{times_.back()});
    }
    if (track.history == kNone) {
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

void TrackGroup::KeepLatest(TrackSlot slot) {
  tracks_[static_cast<size_t>(slot)].newest = newest_.size();
  newest_.emplace_back();
}

std::optional<double> TrackGroup::Latest(TrackSlot slot) const {
  const Track& track = tracks_[static_cast<size_t>(slot)];
  FP_CHECK(track.newest != kNone);
  const Sample latest = Newer(newest_[track.newest], runs_[static_cast<size_t>(slot)]);
  if (latest.ts == kNull || (kind_ == Kind::kSnapshots && latest.ts != newest_ts_)) return std::nullopt;
  return ToDouble(latest.value, track.is_real);
}

std::vector<size_t> TrackGroup::Sampled(TrackFilter wanted) const {
  std::vector<size_t> indexes;
  if (wanted == nullptr) {
    for (size_t i = 0; i < runs_.size(); ++i) indexes.push_back(i);
  } else {
    auto track = tracks_.begin();
    for (const RowId id : *wanted) {
      track = std::ranges::lower_bound(track, tracks_.end(), id, {}, &Track::id);
      if (track != tracks_.end() && track->id == id) indexes.push_back(track - tracks_.begin());
    }
  }
  std::erase_if(indexes, [&](size_t i) { return runs_[i].count == 0; });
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
    const History& history = tracks_[i].history == kNone ? none : histories_[tracks_[i].history];
    runs = history.runs;
    PutRun(runs_[i], history.previous, runs);
    AppendTrack(tracks_[i].id, runs, page);
    if (page.heap_bytes() >= kPageRunBytes) chunk.pages.push_back(store(std::exchange(page, page.EmptyCopy())));
  }
  if (page.rows() != 0) chunk.pages.push_back(store(std::move(page)));
  return chunk;
}

void TrackGroup::Flush() {
  if (times_.empty()) return;
  chunks_.push_back(MakeChunk(Sampled(nullptr), [&](RowBlock rows) { return generation_.Write(std::move(rows)); }));
  for (size_t i = 0; i < runs_.size(); ++i) {
    NoteRun(i);
    tracks_[i].history = kNone;
    runs_[i] = {.value = runs_[i].value};
  }
  histories_ = std::vector<History>();
  times_ = std::vector<Nanos>();
  run_bytes_ = 0;
}

void TrackGroup::AddTo(PartLayout& layout, TrackFilter wanted) const {
  std::vector<TrackChunk>& chunks =
      layout.groups.emplace_back(GroupLayout{kind_ == Kind::kChanges ? pb::CHANGES : pb::SNAPSHOTS, chunks_}).chunks;
  const std::vector<size_t> indexes = Sampled(wanted);
  // Frames without a sample still end the tracks of earlier chunks.
  if (times_.empty() || (indexes.empty() && chunks.empty())) return;
  chunks.push_back(MakeChunk(indexes, [&](RowBlock rows) { return generation_.Lend(std::move(rows), layout); }));
}

}  // namespace fleetprof
