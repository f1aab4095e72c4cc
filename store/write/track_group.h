#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "store/block/generation.h"
#include "store/codec/run_codec.h"

namespace fleetprof {

struct TrackSpec {
  std::string_view name;
  std::string_view unit;
  // Lets a view pick its tracks out of track_sample. Empty for none.
  std::string_view family;
  Cell ipid = kNull;
  std::vector<std::pair<std::string_view, std::string_view>> labels;
  bool is_real = false;
};

// A track's place in its group.
enum class TrackSlot : uint32_t {};
// For a track that is defined at its first sample. Half the size of an optional, since each process has a dozen.
class LazyTrack {
 public:
  LazyTrack& operator=(TrackSlot slot) {
    slot_ = slot;
    return *this;
  }
  explicit operator bool() const { return slot_ != kUndefined; }
  TrackSlot operator*() const { return slot_; }

 private:
  static constexpr auto kUndefined = TrackSlot{UINT32_MAX};
  TrackSlot slot_ = kUndefined;
};

// Tracks that share a time column. Each of its times is a frame, in which any of the tracks may take one sample.
// Guarded by the part's lock.
class TrackGroup {
 public:
  enum class Kind : uint8_t {
    // A frame lists all that exists: a track that is absent from the latest has ended.
    kSnapshots,
    // A frame holds what changed: every track keeps its latest value.
    kChanges,
  };

  TrackGroup(size_t id, Kind kind, Generation& generation) : id_(id), kind_(kind), generation_(generation) {}

  void BeginFrame(Nanos ts);

  // A second sample of a track in one frame is kept too, at the same time.
  void Add(TrackSlot slot, int64_t value) {
    ++samples_;
    Run& run = runs_[static_cast<size_t>(slot)];
    if (run.value == value && run.end_frame() == frame_ && run.count != 0) [[likely]] {
      ++run.count;
    } else {
      StartRun(static_cast<size_t>(slot), value);
    }
  }
  // Returns false, and adds nothing, for NaN and infinity, which would spoil every sum.
  [[nodiscard]] bool AddReal(TrackSlot slot, double value) {
    if (std::isfinite(value)) Add(slot, RealCell(value));
    return std::isfinite(value);
  }

  size_t id() const { return id_; }
  Kind kind() const { return kind_; }
  uint64_t samples() const { return samples_; }
  // How many were left out since the last call, because no size can have their value.
  uint64_t TakeInvalidSamples() { return std::exchange(invalid_samples_, 0); }
  RowId track_id(TrackSlot slot) const { return tracks_[static_cast<size_t>(slot)].id; }
  // Before its first sample, for a track whose Latest will be asked for.
  void KeepLatest(TrackSlot slot);
  // By the times of the frames, and not by their order. Nothing if the track has ended.
  std::optional<double> Latest(TrackSlot slot) const;
  Nanos latest_ts() const { return newest_ts_; }

  size_t head_bytes() const {
    return (times_.capacity() * sizeof(Nanos)) + (histories_.capacity() * sizeof(History)) + (2 * run_bytes_);
  }
  size_t fixed_bytes() const {
    return (runs_.capacity() * (sizeof(Run) + sizeof(Track))) + (newest_.capacity() * sizeof(Sample));
  }

  // For PartWriter. Flush only between frames.
  TrackSlot AddTrack(RowId id, bool is_real, bool is_size);
  void Flush();
  // The ids, in order, of the tracks whose newest samples are needed. Null for all.
  using TrackFilter = const std::vector<RowId>*;
  void AddTo(PartLayout& layout, TrackFilter wanted) const;

 private:
  // The runs before the latest. Most tracks have none.
  struct History {
    Run previous;
    std::string runs;
  };
  struct Sample {
    Nanos ts = kNull;
    int64_t value = 0;
  };
  static constexpr uint32_t kNone = (1U << 30) - 1;
  // Packed, since a device has thousands.
  struct Track {
    uint32_t id;
    bool is_real : 1;
    bool is_size : 1;
    uint32_t history : 30 = kNone;
    uint32_t newest = kNone;
  };

  void StartRun(size_t index, int64_t value);
  // `known`, or the sample at which the run ends.
  Sample Newer(const Sample& known, const Run& run) const {
    if (run.count == 0 || times_[run.end_frame() - 1] < known.ts) return known;
    return {times_[run.end_frame() - 1], run.value};
  }
  void NoteRun(size_t index) {
    if (const uint32_t kept = tracks_[index].newest; kept != kNone) newest_[kept] = Newer(newest_[kept], runs_[index]);
  }
  // `store` turns rows into a block.
  TrackChunk MakeChunk(const std::vector<size_t>& indexes, const std::function<BlockRef(RowBlock)>& store) const;
  // The places of those with samples since the last flush.
  std::vector<size_t> Sampled(TrackFilter wanted) const;

  const size_t id_;
  const Kind kind_;
  Generation& generation_;
  // Each track's latest, which is all that most samples touch.
  std::vector<Run> runs_;
  std::vector<Track> tracks_;
  std::vector<History> histories_;
  // For KeepLatest: the newest sample of those that are no longer in `runs_`.
  std::vector<Sample> newest_;
  std::vector<Nanos> times_;
  uint32_t frame_ = 0;
  Nanos newest_ts_ = kNull;
  size_t run_bytes_ = 0;
  uint64_t samples_ = 0;
  uint64_t invalid_samples_ = 0;
  std::vector<TrackChunk> chunks_;
};

}  // namespace fleetprof
