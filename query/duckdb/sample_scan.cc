// The tables counter and gpu_memory, whose rows are the samples of tracks.
#include "base/text.h"
#include "proto/track_names.h"
#include "query/duckdb/track_queue.h"

namespace fleetprof::duck {
namespace {

// A track with fewer left shares its chunk with others. One that has a chunk to itself has constant names.
constexpr size_t kSamplesWorthAChunk = 200;

enum class SampleColumn : uint8_t { kTime, kUtc, kValue, kBytes, kHeld, kOfTrack };

SampleColumn KindOfColumn(std::string_view column) {
  constexpr std::array<std::string_view, 5> kNames = {"time", "utc", "value", "bytes", "held"};
  return static_cast<SampleColumn>(std::ranges::find(kNames, column) - kNames.begin());
}

// Walks through the samples of one track that lie in a range.
class TrackWalk {
 public:
  TrackWalk(RunSeries series, TimeRange range) : series_(std::move(series)) {
    const std::vector<Nanos>& times = series_.frames->times;
    const auto first = static_cast<uint32_t>(std::ranges::lower_bound(times, range.from) - times.begin());
    const auto end = static_cast<uint32_t>(std::ranges::upper_bound(times, range.to) - times.begin());
    const std::vector<Run>& runs = series_.runs;
    place_.run =
        std::ranges::partition_point(runs, [&](const Run& run) { return run.end_frame() <= first; }) - runs.begin();
    if (place_.run < runs.size()) place_.frame = std::max(first, runs[place_.run].first_frame);
    for (size_t i = place_.run; i < runs.size() && runs[i].first_frame < end && first < end; ++i)
      left_ += std::min(end, runs[i].end_frame()) - std::max(first, runs[i].first_frame);
  }

  const SeriesId& id() const { return series_.id; }
  size_t left() const { return left_; }

  // Puts the next `count` into the vector from `row` on.
  void Put(SampleColumn column, duckdb_vector vector, size_t row, size_t count) const {
    const std::vector<Nanos>& times = series_.frames->times;
    const bool is_real = series_.id.is_real;
    if (column == SampleColumn::kTime)
      Each(DataOf<double>(vector) + row, count, [&](size_t, uint32_t frame) { return ToSeconds(times[frame]); });
    if (column == SampleColumn::kUtc)
      Each(DataOf<int64_t>(vector) + row, count, [&](size_t, uint32_t frame) { return ToMicroseconds(times[frame]); });
    if (column == SampleColumn::kHeld)
      Each(DataOf<double>(vector) + row, count, [&](size_t run, uint32_t frame) { return HeldFor(run, frame); });
    if (column == SampleColumn::kValue)
      Repeat(DataOf<double>(vector) + row, count, [&](int64_t value) { return ToDouble(value, is_real); });
    if (column == SampleColumn::kBytes) {
      Repeat(DataOf<int64_t>(vector) + row, count,
             [&](int64_t value) { return is_real ? static_cast<int64_t>(RealOf(value)) : value; });
    }
  }

  void Skip(size_t count) {
    left_ -= count;
    if (left_ != 0) place_ = Walk(count, [](size_t, uint32_t, size_t) {});
  }

 private:
  struct Place {
    size_t run = 0;
    uint32_t frame = 0;
  };

  // Calls visit(run, first frame, samples).
  template <typename Visit>
  Place Walk(size_t count, Visit visit) const {
    auto [run, frame] = place_;
    while (count != 0) {
      if (frame == series_.runs[run].end_frame()) frame = series_.runs[++run].first_frame;
      const size_t samples = std::min<size_t>(count, series_.runs[run].end_frame() - frame);
      visit(run, frame, samples);
      frame += samples;
      count -= samples;
    }
    return {run, frame};
  }

  template <typename Element, typename Make>
  void Each(Element* next, size_t count, Make make) const {
    Walk(count, [&](size_t run, uint32_t frame, size_t samples) {
      for (const size_t end = frame + samples; frame < end; ++frame) *next++ = make(run, frame);
    });
  }

  template <typename Element, typename Make>
  void Repeat(Element* next, size_t count, Make make) const {
    Element* const end = next + count;
    Walk(count, [&](size_t run, uint32_t /*frame*/, size_t samples) {
      // Most runs are short, and writing past their end spares a branch that no processor can predict.
      constexpr ptrdiff_t kAtOnce = 8;
      const Element value = make(series_.runs[run].value);
      if (samples <= kAtOnce && end - next >= kAtOnce) {
        std::fill_n(next, kAtOnce, value);
      } else {
        std::fill_n(next, samples, value);
      }
      next += samples;
    });
  }

  double HeldFor(size_t run, uint32_t frame) const {
    const Frames& frames = *series_.frames;
    const std::vector<Run>& runs = series_.runs;
    const Nanos time = frames.times[frame];
    const bool is_in_run = frame + 1 < runs[run].end_frame();
    Nanos until = frames.EndOf(frame);
    if (is_in_run || run + 1 < runs.size())
      until = std::min(until, frames.times[is_in_run ? frame + 1 : runs[run + 1].first_frame]);
    if (until != frames.end) return static_cast<double>(WrappingSub(until, time)) / kSecond;
    if (frames.holds) return static_cast<double>(WrappingSub(until - 1, time)) / kSecond;
    const auto own = std::ranges::lower_bound(frames.times, time);
    return own == frames.times.begin() ? 0 : static_cast<double>(WrappingSub(time, *std::prev(own))) / kSecond;
  }

  RunSeries series_;
  Place place_;
  size_t left_ = 0;
};

class SampleCursor final : public Scan::Cursor {
 public:
  SampleCursor(const ScanSpec& spec, TrackQueue& queue)
      : spec_(spec), queue_(queue), names_(spec.conditions.MatcherOf("name")) {
    std::ranges::transform(spec.columns, std::back_inserter(kinds_), KindOfColumn);
  }

  size_t Fill(duckdb_data_chunk chunk) override {
    if (!Settle()) return 0;
    const bool has_names = std::ranges::count(kinds_, SampleColumn::kOfTrack) != 0;
    const bool is_alone = has_names && walk_->left() >= kSamplesWorthAChunk;
    const size_t most = duckdb_vector_size();
    const OwnedSelection owners(has_names && !is_alone ? duckdb_create_selection_vector(most) : nullptr);
    size_t rows = 0;
    for (uint32_t track = 0; track == 0 || (!is_alone && rows < most && Settle()); ++track) {
      const size_t count = std::min(walk_->left(), most - rows);
      for (size_t i = 0; i < kinds_.size(); ++i) {
        duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, i);
        if (kinds_[i] != SampleColumn::kOfTrack) {
          walk_->Put(kinds_[i], vector, rows, count);
        } else {
          is_alone ? PutConstant(vector, FieldOfTrack(spec_.columns[i]))
                   : Put(vector, track, FieldOfTrack(spec_.columns[i]));
        }
      }
      if (owners) std::fill_n(duckdb_selection_vector_get_data_ptr(owners.get()) + rows, count, track);
      walk_->Skip(count);
      rows += count;
    }
    for (size_t i = 0; owners && i < kinds_.size(); ++i) {
      if (kinds_[i] == SampleColumn::kOfTrack)
        duckdb_slice_vector(duckdb_data_chunk_get_vector(chunk, i), owners.get(), rows);
    }
    return rows;
  }

 private:
  // Moves on to a track with samples left. False if there is none.
  bool Settle() {
    while (!walk_ || walk_->left() == 0) {
      if (batch_.next == batch_.end) {
        std::optional<TrackBatch> next = queue_.Take();
        if (!next) return false;
        batch_ = *std::move(next);
      }
      name_ = batch_.tracks->extract().tracks(batch_.next).name();
      if (const int track = batch_.next++; Accepts(names_, name_)) {
        absl::StatusOr<RunSeries> series = batch_.tracks->Unpack(track);
        spec_.supply.NoteFailure(batch_.part, series.status());
        if (series.ok()) walk_.emplace(*std::move(series), spec_.supply.range().Within(spec_.conditions.times));
      }
    }
    return true;
  }

  FieldValue FieldOfTrack(std::string_view column) {
    if (const std::optional<FieldValue> own = FieldOfSession(column, *batch_.session)) return *own;
    const SeriesId& id = walk_->id();
    if (column == "name" || column == "unit") return column == "name" ? name_ : id.unit;
    std::string_view text = column == tracks::kProgramLabel ? id.program() : id.Find(column).value_or("");
    if (column == "track_labels") {
      labels_.clear();
      ForEachSeriesLabel(id.carrier(), [&](std::string_view key, std::string_view value) {
        labels_.append(labels_.empty() ? "" : ",").append(key).append("=").append(value);
      });
      text = labels_;
    }
    if (text.empty()) return {};
    return column == tracks::kPidLabel ? FieldValue(ParseInt(text).value_or(0)) : text;
  }

  const ScanSpec& spec_;
  TrackQueue& queue_;
  const pb::Matcher names_;
  std::vector<SampleColumn> kinds_;
  TrackBatch batch_;
  std::string_view name_;
  std::optional<TrackWalk> walk_;
  std::string labels_;
};

class SampleScan final : public Scan {
 public:
  explicit SampleScan(ScanSpec spec) : spec_(std::move(spec)) {}
  std::unique_ptr<Cursor> NewCursor() override { return std::make_unique<SampleCursor>(spec_, queue_); }

 private:
  const ScanSpec spec_;
  TrackQueue queue_{spec_};
};

}  // namespace

std::unique_ptr<Scan> ScanSamples(ScanSpec spec) { return std::make_unique<SampleScan>(std::move(spec)); }

}  // namespace fleetprof::duck
