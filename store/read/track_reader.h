#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/codec/run_codec.h"
#include "store/read/part_reader.h"

namespace fleetprof {

// A track's value is an int64, or the bits of a double.
inline double ToDouble(int64_t value, bool is_real) { return is_real ? RealOf(value) : static_cast<double>(value); }

struct Sample {
  Nanos time = 0;
  int64_t value = 0;
};

struct TrackInfo {
  RowId id = 0;
  std::string name;
  std::string unit;
  std::string family;
  Cell ipid = kNull;
  bool is_real = false;
  size_t group = 0;
};

// The ids of the part's tracks of that name, as stored or as ValidUtf8 shows it, or of all; in order.
absl::StatusOr<std::vector<RowId>> FindTracks(PartReader& part, std::optional<std::string_view> name);
absl::StatusOr<std::vector<TrackInfo>> ListTracks(PartReader& part);

// One track's samples, chunk by chunk, in the order of arrival. Times are the tables' ts.
class TrackReader {
 public:
  TrackReader(const PartReader& part, size_t group, RowId track)
      : blocks_(part.blocks()), chunks_(part.layout().groups[group].chunks), track_(track) {}
  TrackReader(const PartReader& part, const TrackInfo& track) : TrackReader(part, track.group, track.id) {}

  size_t chunks() const { return chunks_.size(); }
  // Covers the chunk's samples.
  TimeRange range(size_t chunk) const { return {chunks_[chunk].frames.key_min, chunks_[chunk].frames.key_max}; }

  // The time of each of the chunk's frames.
  absl::StatusOr<ColumnPtr> Times(size_t chunk) const { return blocks_.Read(chunks_[chunk].frames, 0); }
  // Calls `read` with the chunk's runs, for ForEachRun, unless there are none. It returns whether they are sound.
  absl::Status WithRuns(size_t chunk, const std::function<bool(std::string_view)>& read) const;
  // Appends to `samples`.
  absl::Status Read(size_t chunk, std::vector<Sample>& samples) const;

 private:
  struct PageRow {
    const BlockRef* page;
    size_t row;
  };
  absl::StatusOr<std::optional<PageRow>> Find(size_t chunk) const;

  const BlockReader& blocks_;
  const std::vector<TrackChunk>& chunks_;
  RowId track_;
};

}  // namespace fleetprof
