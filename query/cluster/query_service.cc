#include "query/cluster/query_service.h"

#include <algorithm>
#include <map>
#include <set>

#include "query/series/series_set.h"
#include "store/catalog/devices.h"

namespace fleetprof {
namespace {

bool IsNodeTrouble(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsNotFound(status) || absl::IsDataLoss(status);
}

void NoteFailure(const Node& node, const absl::Status& failure, Coverage& coverage) {
  coverage.missing.push_back({"worker", fmt::format("{} failed: {}", node.name(), MessageOf(failure))});
}

// A worker may die, or hand a part over, between the plan and the work. Another plan then finds it elsewhere.
template <typename Ask>
auto AskAgainIfAWorkerFailed(Ask ask) {
  auto answer = ask();
  const auto is_failure = [](const Coverage::Missing& missing) {
    return missing.kind == "worker" && !missing.partition;
  };
  return answer.ok() && std::ranges::any_of(answer->coverage.missing, is_failure) ? ask() : answer;
}

// Each node is listed at another moment, so a part that moves meanwhile can be missed in both.
bool MayHaveRaced(const Plan& plan) {
  const auto lacks_ended_part = [](const PlannedSession& session) {
    return std::ranges::any_of(session.parts, [](const PlannedPart& part) {
      return part.holders.empty() && part.info.state() != pb::PartInfo::OPEN;
    });
  };
  return (plan.has_changed && !plan.coverage.complete()) ||
         (plan.silent.empty() && std::ranges::any_of(plan.sessions, lacks_ended_part));
}

// Asks each part's first holder, and for those that fail, the next.
absl::Status GatherSeries(std::vector<const PlannedPart*> parts, const pb::SeriesRequest& request, SeriesSet& set,
                          Coverage& coverage) {
  for (size_t attempt = 0; !parts.empty(); ++attempt) {
    std::map<Node*, std::vector<const PlannedPart*>> by_node;
    for (const PlannedPart* part : std::exchange(parts, {})) by_node[part->holders[attempt].get()].push_back(part);
    const std::vector<std::pair<Node*, std::vector<const PlannedPart*>>> shares(by_node.begin(), by_node.end());
    const auto answers = InParallel(shares.size(), [&](size_t i) {
      pb::SeriesRequest share = request;
      for (const PlannedPart* part : shares[i].second) *share.add_parts() = part->ref();
      return shares[i].first->Series(share);
    });
    for (size_t i = 0; i < shares.size(); ++i) {
      if (!IsNodeTrouble(answers[i].status())) {
        FP_RETURN_IF_ERROR(answers[i].ok() ? set.AddAnswer(*answers[i]) : answers[i].status());
        continue;
      }
      const size_t before = parts.size();
      std::ranges::copy_if(shares[i].second, std::back_inserter(parts),
                           [&](const PlannedPart* part) { return attempt + 1 < part->holders.size(); });
      if (parts.size() - before < shares[i].second.size()) NoteFailure(*shares[i].first, answers[i].status(), coverage);
    }
  }
  return absl::OkStatus();
}

absl::Status RunSql(const PlannedPart& part, const std::string& sql, Answer<pb::SqlResult>& answer) {
  pb::SqlRequest request;
  *request.mutable_part() = part.ref();
  request.set_sql(sql);
  for (const std::shared_ptr<Node>& node : part.holders) {
    absl::StatusOr<pb::SqlResult> result = node->Sql(request);
    if (IsNodeTrouble(result.status())) {
      if (node == part.holders.back()) NoteFailure(*node, result.status(), answer.coverage);
      continue;
    }
    FP_RETURN_IF_ERROR(result.status());
    if (answer.data.columns().empty()) {
      answer.coverage.warnings.insert(answer.coverage.warnings.end(), result->warnings().begin(),
                                      result->warnings().end());
      answer.data = *std::move(result);
    } else {
      *answer.data.mutable_cells() += result->cells();
    }
    break;
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Plan> QueryService::Sessions(const Scope& scope) const {
  FP_ASSIGN_OR_RETURN(Plan plan, MakePlan(cluster_, scope.selector, scope.wait));
  if (MayHaveRaced(plan)) {
    FP_ASSIGN_OR_RETURN(plan, MakePlan(cluster_, scope.selector, scope.wait));
  }
  const pb::Selector& selector = scope.selector;
  if (selector.session_id().empty()) return plan;
  if (!plan.sessions.empty()) {
    NoteSessionLosses(plan);
    return plan;
  }
  const std::string name = selector.session_id() + (selector.instance().empty() ? "" : "@" + selector.instance());
  if (plan.coverage.complete()) return Error(Code::kNotFound, "there is no session '{}'", name);
  return Error(Code::kUnavailable, "no session '{}' is known, but {}", name, plan.coverage.missing.front().message);
}

absl::StatusOr<Answer<pb::SqlResult>> QueryService::Sql(const Scope& scope, const std::string& sql) const {
  return AskAgainIfAWorkerFailed([&] { return SqlOnce(scope, sql); });
}

absl::StatusOr<Answer<std::vector<pb::SeriesList>>> QueryService::Series(
    const Scope& scope, const std::vector<pb::SeriesRequest>& requests) const {
  return AskAgainIfAWorkerFailed([&] { return SeriesOnce(scope, requests); });
}

absl::StatusOr<Answer<pb::SqlResult>> QueryService::SqlOnce(const Scope& scope, const std::string& sql) const {
  FP_CHECK(!scope.selector.session_id().empty());
  FP_ASSIGN_OR_RETURN(const Plan plan, Sessions(scope));
  Answer<pb::SqlResult> answer{.coverage = plan.coverage};
  const std::vector<PlannedPart>& parts = plan.sessions.front().parts;
  for (const PlannedPart& part : parts) FP_RETURN_IF_ERROR(RunSql(part, sql, answer));
  if (parts.size() > 1) {
    answer.coverage.warnings.push_back(
        fmt::format("the session went on after it was sealed, so it has {} parts, each with ids of its own; the query "
                    "ran on each in turn",
                    parts.size()));
  }
  return answer;
}

absl::StatusOr<Answer<std::vector<pb::SeriesList>>> QueryService::SeriesOnce(
    const Scope& scope, std::vector<pb::SeriesRequest> requests) const {
  FP_ASSIGN_OR_RETURN(Plan plan, Sessions(scope));
  if (scope.selector.session_id().empty()) {
    DropSupersededInstances(plan);
    NoteSessionLosses(plan);
  }
  std::vector<const PlannedPart*> parts;
  for (const PlannedSession& session : plan.sessions) {
    for (const PlannedPart& part : session.parts) {
      if (!part.holders.empty()) parts.push_back(&part);
    }
  }
  Answer<std::vector<pb::SeriesList>> answer{.coverage = plan.coverage};
  for (pb::SeriesRequest& request : requests) {
    if (scope.selector.has_from_ns()) request.set_from_ns(scope.selector.from_ns());
    if (scope.selector.has_to_ns()) request.set_to_ns(scope.selector.to_ns());
    SeriesSet set(request);
    FP_RETURN_IF_ERROR(GatherSeries(parts, request, set, answer.coverage));
    answer.data.push_back(set.Finish());
  }
  return answer;
}

template <typename Response, typename Call>
absl::StatusOr<Answer<std::vector<Response>>> QueryService::AskAll(Nanos wait, Call call) const {
  pb::Selector any;
  any.set_limit(1);
  FP_ASSIGN_OR_RETURN(const Plan plan, MakePlan(cluster_, any, wait));
  Answer<std::vector<Response>> answer{.coverage = {plan.coverage.as_of_ns, plan.coverage.missing}};
  auto responses = InParallel(plan.nodes.size(), [&](size_t i) { return call(*plan.nodes[i]); });
  auto failures = plan.silent;
  std::set<std::string> whole_replicas;
  for (size_t i = 0; i < responses.size(); ++i) {
    responses[i].ok() ? answer.data.push_back(*std::move(responses[i]))
                      : failures.push_back({plan.nodes[i], responses[i].status()});
    whole_replicas.insert(plan.nodes[i]->worker().replica());
  }
  for (const auto& [node, reason] : failures) whole_replicas.erase(node->worker().replica());
  for (const auto& [node, reason] : failures) {
    const auto names_it = [&, &failed = *node](const Coverage::Missing& missing) {
      return missing.message.starts_with(failed.name() + ' ');
    };
    if (whole_replicas.empty() && std::ranges::none_of(plan.coverage.missing, names_it))
      NoteFailure(*node, reason, answer.coverage);
  }
  return answer;
}

absl::StatusOr<Answer<pb::DeviceList>> QueryService::Devices(Nanos wait) const {
  FP_ASSIGN_OR_RETURN(const auto lists, AskAll<pb::DeviceList>(wait, [](Node& node) { return node.Devices({}); }));
  std::map<std::string, pb::DeviceInfo> devices;
  for (const pb::DeviceList& list : lists.data) {
    for (const pb::DeviceInfo& device : list.devices()) MergeDevice(device, devices[device.session().device()]);
  }
  Answer<pb::DeviceList> answer{.coverage = lists.coverage};
  for (auto& [name, device] : devices) {
    DropExpiredGauges(lists.coverage.as_of_ns, device);
    *answer.data.add_devices() = std::move(device);
  }
  return answer;
}

absl::StatusOr<Answer<pb::RejectedList>> QueryService::Rejected(const pb::RejectedRequest& request, Nanos wait) const {
  FP_ASSIGN_OR_RETURN(const auto lists,
                      AskAll<pb::RejectedList>(wait, [&](Node& node) { return node.Rejected(request); }));
  Answer<pb::RejectedList> answer{.coverage = lists.coverage};
  // Replicas reject the same records.
  std::map<std::pair<Partition, Offset>, const pb::RejectedRecord*> records;
  for (const pb::RejectedList& list : lists.data) {
    for (const pb::RejectedRecord& record : list.records()) records[{record.partition(), record.offset()}] = &record;
    if (!list.records().empty() && records.begin()->second == &list.records(0))
      answer.data.set_first_bytes(list.first_bytes());
  }
  for (const auto& [place, record] : records) {
    if (static_cast<uint32_t>(answer.data.records_size()) < request.limit()) *answer.data.add_records() = *record;
  }
  return answer;
}

}  // namespace fleetprof
