#pragma once

#include <functional>
#include <mutex>

#include "proto/catalog.pb.h"
#include "store/catalog/database.h"

namespace fleetprof {

// An open part whose records wait on disk, undecoded, until there is memory for its decoder or it ends. Like every open
// part it does not outlive its process. One thread changes it, and any may read info().
class DeferredPart {
 public:
  DeferredPart(uint64_t id, Database& database, pb::PartInfo info)
      : id_(id), database_(database), info_(std::move(info)) {}
  ~DeferredPart();

  // Without times or counts, which only decoding gives.
  pb::PartInfo info() const;

  // `sequences` are all that the part holds with this record.
  absl::Status Add(int64_t offset, int64_t receipt_ns, std::string_view record,
                   google::protobuf::RepeatedPtrField<pb::SequenceRange> sequences);
  // In the order in which they were added.
  absl::Status ForEach(
      const std::function<absl::Status(int64_t offset, int64_t receipt_ns, std::string record)>& visit) const;

 private:
  const uint64_t id_;
  Database& database_;
  uint32_t records_ = 0;
  mutable std::mutex mutex_;
  pb::PartInfo info_;
};

}  // namespace fleetprof
