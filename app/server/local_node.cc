#include "app/server/local_node.h"

#include <algorithm>

#include "base/text.h"
#include "store/backup/check.h"

namespace fleetprof {
namespace {

class LocalNode final : public Node {
 public:
  LocalNode(Store& store, Archiver* archiver, std::optional<WorkerControl> worker)
      : store_(store), archiver_(archiver), worker_(std::move(worker)) {}

  std::string name() const override { return "the local store"; }
  const pb::WorkerAnnouncement& worker() const override {
    return worker_ ? worker_->identity : pb::WorkerAnnouncement::default_instance();
  }

  absl::StatusOr<pb::Progress> Progress(const pb::Empty& /*request*/) override { return progress(); }

  absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) override {
    const pb::Progress before = progress();
    FP_ASSIGN_OR_RETURN(pb::PartList list, store_.ListParts(request));
    const pb::Progress after = progress();
    // A partition that was revoked meanwhile took its open parts with it.
    for (const pb::PartitionProgress& partition : before.partitions()) {
      const auto still_owned = [&](const pb::PartitionProgress& later) {
        return later.assignment() == partition.assignment();
      };
      if (std::ranges::any_of(after.partitions(), still_owned)) *list.mutable_progress()->add_partitions() = partition;
    }
    return list;
  }

  absl::StatusOr<pb::FetchReply> Fetch(const pb::FetchRequest& request) override { return store_.Fetch(request); }

  absl::StatusOr<std::unique_ptr<PartReader>> Open(const pb::PartRef& part, ColumnCache& /*cache*/) override {
    return store_.ReadListedPart(part);
  }

  absl::StatusOr<pb::DeviceList> Devices(const pb::DevicesRequest& request) override {
    return store_.ListDevices(request);
  }

  absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) override {
    return store_.catalog().Rejected(request);
  }

  absl::StatusOr<pb::WorkerStatus> Status(const pb::Empty& /*request*/) override {
    pb::WorkerStatus status;
    *status.mutable_progress() = progress();
    if (worker_) status.set_trouble(ValidUtf8(MessageOf(worker_->readiness())));
    status.set_is_draining(worker_ && worker_->is_leaving());
    status.set_store_bytes(store_.SizeOnDisk());
    status.set_open_parts(store_.open_parts().size());
    status.set_deferred_parts(store_.open_parts().deferred_size());
    if (archiver_ == nullptr) return status;
    status.set_bucket_trouble(ValidUtf8(MessageOf(archiver_->trouble())));
    for (const auto& [partition, bytes] : archiver_->history_bytes())
      (*status.mutable_history_bytes())[partition] = bytes;
    FP_ASSIGN_OR_RETURN(const std::vector<Partition> waiting, store_.bucket_notes().PartitionsToUpload());
    status.mutable_partitions_to_upload()->Add(waiting.begin(), waiting.end());
    return status;
  }

  absl::StatusOr<pb::Empty> Acknowledge(const pb::Empty& request) override {
    FP_RETURN_IF_ERROR(worker_ ? worker_->acknowledge_losses() : NoWorker());
    return request;
  }

  absl::StatusOr<pb::RebuildReply> Rebuild(const pb::RebuildRequest& request) override {
    return worker_ ? worker_->rebuild(request) : NoWorker();
  }

  absl::StatusOr<pb::Empty> Leave(const pb::Empty& request) override {
    FP_RETURN_IF_ERROR(worker_ ? worker_->leave() : NoWorker());
    return request;
  }

  absl::StatusOr<pb::ExportedPart> Export(const pb::ExportRequest& request) override {
    return store_.ExportPart(request);
  }

  absl::StatusOr<pb::Empty> Adopt(const pb::AdoptRequest& request) override {
    if (!worker_) return NoWorker();
    FP_ASSIGN_OR_RETURN(const std::shared_ptr<Node> source, worker_->find_peer(request.from_worker()));
    for (const std::string& key : request.keys())
      FP_RETURN_IF_ERROR(store_.AdoptPart(key, std::bind_front(&Node::Export, source)));
    if (request.with_rest()) FP_RETURN_IF_ERROR(AdoptRest(*source));
    FP_RETURN_IF_ERROR(store_.Sync());
    // Its own drain may have passed the parts that it just took.
    if (worker_->is_leaving()) return absl::UnavailableError("it is draining too");
    if (source->worker().holds_imports()) FP_RETURN_IF_ERROR(worker_->announce());
    return pb::Empty();
  }

  absl::StatusOr<pb::Empty> Release(const pb::PartKeys& request) override {
    if (!worker_ || !worker_->is_leaving())
      return absl::FailedPreconditionError("it is not draining; was it restarted?");
    for (const std::string& key : request.keys()) FP_RETURN_IF_ERROR(store_.ReleasePart(key));
    return pb::Empty();
  }

  absl::StatusOr<pb::Empty> Delete(const pb::DeleteRequest& request) override {
    for (const pb::DeletionEntry& deletion : request.deletions()) FP_RETURN_IF_ERROR(store_.ApplyDeletion(deletion));
    FP_RETURN_IF_ERROR(store_.Sync());
    if (request.reclaims_space()) FP_RETURN_IF_ERROR(Within("freeing the space", store_.ReclaimSpace()));
    if (request.reclaims_space() && worker_) FP_RETURN_IF_ERROR(Within("erasing the log", worker_->erase_deleted()));
    if (request.reclaims_space() && archiver_ != nullptr)
      FP_RETURN_IF_ERROR(Within("erasing the bucket's copies", archiver_->EraseDeleted()));
    return pb::Empty();
  }

  absl::StatusOr<pb::CheckReport> Check(const pb::Empty& /*request*/) override {
    pb::CheckReport report = CheckStore(
        store_, [&](Partition partition) { return archiver_ != nullptr && archiver_->IsAnothers(partition); });
    for (const std::string& damage : worker_ ? worker_->verify_log() : std::vector<std::string>())
      report.add_other_damage(ValidUtf8(damage));
    return report;
  }

 private:
  static absl::Status NoWorker() { return absl::FailedPreconditionError("this store has no worker"); }
  pb::Progress progress() const { return worker_ ? worker_->progress() : pb::Progress(); }

  absl::Status AdoptRest(Node& source) {
    FP_ASSIGN_OR_RETURN(const pb::DeviceList devices, source.Devices({}));
    for (const pb::DeviceInfo& device : devices.devices()) FP_RETURN_IF_ERROR(store_.AdoptDevice(device));
    pb::RejectedRequest next;
    next.set_limit(1);
    next.set_with_bytes(true);
    while (true) {
      FP_ASSIGN_OR_RETURN(const pb::RejectedList list, source.Rejected(next));
      if (list.records().empty()) return absl::OkStatus();
      FP_RETURN_IF_ERROR(store_.KeepRejected(list.records(0), list.first_bytes()));
      next.set_from_partition(list.records(0).partition());
      next.set_from_offset(list.records(0).offset() + 1);
    }
  }

  Store& store_;
  Archiver* const archiver_;
  const std::optional<WorkerControl> worker_;
};

}  // namespace

std::shared_ptr<Node> MakeLocalNode(Store& store, Archiver* archiver, std::optional<WorkerControl> worker) {
  return std::make_shared<LocalNode>(store, archiver, std::move(worker));
}

}  // namespace fleetprof
