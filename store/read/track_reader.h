#pragma once

#include <optional>
#include <string>
#include <vector>

#include "store/read/part_reader.h"
#include "store/read/summary.h"

namespace fleetprof {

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

// The part's tracks of that name, as stored or as ValidUtf8 shows it, or all of them; in order of id.
absl::StatusOr<std::vector<TrackInfo>> ListTracks(PartReader& part, std::optional<std::string_view> name = {});

// For each of `tracks`, which are in order of id: its labels, and its process's pid and name, as valid UTF-8.
absl::StatusOr<std::vector<Labels>> ReadTrackLabels(PartReader& part, const std::vector<TrackInfo>& tracks);

// One track's samples, chunk by chunk, in the order of arrival. Times are the tables' ts.
class TrackReader {
 public:
  TrackReader(const PartReader& part, const TrackInfo& track)
      : generation_(part.generation()), chunks_(part.layout().groups[track.group]), track_(track.id) {}

  size_t chunks() const { return chunks_.size(); }
  // Covers the chunk's samples.
  TimeRange range(size_t chunk) const { return {chunks_[chunk].frames.key_min, chunks_[chunk].frames.key_max}; }

  // Appends to `samples`.
  absl::Status Read(size_t chunk, std::vector<Sample>& samples) const;
  // Decodes no sample, unless the device's clock went back within the chunk.
  absl::StatusOr<Summary> Summarise(size_t chunk, bool is_real) const;

 private:
  struct PageRow {
    const BlockRef* page;
    size_t row;
  };
  absl::StatusOr<std::optional<PageRow>> Find(size_t chunk) const;

  const Generation& generation_;
  const std::vector<TrackChunk>& chunks_;
  RowId track_;
};

}  // namespace fleetprof
