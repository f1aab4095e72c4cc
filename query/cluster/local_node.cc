#include <algorithm>
#include <map>
#include <mutex>
#include <thread>

#include "proto/support/text.h"
#include "query/cluster/cluster.h"
#include "query/series/series_set.h"
#include "query/stacks/stack_reader.h"
#include "store/rescue/check.h"

namespace fleetprof {
namespace {

// Merges the shares of an answer by their numbers, in whatever order threads finish them.
class InOrder {
 public:
  explicit InOrder(const pb::SeriesRequest& request) : set_(request) {}

  absl::Status Add(size_t number, absl::StatusOr<SeriesSet> share) {
    FP_RETURN_IF_ERROR(share.status());
    const std::lock_guard lock(mutex_);
    early_.emplace(number, *std::move(share));
    while (auto due = early_.extract(next_)) {
      ++next_;
      FP_RETURN_IF_ERROR(set_.AddSet(std::move(due.mapped())));
    }
    return absl::OkStatus();
  }
  pb::SeriesList Finish() { return set_.Finish(); }

 private:
  std::mutex mutex_;
  SeriesSet set_;
  std::map<size_t, SeriesSet> early_;
  size_t next_ = 0;
};

class LocalNode final : public Node {
 public:
  LocalNode(Store& store, const SqlEngine& sql, std::optional<WorkerControl> worker)
      : store_(store), sql_(sql), worker_(std::move(worker)) {}

  std::string name() const override { return "the local store"; }
  const pb::WorkerAnnouncement& worker() const override {
    return worker_ ? worker_->identity : pb::WorkerAnnouncement::default_instance();
  }

  absl::StatusOr<pb::Progress> Progress(const pb::Empty& /*request*/) override { return progress(); }

  absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) override {
    const pb::Progress before = progress();
    FP_ASSIGN_OR_RETURN(std::vector<pb::PartList::Entry> entries, store_.ListParts(request));
    const pb::Progress after = progress();
    pb::PartList list;
    for (pb::PartList::Entry& entry : entries) *list.add_entries() = std::move(entry);
    // A partition that was revoked meanwhile took its open parts with it.
    for (const pb::PartitionProgress& partition : before.partitions()) {
      const auto still_owned = [&](const pb::PartitionProgress& later) { return later.tenure() == partition.tenure(); };
      if (std::ranges::any_of(after.partitions(), still_owned)) *list.mutable_progress()->add_partitions() = partition;
    }
    return list;
  }

  absl::Status Sql(const pb::SqlRequest& request, const std::stop_token& cancelled, const RowSink& sink) override {
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Read(request.part()));
    if (!part) return absl::OkStatus();
    return sql_.Run(*part, request.sql(), RangeOf(request), Watchdog::From(request.limit(), cancelled), sink);
  }

  absl::StatusOr<pb::Stacks> Stacks(const pb::StacksRequest& request, const std::stop_token& cancelled) override {
    const Watchdog watchdog = Watchdog::From(request.limit(), cancelled);
    CallTree tree;
    for (const pb::PartRef& ref : request.parts()) {
      FP_ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Read(ref));
      if (part) FP_RETURN_IF_ERROR(ReadStacks(sql_, *part, request, watchdog, tree));
    }
    return tree.Finish();
  }

  absl::StatusOr<pb::SeriesList> Series(const pb::SeriesRequest& request) override {
    const auto shares = static_cast<size_t>((request.parts_size() + kPartsInAShare - 1) / kPartsInAShare);
    static const size_t at_once = std::clamp(std::thread::hardware_concurrency(), 1U, 8U);
    std::atomic<size_t> points = 0;
    std::atomic<size_t> next = 0;
    InOrder merged(request);
    const auto read = [&](size_t /*thread*/) -> absl::Status {
      for (size_t share = next++; share < shares; share = next++) {
        const absl::Status added = merged.Add(share, ReadShare(request, static_cast<int>(share), points));
        if (!added.ok()) next = shares;
        FP_RETURN_IF_ERROR(added);
      }
      return absl::OkStatus();
    };
    for (const absl::Status& status : InParallel(std::min(at_once, shares), read)) FP_RETURN_IF_ERROR(status);
    return merged.Finish();
  }

  absl::StatusOr<pb::DeviceList> Devices(const pb::DevicesRequest& request) override {
    return store_.ListDevices(request.max_processes());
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
    return pb::Empty();
  }

  absl::StatusOr<pb::CheckReport> Check(const pb::Empty& /*request*/) override {
    pb::CheckReport report = CheckStore(store_);
    for (const std::string& damage : worker_ ? worker_->verify_log() : std::vector<std::string>())
      report.add_other_damage(ValidUtf8(damage));
    return report;
  }

 private:
  // What one thread reads at a time. It does not depend on the cores, so that sums are rounded alike everywhere.
  static constexpr int kPartsInAShare = 25;

  absl::StatusOr<SeriesSet> ReadShare(const pb::SeriesRequest& request, int share, std::atomic<size_t>& points) {
    SeriesSet set(request, &points);
    for (int i = share * kPartsInAShare; i < std::min((share + 1) * kPartsInAShare, request.parts_size()); ++i) {
      FP_ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, Read(request.parts(i), request.name()));
      if (part) FP_RETURN_IF_ERROR(set.AddPart(*part));
    }
    return set;
  }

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
  bool IsDeleted(const std::string& part_key) const {
    const auto deletions = store_.catalog().DeletionsOf(part_key.substr(0, part_key.rfind('\0') + 1));
    return deletions.ok() && std::ranges::any_of(*deletions, [&](const pb::DeletionEntry& deletion) {
             return std::ranges::count(deletion.parts(), part_key) != 0;
           });
  }

  // Null if it was deleted since it was listed. Retention does that all the time, and the answer lacks nothing for it.
  absl::StatusOr<std::unique_ptr<PartReader>> Read(const pb::PartRef& ref, std::string_view only_tracks = {}) {
    absl::StatusOr<std::unique_ptr<PartReader>> found = store_.ReadPart(ref.key(), only_tracks);
    if (absl::IsNotFound(found.status()) && IsDeleted(ref.key())) return nullptr;
    FP_ASSIGN_OR_RETURN(std::unique_ptr<PartReader> part, std::move(found));
    if (part->info().last_offset() < ref.last_offset())
      return absl::UnavailableError("the part is being decoded again");
    return part;
  }

  Store& store_;
  const SqlEngine& sql_;
  const std::optional<WorkerControl> worker_;
};

}  // namespace

std::shared_ptr<Node> MakeLocalNode(Store& store, const SqlEngine& sql, std::optional<WorkerControl> worker) {
  return std::make_shared<LocalNode>(store, sql, std::move(worker));
}

}  // namespace fleetprof
