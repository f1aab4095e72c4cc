#include "query/cluster/query_service.h"

#include <algorithm>
#include <map>
#include <set>

#include "proto/support/text.h"
#include "query/cluster/instances.h"
#include "query/cluster/leaders.h"
#include "query/cluster/sql_fan_out.h"
#include "query/series/series_set.h"
#include "query/sql/reducer.h"
#include "query/stacks/call_tree.h"
#include "store/catalog/devices.h"

namespace fleetprof {
namespace {

bool HasWorkerFailed(const Coverage& coverage) {
  return std::ranges::any_of(coverage.missing, [](const Coverage::Missing& missing) {
    return missing.kind == "worker" && !missing.partition;
  });
}

// A worker may die, or hand a part over, between the plan and the work. Another plan then finds it elsewhere.
template <typename Ask>
auto AskAgainIfAWorkerFailed(Ask ask) {
  auto answer = ask();
  if (answer.ok() && HasWorkerFailed(answer->coverage)) answer = ask();
  return answer;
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

std::vector<const PlannedPart*> HeldParts(const Plan& plan) {
  std::vector<const PlannedPart*> parts;
  for (const PlannedSession& session : plan.sessions) {
    for (const PlannedPart& part : session.parts) {
      if (!part.holders.empty()) parts.push_back(&part);
    }
  }
  return parts;
}

template <typename Request>
Request WithinScope(const Scope& scope, Request request) {
  if (scope.selector.has_from_ns()) request.set_from_ns(scope.selector.from_ns());
  if (scope.selector.has_to_ns()) request.set_to_ns(scope.selector.to_ns());
  return request;
}

// Asks each part's first holder, and for those that fail, the next.
template <typename Request, typename Ask, typename Merged>
absl::Status Gather(std::vector<const PlannedPart*> parts, const Request& request, Ask ask, Merged& merged,
                    Coverage& coverage) {
  for (size_t attempt = 0; !parts.empty(); ++attempt) {
    std::map<Node*, std::vector<const PlannedPart*>> by_node;
    for (const PlannedPart* part : std::exchange(parts, {})) by_node[part->holders[attempt].get()].push_back(part);
    const std::vector<std::pair<Node*, std::vector<const PlannedPart*>>> shares(by_node.begin(), by_node.end());
    auto answers = InParallel(shares.size(), [&](size_t i) {
      Request share = request;
      for (const PlannedPart* part : shares[i].second) *share.add_parts() = part->ref();
      return std::invoke(ask, *shares[i].first, share);
    });
    for (size_t i = 0; i < shares.size(); ++i) {
      if (!IsNodeTrouble(answers[i].status())) {
        FP_RETURN_IF_ERROR(answers[i].ok() ? merged.AddAnswer(*std::move(answers[i])) : answers[i].status());
        continue;
      }
      const size_t before = parts.size();
      std::ranges::copy_if(shares[i].second, std::back_inserter(parts),
                           [&](const PlannedPart* part) { return attempt + 1 < part->holders.size(); });
      if (parts.size() - before < shares[i].second.size()) coverage.NoteFailure(*shares[i].first, answers[i].status());
    }
  }
  return absl::OkStatus();
}

// For questions that every node answers from its whole store. One whole replica is enough.
template <typename Response, typename Call>
Answer<std::vector<Response>> AskAll(const Plan& plan, Call call) {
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
      answer.coverage.NoteFailure(*node, reason);
  }
  return answer;
}

}  // namespace

absl::StatusOr<Plan> QueryService::Sessions(const Scope& scope) const {
  FP_ASSIGN_OR_RETURN(Plan plan, MakePlan(cluster_, scope.selector, scope.wait));
  if (MayHaveRaced(plan)) {
    FP_ASSIGN_OR_RETURN(plan, MakePlan(cluster_, scope.selector, scope.wait));
  }
  if (!scope.devices.empty())
    std::erase_if(plan.sessions, [&](const PlannedSession& each) { return !scope.HasDevice(each.header().device()); });
  const pb::Selector& selector = scope.selector;
  if (selector.session_id().empty()) return plan;
  if (!plan.sessions.empty()) {
    NoteSessionLosses(plan);
    return plan;
  }
  const std::string name = selector.session_id() + (selector.instance().empty() ? "" : "@" + selector.instance());
  const bool is_narrowed = !selector.device().empty() || !scope.devices.empty() || !selector.labels().empty();
  if (plan.coverage.complete())
    return Error(Code::kNotFound, "there is no session '{}'{}", name, is_narrowed ? " of that device and labels" : "");
  return Error(Code::kUnavailable, "no session '{}' is known, but {}", name, plan.coverage.missing.front().message);
}

absl::StatusOr<Plan> QueryService::PlanToRead(Scope scope) const {
  scope.selector.set_is_brief(true);
  FP_ASSIGN_OR_RETURN(Plan plan, Sessions(scope));
  if (scope.selector.session_id().empty()) {
    DropCopies(plan);
    NoteSessionLosses(plan);
  }
  return plan;
}

absl::StatusOr<Coverage> QueryService::Sql(const SqlQuestion& question, const Watchdog& watchdog,
                                           const RowSink& sink) const {
  FP_ASSIGN_OR_RETURN(pb::SqlResult header, sql_.Describe(question.sql, watchdog));
  if (question.scope.selector.session_id().empty()) header = WithSession({}, header);
  uint64_t rows = 0;
  const RowSink limited = [&](const pb::SqlResult& batch) {
    const uint64_t room = question.max_rows - std::exchange(rows, rows + batch.rows());
    if (batch.rows() <= room) return sink(batch);
    FP_RETURN_IF_ERROR(sink(FirstRows(batch, room)));
    return Error(Code::kResourceExhausted, "the result has over {} rows; add a LIMIT, or raise max_rows",
                 question.max_rows);
  };
  if (question.reduce.empty()) {
    FP_RETURN_IF_ERROR(sink(header));
    return SqlRows(question, header, watchdog, limited);
  }
  Reducer reducer(watchdog);
  FP_RETURN_IF_ERROR(reducer.Start(header, question.reduce));
  FP_ASSIGN_OR_RETURN(Coverage coverage, SqlRows(question, header, watchdog, std::bind_front(&Reducer::Add, &reducer)));
  FP_RETURN_IF_ERROR(reducer.Finish(limited));
  return coverage;
}

absl::StatusOr<Coverage> QueryService::SqlRows(const SqlQuestion& question, const pb::SqlResult& header,
                                               const Watchdog& watchdog, const RowSink& sink) const {
  bool has_rows = false;
  const auto pass_on = [&](const PlannedPart& part, const pb::SqlResult& batch) {
    has_rows = true;
    const pb::SqlResult rows =
        question.scope.selector.session_id().empty() ? WithSession(part.info.session(), batch) : batch;
    if (rows.columns_size() == header.columns_size()) return sink(rows);
    return absl::FailedPreconditionError("a worker of another version has other columns; name the columns");
  };
  pb::SqlRequest request = WithinScope(question.scope, pb::SqlRequest());
  request.set_sql(question.sql);
  for (bool is_first = true;; is_first = false) {
    FP_ASSIGN_OR_RETURN(Plan plan, PlanToRead(question.scope));
    Coverage& coverage = plan.coverage;
    FP_RETURN_IF_ERROR(FanOutSql(HeldParts(plan), request, watchdog, pass_on, coverage));
    // Rows that were sent cannot be taken back.
    if (is_first && !has_rows && HasWorkerFailed(coverage)) continue;
    coverage.warnings.insert(coverage.warnings.end(), header.warnings().begin(), header.warnings().end());
    if (plan.sessions.empty()) coverage.warnings.emplace_back("no session is selected");
    for (const PlannedSession& session : plan.sessions) {
      if (session.parts.size() == 1) continue;
      coverage.warnings.push_back(
          fmt::format("session {} went on after it was sealed, so it has {} parts, each with ids of its own; the query "
                      "ran on each in turn",
                      SessionName(session.header()), session.parts.size()));
    }
    return coverage;
  }
}

absl::StatusOr<Answer<std::vector<pb::SeriesList>>> QueryService::Series(
    const Scope& scope, const std::vector<pb::SeriesRequest>& requests) const {
  return AskAgainIfAWorkerFailed([&]() -> absl::StatusOr<Answer<std::vector<pb::SeriesList>>> {
    FP_ASSIGN_OR_RETURN(const Plan plan, PlanToRead(scope));
    Answer<std::vector<pb::SeriesList>> answer{.coverage = plan.coverage};
    for (const pb::SeriesRequest& asked : requests) {
      const pb::SeriesRequest request = WithinScope(scope, asked);
      SeriesSet set(request);
      FP_RETURN_IF_ERROR(Gather(HeldParts(plan), request, &Node::Series, set, answer.coverage));
      answer.data.push_back(set.Finish());
    }
    return answer;
  });
}

absl::StatusOr<Answer<std::vector<Ranked>>> QueryService::Top(const Scope& scope, pb::SeriesRequest request, Figure by,
                                                              size_t limit) const {
  request = WithinScope(scope, std::move(request));
  request.set_summary_only(true);
  // It needs every sample, where the others need only the summaries of blocks.
  request.set_with_trend(by == Figure::kGrowth);
  return AskAgainIfAWorkerFailed([&]() -> absl::StatusOr<Answer<std::vector<Ranked>>> {
    FP_ASSIGN_OR_RETURN(const Plan plan, PlanToRead(scope));
    Answer<std::vector<Ranked>> answer{.coverage = plan.coverage};
    // A node that failed is not waited for again in later rounds. Each entry has one thread at a time.
    std::map<const Node*, absl::Status> troubles;
    for (const PlannedPart* part : HeldParts(plan)) {
      for (const auto& holder : part->holders) troubles.try_emplace(holder.get());
    }
    const auto ask = [&](Node& node, const pb::SeriesRequest& share) -> absl::StatusOr<pb::SeriesList> {
      absl::Status& trouble = troubles.at(&node);
      FP_RETURN_IF_ERROR(trouble);
      absl::StatusOr<pb::SeriesList> list = node.Series(share);
      trouble = list.status();
      return list;
    };
    const auto read = [&](std::vector<const PlannedPart*> parts) -> absl::StatusOr<pb::SeriesList> {
      SeriesSet set(request);
      FP_RETURN_IF_ERROR(Gather(std::move(parts), request, ask, set, answer.coverage));
      return set.Finish();
    };
    FP_ASSIGN_OR_RETURN(answer.data, FindLeaders(HeldParts(plan), request, by, limit, read));
    return answer;
  });
}

absl::StatusOr<Answer<std::vector<ProcessUse>>> QueryService::Processes(Scope scope, size_t limit) const {
  const std::vector<pb::SeriesRequest> requests = ProcessUseRequests();
  // All processes of a fleet are too many to hold, so first the devices are found that have the greatest.
  std::set<std::string> devices;
  Coverage coverage;
  for (size_t resource = 0; resource < ProcessUse::kResources; ++resource) {
    FP_ASSIGN_OR_RETURN(const auto leaders, Top(scope, requests[resource], Figure::kNow, limit));
    for (const Ranked& leader : leaders.data) devices.insert(leader.device);
    if (coverage.complete()) coverage = leaders.coverage;
  }
  if (devices.empty()) return Answer<std::vector<ProcessUse>>{.coverage = coverage};
  scope.devices.assign(devices.begin(), devices.end());
  FP_ASSIGN_OR_RETURN(const auto lists, Series(scope, requests));
  return Answer<std::vector<ProcessUse>>{ListProcessUse(lists.data, limit),
                                         coverage.complete() ? lists.coverage : coverage};
}

absl::StatusOr<Answer<pb::Stacks>> QueryService::Stacks(const Scope& scope, pb::StacksRequest& request,
                                                        const Watchdog& watchdog) const {
  const auto ask = [&](Node& node, pb::StacksRequest share) {
    *share.mutable_limit() = watchdog.limit();
    return node.Stacks(share, watchdog.cancelled);
  };
  const auto gather = [&]() -> absl::StatusOr<Answer<pb::Stacks>> {
    FP_ASSIGN_OR_RETURN(Plan plan, PlanToRead(scope));
    CallTree tree;
    FP_RETURN_IF_ERROR(Gather(HeldParts(plan), WithinScope(scope, request), ask, tree, plan.coverage));
    return Answer<pb::Stacks>{tree.Finish(), plan.coverage};
  };
  FP_ASSIGN_OR_RETURN(Answer<pb::Stacks> answer, AskAgainIfAWorkerFailed(gather));
  if (!request.type().empty()) return answer;
  const auto types = answer.data.types();
  for (const pb::Stacks::Type& type : types) {
    request.set_type(type.name());
    FP_ASSIGN_OR_RETURN(answer, AskAgainIfAWorkerFailed(gather));
    if (!answer.data.frames().empty()) break;
  }
  return answer;
}

absl::StatusOr<Plan> QueryService::PlanToAskAll(Nanos wait) const {
  pb::Selector any;
  any.set_limit(1);
  any.set_is_brief(true);
  return MakePlan(cluster_, any, wait);
}

void QueryService::MeasureLag(const Plan& plan, Fleet& fleet) const {
  const Nanos now = plan.coverage.as_of_ns;
  const Nanos recently = now - (gauge_lifetime_ / 2);
  // The log has received nothing before this that is still unread.
  Nanos read_until = std::ranges::count(plan.coverage.missing, "log", &Coverage::Missing::kind) == 0 ? now : 0;
  EndOffsets suspects;
  for (const auto& [partition, place] : plan.unread) {
    const auto& [progress, end] = place;
    if (!progress) {
      ++fleet.lagging_partitions;
      read_until = 0;
      continue;
    }
    fleet.unread_records += end - progress->next_offset();
    if (progress->receipt_ns() < recently) suspects[partition] = progress->next_offset();
  }
  // A partition that was idle also has an old last record, so the log is asked about the next.
  const auto lagging = suspects.empty() ? std::vector<Partition>() : cluster_.received_before(suspects, recently);
  if (!lagging.ok()) read_until = 0;
  for (const Partition partition : lagging.value_or(std::vector<Partition>())) {
    ++fleet.lagging_partitions;
    read_until = std::min(read_until, plan.unread.at(partition).first.value_or(pb::PartitionProgress()).receipt_ns());
  }
  fleet.live_from = now - gauge_lifetime_;
  fleet.silent_before = read_until - gauge_lifetime_;
}

absl::StatusOr<Answer<Fleet>> QueryService::Devices(Nanos wait, uint32_t max_processes) const {
  FP_ASSIGN_OR_RETURN(const Plan plan, PlanToAskAll(wait));
  pb::DevicesRequest request;
  request.set_max_processes(max_processes);
  const auto lists = AskAll<pb::DeviceList>(plan, [&](Node& node) { return node.Devices(request); });
  std::map<std::string, pb::DeviceInfo> devices;
  for (const pb::DeviceList& list : lists.data) {
    for (const pb::DeviceInfo& device : list.devices()) MergeDevice(device, devices[device.session().device()]);
  }
  Answer<Fleet> answer{.coverage = lists.coverage};
  uint64_t deferred = 0;
  for (const pb::DeviceList& list : lists.data) deferred += list.deferred_parts();
  if (deferred != 0) {
    answer.coverage.missing.push_back(
        {"part", fmt::format("the gauges of {} are missing, for want of memory; raise --memory-mb, or add workers",
                             Counted(deferred, "open session"))});
  }
  MeasureLag(plan, answer.data);
  for (auto& [name, device] : devices) {
    DropGaugesBefore(answer.data.live_from, device);
    answer.data.devices.push_back(std::move(device));
  }
  return answer;
}

absl::StatusOr<Answer<pb::RejectedList>> QueryService::Rejected(const pb::RejectedRequest& request, Nanos wait) const {
  FP_ASSIGN_OR_RETURN(const Plan plan, PlanToAskAll(wait));
  const auto lists = AskAll<pb::RejectedList>(plan, [&](Node& node) { return node.Rejected(request); });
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
