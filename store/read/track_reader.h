#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "store/codec/run_codec.h"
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

// The ids of the part's tracks of that name, as stored or as ValidUtf8 shows it, or of all; in order.
absl::StatusOr<std::vector<RowId>> FindTracks(PartReader& part, std::optional<std::string_view> name);
// It may leave out those that lack one of `labels`.
absl::StatusOr<std::vector<TrackInfo>> ListTracks(PartReader& part, std::optional<std::string_view> name = {},
                                                  const Labels& labels = Labels());

// Visits each of `tracks`, which are in order of id, with its labels and those of its process, as valid UTF-8. They are
// valid during the call.
using LabelVisitor = std::function<absl::Status(const TrackInfo&, const Labels&)>;
absl::Status ForEachWithLabels(PartReader& part, const std::vector<TrackInfo>& tracks, const LabelVisitor& visit);

// One track's samples, chunk by chunk, in the order of arrival. Times are the tables' ts.
class TrackReader {
 public:
  TrackReader(const PartReader& part, const TrackInfo& track)
      : generation_(part.generation()), chunks_(part.layout().groups[track.group]), track_(track.id) {}

  size_t chunks() const { return chunks_.size(); }
  // Covers the chunk's samples.
  TimeRange range(size_t chunk) const { return {chunks_[chunk].frames.key_min, chunks_[chunk].frames.key_max}; }

  // The time of each of the chunk's frames.
  absl::StatusOr<ColumnPtr> Times(size_t chunk) const { return generation_.Read(chunks_[chunk].frames, 0); }
  // Calls `read` with the chunk's runs, for ForEachRun, unless there are none. It returns whether they are sound.
  absl::Status WithRuns(size_t chunk, const std::function<bool(std::string_view)>& read) const;
  // Appends to `samples`.
  absl::Status Read(size_t chunk, std::vector<Sample>& samples) const;
  // Decodes no sample. Only for a chunk whose times are in order.
  absl::StatusOr<Summary> Summarise(size_t chunk) const;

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
