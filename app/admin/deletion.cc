#include "app/admin/deletion.h"

#include <set>
#include <thread>

#include "app/admin/status.h"
#include "ingest/log/deletion_records.h"
#include "query/read/planner.h"

namespace fleetprof {
namespace {

constexpr uint32_t kSessionsInAPage = 500;

class Deleter {
 public:
  Deleter(const Cluster& cluster, LogWriter* log, const DeletionRequest& request)
      : cluster_(cluster), log_(log), request_(request) {}

  absl::StatusOr<Deleted> Run() {
    FP_ASSIGN_OR_RETURN(const EndOffsets ends, cluster_.end_offsets());
    if (log_ != nullptr && ends.empty())
      return absl::FailedPreconditionError("this server cannot see the whole log; ask the query service");
    partitions_ = ends.size();
    pb::Selector any;
    any.set_listing(pb::Selector::NOTHING);
    FP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(cluster_.places(), any, request_.wait));
    deleted_.coverage.as_of_ns = plan.coverage.as_of_ns;
    std::ranges::copy_if(
        plan.coverage.missing, std::back_inserter(deleted_.coverage.missing),
        [](const Coverage::Missing& missing) { return !missing.is_for_good && missing.kind != "part"; });
    if (request_.only_missing) FP_RETURN_IF_ERROR(FindMissing());
    FP_ASSIGN_OR_RETURN(nodes_, cluster_.nodes());
    for (const auto& [source, reason] : plan.silent) {
      const auto node = std::ranges::find(nodes_, source->name(), &Node::name);
      if (node == nodes_.end()) continue;
      failures_[*node] = reason;
      nodes_.erase(node);
    }
    for (const std::shared_ptr<Node>& node : nodes_) FP_RETURN_IF_ERROR(DeleteWhatItLists(node));
    if (last_receipt_ns_ != 0 && cluster_.describe_expiry) {
      const absl::StatusOr<std::string> expiry = cluster_.describe_expiry(last_receipt_ns_);
      deleted_.coverage.warnings.push_back(expiry.ok()
                                               ? *expiry
                                               : "the raw records stay in the topic until its retention drops them: " +
                                                     MessageOf(expiry.status()));
    }
    if (request_.is_dry_run || deleted_.sessions.empty()) return deleted_;
    FP_RETURN_IF_ERROR(AwaitOwners());
    pb::DeleteRequest last;
    last.set_reclaims_space(true);
    TellAll(last);
    for (const auto& [node, reason] : failures_) {
      deleted_.coverage.missing.push_back({"worker", fmt::format("{} has not finished; it follows when it can, but run "
                                                                 "this again then for sessions that only it knows: {}",
                                                                 node->name(), MessageOf(reason))});
    }
    return deleted_;
  }

 private:
  // Twice, since a part that is being moved may seem missing once.
  absl::Status FindMissing() {
    FP_ASSIGN_OR_RETURN(const std::set<std::string> before, ListMissing());
    FP_ASSIGN_OR_RETURN(missing_, ListMissing());
    std::erase_if(missing_, [&](const std::string& session) { return !before.contains(session); });
    return absl::OkStatus();
  }

  absl::StatusOr<std::set<std::string>> ListMissing() const {
    const auto is_missing = [](const PlannedPart& part) {
      return part.holders.empty() && part.info.state() != pb::PartInfo::OPEN;
    };
    std::set<std::string> found;
    pb::Selector page = request_.selector;
    page.set_limit(kSessionsInAPage);
    while (true) {
      FP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(cluster_.places(), page, request_.wait));
      if (!plan.silent.empty()) {
        return Error(Code::kFailedPrecondition,
                     "{} is not answering, and may hold them; start it, or drain it with --forget",
                     plan.silent.front().first->name());
      }
      if (plan.sessions.empty()) return found;
      for (const PlannedSession& session : plan.sessions) {
        if (std::ranges::any_of(session.parts, is_missing)) found.insert(SessionKey(session.header()));
      }
      page.set_after_id(plan.sessions.back().header().id());
      page.set_after_instance(plan.sessions.back().header().instance());
    }
  }

  absl::Status DeleteWhatItLists(const std::shared_ptr<Node>& node) {
    pb::Selector page = request_.selector;
    page.set_limit(kSessionsInAPage);
    while (true) {
      const absl::StatusOr<pb::PartList> list = node->Parts(page);
      if (!list.ok()) deleted_.coverage.NoteFailure(node->name(), list.status());
      if (!list.ok() || list->entries().empty()) return absl::OkStatus();
      std::map<std::string, std::vector<pb::PartInfo>> sessions;
      for (const pb::PartList::Entry& entry : list->entries())
        sessions[SessionKey(entry.part().session())].push_back(entry.part());
      std::erase_if(sessions,
                    [&](const auto& entry) { return request_.only_missing && !missing_.contains(entry.first); });
      for (const auto& [key, parts] : sessions) Note(key, parts);
      if (!request_.is_dry_run && !sessions.empty()) FP_RETURN_IF_ERROR(Delete(sessions));
      page.set_after_id(list->entries().rbegin()->part().session().id());
      page.set_after_instance(list->entries().rbegin()->part().session().instance());
    }
  }

  void Note(const std::string& key, const std::vector<pb::PartInfo>& parts) {
    deleted_.sessions[key] = NameOnly(parts.front().session());
    for (const pb::PartInfo& part : parts) {
      if (part.partition() != kNoPartition)
        last_receipt_ns_ = std::max({last_receipt_ns_, part.last_receipt_ns(), part.relabelled_ns()});
    }
  }

  // The log first: it alone ends open parts, and reaches the workers that are away.
  absl::Status Delete(const std::map<std::string, std::vector<pb::PartInfo>>& sessions) {
    std::vector<OutgoingRecord> records;
    pb::DeleteRequest direct;
    for (const auto& [key, parts] : sessions) {
      AddDeletionRecords(parts, partitions_, /*is_expiry=*/false, records);
      pb::DeletionEntry& deletion = *direct.add_deletions();
      *deletion.mutable_session() = NameOnly(parts.front().session());
      for (const pb::PartInfo& part : parts) deletion.add_parts(PartKey(part));
    }
    if (log_ != nullptr) FP_RETURN_IF_ERROR(log_->Append(records));
    TellAll(direct);
    return log_ == nullptr && !failures_.empty() ? failures_.begin()->second : absl::OkStatus();
  }

  void TellAll(const pb::DeleteRequest& request) {
    const auto told = InParallel(nodes_.size(), [&](size_t i) {
      return failures_.contains(nodes_[i]) ? failures_.at(nodes_[i]) : nodes_[i]->Delete(request).status();
    });
    for (size_t i = 0; i < nodes_.size(); ++i) {
      if (!told[i].ok()) failures_[nodes_[i]] = told[i];
    }
  }

  // Of every replica, since each drops its own open parts.
  absl::Status AwaitOwners() {
    FP_ASSIGN_OR_RETURN(const EndOffsets ends, cluster_.end_offsets());
    const Nanos deadline = SaturatingAdd(SteadyNow(), request_.wait);
    const auto is_behind = [&](const pb::PartitionProgress& own) {
      return ends.contains(own.partition()) && own.next_offset() < ends.at(own.partition());
    };
    for (const std::shared_ptr<Node>& node : nodes_) {
      while (std::ranges::any_of(node->Progress({}).value_or(pb::Progress()).partitions(), is_behind)) {
        if (SteadyNow() >= deadline) {
          deleted_.coverage.missing.push_back(
              {"worker", fmt::format("{} is behind the log; open sessions go once it has caught up", node->name())});
          break;
        }
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    }
    return absl::OkStatus();
  }

  const Cluster& cluster_;
  LogWriter* const log_;
  const DeletionRequest& request_;
  size_t partitions_ = 0;
  // Of the sessions' records in the log.
  Nanos last_receipt_ns_ = 0;
  Nodes nodes_;
  std::set<std::string> missing_;
  std::map<std::shared_ptr<Node>, absl::Status> failures_;
  Deleted deleted_;
};

}  // namespace

absl::StatusOr<Deleted> DeleteSessions(const Cluster& cluster, LogWriter* log, const DeletionRequest& request) {
  const pb::Selector& selector = request.selector;
  if (selector.session_id().empty() && selector.device().empty() && selector.labels().empty() && !request.only_missing)
    return absl::InvalidArgumentError("say what to delete: a session, a device, a label, or what is missing");
  FP_ASSIGN_OR_RETURN(Deleted deleted, Deleter(cluster, log, request).Run());
  if (deleted.sessions.empty() && deleted.coverage.complete()) return absl::NotFoundError("there is no such session");
  return deleted;
}

}  // namespace fleetprof
