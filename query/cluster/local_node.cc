#include <algorithm>

#include "query/cluster/node.h"
#include "query/series/series_set.h"

namespace fleetprof {
namespace {

class LocalNode final : public Node {
 public:
  LocalNode(Store& store, const SqlEngine& sql, std::function<pb::Progress()> progress)
      : store_(store), sql_(sql), progress_(std::move(progress)) {}

  std::string name() const override { return "the local store"; }

  absl::StatusOr<pb::Progress> Progress(const pb::Empty& /*request*/) override { return progress_(); }

  absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) override {
    const pb::Progress before = progress_();
    FP_ASSIGN_OR_RETURN(std::vector<pb::PartList::Entry> entries, store_.ListParts(request));
    const pb::Progress after = progress_();
    pb::PartList list;
    for (pb::PartList::Entry& entry : entries) *list.add_entries() = std::move(entry);
    // A partition that was revoked meanwhile took its open parts with it.
    for (const pb::PartitionProgress& partition : before.partitions()) {
      const auto still_owned = [&](const pb::PartitionProgress& later) {
        return later.partition() == partition.partition() && later.next_offset() >= partition.next_offset();
      };
      if (std::ranges::any_of(after.partitions(), still_owned)) *list.mutable_progress()->add_partitions() = partition;
    }
    return list;
  }

  absl::StatusOr<pb::SqlResult> Sql(const pb::SqlRequest& request) override {
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Read(request.part()));
    return sql_.Run(*part, request.sql());
  }

  absl::StatusOr<pb::SeriesList> Series(const pb::SeriesRequest& request) override {
    SeriesSet set(request);
    for (const pb::PartRef& ref : request.parts()) {
      FP_ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Read(ref));
      FP_RETURN_IF_ERROR(set.AddPart(*part));
    }
    return set.Finish();
  }

  absl::StatusOr<pb::DeviceList> Devices(const pb::Empty& /*request*/) override { return store_.ListDevices(); }

  absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) override {
    return store_.catalog().Rejected(request);
  }

 private:
  absl::StatusOr<std::unique_ptr<PartReader>> Read(const pb::PartRef& ref) {
    FP_ASSIGN_OR_RETURN(std::unique_ptr<PartReader> part, store_.ReadPart(ref.key()));
    if (part->info().last_offset() < ref.last_offset())
      return absl::UnavailableError("the part is being decoded again");
    return part;
  }

  Store& store_;
  const SqlEngine& sql_;
  const std::function<pb::Progress()> progress_;
};

}  // namespace

std::shared_ptr<Node> MakeLocalNode(Store& store, const SqlEngine& sql, std::function<pb::Progress()> progress) {
  return std::make_shared<LocalNode>(store, sql, std::move(progress));
}

}  // namespace fleetprof
