#include "query/sql/sample_table.h"

#include "store/read/track_reader.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

enum SampleColumn : int8_t { kTrackId, kTs, kDur, kValue, kFamily };

class SampleCursor final : public Cursor {
 public:
  SampleCursor(PartReader& part, const absl::StatusOr<std::vector<TrackInfo>>& tracks, TimeRange range)
      : part_(part), tracks_(tracks), range_(range) {}

  absl::Status Start(std::span<const Constraint> constraints, uint64_t used_columns) override {
    FP_RETURN_IF_ERROR(tracks_.status());
    TimeRange ids{0, std::ssize(*tracks_) - 1};
    times_ = range_;
    family_.reset();
    for (const Constraint& constraint : constraints) {
      if (constraint.column == kFamily) {
        family_ = constraint.Text();
      } else {
        constraint.Narrow(constraint.column == kTs ? times_ : ids);
      }
    }
    needs_dur_ = ((used_columns >> kDur) & 1) != 0;
    track_ = ids.from;
    last_track_ = ids.to;
    next_chunk_ = 0;
    samples_.clear();
    index_ = 0;
    return Settle();
  }

  absl::Status Next() override {
    ++index_;
    return Settle();
  }

  bool AtEnd() const override { return track_ > last_track_; }
  int64_t Row() const override { return (track_ << 40) + static_cast<int64_t>((next_chunk_ << 20) + index_); }

  absl::Status Get(int column, sqlite3_context* result) override {
    const TrackInfo& track = (*tracks_)[track_];
    const Sample& sample = samples_[index_];
    if (column == kTrackId) {
      sqlite3_result_int64(result, track.id);
    } else if (column == kTs) {
      sqlite3_result_int64(result, sample.time);
    } else if (column == kValue) {
      track.is_real ? sqlite3_result_double(result, RealOf(sample.value)) : sqlite3_result_int64(result, sample.value);
    } else if (column == kFamily) {
      if (!track.family.empty())
        sqlite3_result_text(result, track.family.data(), static_cast<int>(track.family.size()), SQLITE_STATIC);
    } else if (const std::optional<Nanos> next = index_ + 1 < samples_.size() ? samples_[index_ + 1].time : following_;
               next && *next >= sample.time) {
      sqlite3_result_int64(result, WrappingSub(*next, sample.time));
    }
    return absl::OkStatus();
  }

 private:
  // Moves on to the first sample, from the current one, that is in range.
  absl::Status Settle() {
    while (!AtEnd()) {
      for (; index_ < samples_.size(); ++index_) {
        if (times_.Holds(samples_[index_].time)) return absl::OkStatus();
      }
      samples_.clear();
      index_ = 0;
      const TrackInfo& track = (*tracks_)[track_];
      const TrackReader reader(part_, track);
      if (next_chunk_ == reader.chunks() || (family_ && *family_ != track.family)) {
        ++track_;
        next_chunk_ = 0;
      } else {
        FP_RETURN_IF_ERROR(Load(reader, next_chunk_++));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Load(const TrackReader& reader, size_t chunk) {
    if (!times_.Overlaps(reader.range(chunk).from, reader.range(chunk).to)) return absl::OkStatus();
    FP_RETURN_IF_ERROR(reader.Read(chunk, samples_));
    following_.reset();
    std::vector<Sample> later;
    while (needs_dur_ && !samples_.empty() && later.empty() && ++chunk < reader.chunks())
      FP_RETURN_IF_ERROR(reader.Read(chunk, later));
    if (!later.empty()) following_ = later.front().time;
    return absl::OkStatus();
  }

  PartReader& part_;
  const absl::StatusOr<std::vector<TrackInfo>>& tracks_;
  const TimeRange range_;
  TimeRange times_;
  std::optional<std::string> family_;
  bool needs_dur_ = false;
  RowId track_ = 0;
  RowId last_track_ = 0;
  size_t next_chunk_ = 0;
  std::vector<Sample> samples_;
  size_t index_ = 0;
  // The time of the track's first sample after `samples_`.
  std::optional<Nanos> following_;
};

class SampleTable final : public VirtualTable {
 public:
  SampleTable(PartReader* part, TimeRange range) : part_(part), range_(range) {}

  std::string Columns() const override { return "track_id INT, ts INT, dur INT, value NUMERIC, _family TEXT HIDDEN"; }

  bool Uses(const Constraint& constraint) const override {
    return constraint.column == kTrackId || constraint.column == kTs ||
           (constraint.column == kFamily && constraint.is_equality());
  }

  Estimate Plan(std::span<const Constraint> used) const override {
    if (part_ == nullptr) return {};
    const auto& counts = part_->info().rows_by_table();
    const auto count = [&](const std::string& table) {
      return counts.contains(table) ? static_cast<double>(counts.at(table)) : 1;
    };
    double rows = count(kTrackSampleTable);
    for (const Constraint& constraint : used)
      rows /= constraint.column == kTrackId && constraint.is_equality() ? count(TrackTable().name()) : 2;
    return {rows, rows + 10};
  }

  bool IsSortedBy(int column) const override { return column == kTrackId; }

  std::unique_ptr<Cursor> Open() override {
    if (!tracks_) tracks_ = ListTracks(*part_);
    return std::make_unique<SampleCursor>(*part_, *tracks_, range_);
  }

 private:
  PartReader* const part_;
  const TimeRange range_;
  std::optional<absl::StatusOr<std::vector<TrackInfo>>> tracks_;
};

}  // namespace

std::unique_ptr<VirtualTable> MakeSampleTable(PartReader* part, std::optional<TimeRange> range) {
  return std::make_unique<SampleTable>(part, range.value_or(TimeRange()));
}

}  // namespace fleetprof
