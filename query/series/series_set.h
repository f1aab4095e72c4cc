#pragma once

#include <map>
#include <string>
#include <vector>

#include "proto/cluster.pb.h"
#include "query/series/trend.h"
#include "store/read/track_reader.h"

namespace fleetprof {

inline constexpr size_t kMaxSeriesPoints = 5'000'000;

// The summary of a series' bucket, which for a series without a step is one sample.
Summary BucketOf(const pb::Series& series, int index);

// Gathers the answer to a series request from parts, and from other nodes' answers. Series are the same if their
// device, name and labels are. Methods fail with kResourceExhausted past kMaxSeriesPoints.
class SeriesSet {
 public:
  // The request must outlive the set.
  explicit SeriesSet(const pb::SeriesRequest& request) : request_(request) {}

  absl::Status AddPart(PartReader& part);
  absl::Status AddAnswer(const pb::SeriesList& list);

  // In order of device, name and labels. Series without a sample are left out.
  pb::SeriesList Finish();

 private:
  struct Bucket {
    Nanos start = 0;
    Summary summary;
  };
  struct Entry {
    pb::Series identity;
    Nanos labelled_as_of = 0;
    // One or the other is used.
    std::vector<Sample> samples;
    std::vector<Bucket> buckets;
    Trend trend;
  };

  bool keeps_samples() const { return request_.step_ns() == 0 && !request_.summary_only(); }
  Nanos BucketStart(Nanos time) const;
  // The latest labels win.
  Entry& EntryOf(const pb::Series& series, Nanos as_of);
  absl::Status AddTrack(const PartReader& part, const TrackInfo& track, Entry& entry);
  absl::Status AddSum(const PartReader& part, const std::vector<const TrackInfo*>& tracks, Entry& entry);
  // Times are the part's.
  absl::Status AddSamples(const std::vector<Sample>& samples, const pb::PartInfo& part, Entry& entry);
  void AddBucket(const Summary& summary, Entry& entry);
  TimeRange RangeIn(const pb::PartInfo& part) const;
  absl::Status CheckSize() const;

  const pb::SeriesRequest& request_;
  std::map<std::string, Entry> entries_;
  size_t points_ = 0;
};

}  // namespace fleetprof
