#include "query/query_service.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text.h"
#include "query/near_names.h"
#include "query/sql/each_session.h"
#include "query/sql/reducer.h"
#include "store/catalog/devices.h"

namespace fleetprof {

RowSink WithRowLimit(uint64_t max_rows, RowSink sink) {
  return [max_rows, sink = std::move(sink), rows = std::make_shared<uint64_t>()](const pb::SqlResult& batch) {
    const uint64_t room = max_rows - std::exchange(*rows, *rows + batch.rows());
    if (batch.rows() <= room) return sink(batch);
    FP_RETURN_IF_ERROR(sink(FirstRows(batch, room)));
    return Error(Code::kResourceExhausted, "the result has over {} rows; add a LIMIT, or raise max_rows", max_rows);
  };
}

Fleet::State Fleet::StateOf(const pb::DeviceInfo& device) const {
  if (LastAlive(device) >= live_from) return State::kLive;
  return LastAlive(device) < silent_before ? State::kSilent : State::kUnknown;
}

absl::StatusOr<Plan> QueryService::Sessions(const Scope& scope) const {
  FP_ASSIGN_OR_RETURN(Plan plan, reader_.List(scope));
  if (plan.sessions.empty() && scope.selector.after_id().empty())
    FP_RETURN_IF_ERROR(ExplainNoSessions(reader_, scope.selector, plan.coverage));
  return plan;
}

absl::StatusOr<Coverage> QueryService::Read(const Scope& scope, Reader::Need need,
                                            const std::function<absl::Status(Reading&)>& attempt) const {
  bool is_empty = false;
  FP_ASSIGN_OR_RETURN(Coverage coverage, reader_.Read(scope, need, [&](Reading& reading) {
    is_empty = reading.plan().sessions.empty() && reading.plan().days.empty();
    return attempt(reading);
  }));
  if (is_empty) FP_RETURN_IF_ERROR(ExplainNoSessions(reader_, scope.selector, coverage));
  return coverage;
}

absl::StatusOr<Coverage> QueryService::Sql(const SqlQuestion& question, const Watchdog& watchdog,
                                           const RowSink& sink) const {
  FP_ASSIGN_OR_RETURN(pb::SqlResult header, sql_.Describe(question.sql, watchdog));
  if (question.scope.selector.session_id().empty()) header = WithSession({}, header);
  const RowSink limited = WithRowLimit(question.max_rows, sink);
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
  const pb::Selector& selector = question.scope.selector;
  const SqlTimes times{RangeOf(selector), /*cuts_tables=*/selector.has_from_ns() || selector.has_to_ns()};
  return Read(question.scope, Reader::Need::kTables, [&](Reading& reading) {
    for (const std::string& warning : header.warnings()) reading.Warn(warning);
    if (reading.plan().sessions.empty()) reading.Warn("no session is selected");
    const auto take = [&](const PlannedSession& session, const pb::SqlResult& rows) {
      return selector.session_id().empty() ? sink(WithSession(session.header(), rows)) : sink(rows);
    };
    return RunOnEachSession(sql_, reading, question.sql, times, watchdog, take);
  });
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
  const auto lagging =
      suspects.empty() ? std::vector<Partition>() : reader_.places().received_before(suspects, recently);
  if (!lagging.ok()) read_until = 0;
  for (const Partition partition : lagging.value_or(std::vector<Partition>())) {
    ++fleet.lagging_partitions;
    read_until = std::min(read_until, plan.unread.at(partition).first.value_or(pb::PartitionProgress()).receipt_ns());
  }
  fleet.live_from = now - gauge_lifetime_;
  fleet.silent_before = read_until - gauge_lifetime_;
}

absl::StatusOr<Answer<Fleet>> QueryService::Devices(const Scope& scope, pb::DevicesRequest page) const {
  *page.mutable_device_matcher() = scope.selector.device_matcher();
  const size_t wanted = page.limit() == 0 ? SIZE_MAX : page.limit();
  Answer<Fleet> answer;
  // Only the merged device has its present labels, so with labels a page may take several rounds.
  for (bool has_more = true; has_more && answer.data.devices.size() < wanted;
       page.set_limit(std::min(4 * page.limit(), 1U << 20))) {
    FP_ASSIGN_OR_RETURN(const auto listed, reader_.ListOfAll(&BlockSource::Devices, page, scope.wait));
    const auto& [plan, lists] = listed;
    std::map<std::string, pb::DeviceInfo> devices;
    uint64_t deferred = 0;
    for (const pb::DeviceList& list : lists) {
      for (const pb::DeviceInfo& device : list.devices()) MergeDevice(device, devices[device.session().device()]);
      deferred += list.deferred_parts();
    }
    has_more = page.limit() != 0 && devices.size() >= page.limit();
    while (has_more && devices.size() > page.limit()) devices.erase(std::prev(devices.end()));
    if (has_more) page.set_after(devices.rbegin()->first);
    if (answer.coverage.complete()) answer.coverage = plan.coverage;
    if (deferred != 0 && std::ranges::count(answer.coverage.missing, "part", &Coverage::Missing::kind) == 0) {
      answer.coverage.missing.push_back(
          {"part", fmt::format("the gauges of {} are missing, for want of memory; raise --memory-mb, or add workers",
                               Counted(deferred, "open session"))});
    }
    answer.data.unread_records = answer.data.lagging_partitions = 0;
    MeasureLag(plan, answer.data);
    for (auto& [name, device] : devices) {
      if (answer.data.devices.size() == wanted || !SelectsLabels(scope.selector, device.session().labels())) continue;
      DropGaugesBefore(answer.data.live_from, device);
      answer.data.devices.push_back(std::move(device));
    }
  }
  return answer;
}

absl::StatusOr<Answer<pb::RejectedList>> QueryService::Rejected(const pb::RejectedRequest& request, Nanos wait) const {
  FP_ASSIGN_OR_RETURN(const auto listed, reader_.ListOfAll(&BlockSource::Rejected, request, wait));
  Answer<pb::RejectedList> answer{.coverage = listed.first.coverage};
  // Replicas reject the same records.
  std::map<std::pair<Partition, Offset>, const pb::RejectedRecord*> records;
  for (const pb::RejectedList& list : listed.second) {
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
