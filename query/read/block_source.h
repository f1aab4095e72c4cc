#pragma once

#include <memory>
#include <string>

#include "proto/blocks.pb.h"
#include "store/read/part_reader.h"

namespace fleetprof {

// A store, in this process or in a worker, as far as answers need it: it lists what it holds and hands that out, and
// knows nothing of the question. Thread-safe.
class BlockSource {
 public:
  virtual ~BlockSource() = default;

  virtual std::string name() const = 0;
  virtual const pb::WorkerAnnouncement& worker() const = 0;

  virtual absl::StatusOr<pb::Progress> Progress(const pb::Empty& request) = 0;
  virtual absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) = 0;
  virtual absl::StatusOr<pb::DeviceList> Devices(const pb::DevicesRequest& request) = 0;
  virtual absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) = 0;
  virtual absl::StatusOr<pb::FetchReply> Fetch(const pb::FetchRequest& request) = 0;

  // Null if the part was deleted since it was listed. Unless a source has a shorter way, the reader fetches columns as
  // it needs them. The source and the cache must outlive it.
  virtual absl::StatusOr<std::unique_ptr<PartReader>> Open(const pb::PartRef& part, ColumnCache& cache);
};

using Sources = std::vector<std::shared_ptr<BlockSource>>;

// Whether another source may do better. Other failures are the request's.
inline bool IsSourceTrouble(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsNotFound(status) || absl::IsDataLoss(status);
}

inline absl::Status StatusOf(const pb::Fetched& fetched) {
  return {static_cast<Code>(fetched.code()), fetched.message()};
}

// Gives a want's answer, or fails with it. It is called for as long as the reader lives.
using FetchOne = std::function<absl::StatusOr<pb::Fetched>(const pb::Want&)>;
// As BlockSource::Open.
absl::StatusOr<std::unique_ptr<PartReader>> OpenByFetching(FetchOne fetch, const pb::PartRef& part, ColumnCache& cache);

// For the cache: names a generation among those of all stores.
uint64_t GlobalId(uint64_t run, uint64_t generation);

}  // namespace fleetprof
