#pragma once

#include <deque>

#include "query/duckdb/scan.h"
#include "store/series/run_series.h"

namespace fleetprof::duck {

// Some tracks of one part.
struct TrackBatch {
  const pb::SessionHeader* session = nullptr;
  uint32_t part = 0;
  std::shared_ptr<const PackedTracks> tracks;
  int next = 0;
  int end = 0;
};

// Fetches the tracks that a scan may need, and deals them out, so that one large session keeps all threads busy too.
// Thread-safe. The spec must outlive it.
class TrackQueue {
 public:
  explicit TrackQueue(const ScanSpec& spec);

  // Nothing at the end.
  std::optional<TrackBatch> Take();

 private:
  struct Part {
    const pb::SessionHeader* session;
    uint32_t number;
    uint64_t bytes;
  };

  std::vector<TrackBatch> Fetch(std::span<const Part> parts);

  const ScanSpec& spec_;
  pb::Want want_;
  std::vector<Part> parts_;
  std::mutex mutex_;
  std::condition_variable fetched_;
  size_t next_part_ = 0;
  size_t fetching_ = 0;
  std::deque<TrackBatch> batches_;
};

}  // namespace fleetprof::duck
