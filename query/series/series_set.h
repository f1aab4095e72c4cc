#pragma once

#include <atomic>
#include <map>
#include <string>
#include <vector>

#include "proto/cluster.pb.h"
#include "query/series/frame_cuts.h"
#include "query/series/trend.h"
#include "store/read/track_reader.h"

namespace fleetprof {

inline constexpr size_t kMaxSeriesPoints = 5'000'000;

// The label program; where no agent has said it, the process's name.
std::string_view ProgramIn(const Labels& labels);

// The summary of a series' bucket, which for a series without a step is one sample.
Summary BucketOf(const pb::Series& series, int index);

// Gathers the answer to a series request from parts, or from other nodes' answers. Series are the same if their
// device, name and labels are. Methods fail with kResourceExhausted past kMaxSeriesPoints.
class SeriesSet {
 public:
  // Both must outlive the set. Sets that are filled side by side count their points together, in `all_points`.
  explicit SeriesSet(const pb::SeriesRequest& request, std::atomic<size_t>* all_points = nullptr)
      : request_(request), all_points_(all_points) {}

  absl::Status AddPart(PartReader& part);
  absl::Status AddAnswer(pb::SeriesList list);
  // Of the same request.
  absl::Status AddSet(SeriesSet other);

  // In order of device, name and labels. Series without a sample are left out.
  pb::SeriesList Finish();

 private:
  struct Bucket {
    Nanos start = 0;
    Summary summary;
  };
  struct Entry {
    pb::Series identity;
    bool has_start = false;
    Nanos labelled_as_of = 0;
    // One or the other is used.
    std::vector<Sample> samples;
    std::vector<Bucket> buckets;
    Trend trend;
  };

  struct Chunk {
    ColumnPtr times;
    // Nothing if the device's clock went back.
    std::optional<FrameCuts> cuts;
  };

  bool keeps_samples() const { return request_.step_ns() == 0 && !request_.summary_only(); }
  Nanos BucketStart(Nanos time) const;
  // The latest labels win.
  Entry& EntryOf(const pb::Series& series, Nanos as_of);
  absl::Status AddTrack(const PartReader& part, const TrackInfo& track, Entry& entry);
  absl::StatusOr<const Chunk*> CutChunk(const pb::PartInfo& part, const TrackReader& reader, size_t group,
                                        size_t index);
  absl::Status AddRuns(const pb::PartInfo& part, const TrackReader& reader, size_t chunk, const FrameCuts& cuts,
                       Entry& entry);
  void Unpack(const pb::SeriesList& list);
  absl::Status AddSum(const PartReader& part, const std::vector<const TrackInfo*>& tracks, Entry& entry);
  // Times are the part's.
  absl::Status AddSamples(const std::vector<Sample>& samples, const pb::PartInfo& part, Entry& entry);
  void AddBucket(const Summary& summary, Entry& entry);
  TimeRange RangeIn(const pb::PartInfo& part) const;
  absl::Status CheckSize();

  const pb::SeriesRequest& request_;
  std::atomic<size_t>* all_points_;
  std::map<std::string, Entry> entries_;
  size_t points_ = 0;
  size_t points_counted_ = 0;
  // An answer that has nothing to be merged with yet.
  std::optional<pb::SeriesList> only_answer_;
  // Of the part that is being added, by group and index.
  std::map<std::pair<size_t, size_t>, Chunk> chunks_;
  std::string key_;
};

}  // namespace fleetprof
