#include "query/fleet/fleet_sql.h"

#include <absl/cleanup/cleanup.h>

#include <thread>

#include "proto/fleet_sql.pb.h"

namespace fleetprof {
namespace {

using NewsSink = std::function<absl::Status(const pb::EngineNews&)>;

// One run of the query, by one engine.
class Conversation {
 public:
  Conversation(EnginePool& engines, std::unique_ptr<EngineProcess> engine, const Watchdog& watchdog)
      : engine_(std::move(engine)), watcher_([&engines, &watchdog, this](const std::stop_token& stop) {
          engines.Watch(*engine_, watchdog, stop);
        }) {}

  absl::StatusOr<pb::EngineNeeds> Begin(const std::string& sql, bool as_parquet) {
    pb::EngineQuery query;
    query.set_sql(sql);
    query.set_as_parquet(as_parquet);
    engine_->channels()[0].Send(query);
    FP_ASSIGN_OR_RETURN(const pb::EngineNews news, Listen());
    return news.needs();
  }

  // `reading` is null if the query reads no session. With `may_give_up`, it ends without a row if a source has failed
  // by then, so that the query can run again.
  absl::Status Finish(pb::EngineInput input, Reading* reading, bool may_give_up, const NewsSink& sink) {
    std::vector<std::jthread> suppliers;
    const absl::Cleanup end_suppliers = [this] { engine_->Kill(absl::OkStatus()); };
    if (reading != nullptr) {
      AddSessions(reading->plan(), input);
      for (const EngineChannel& channel : std::span(engine_->channels()).subspan(1))
        suppliers.emplace_back([&, this] { Supply(*reading, channel); });
    }
    engine_->channels()[0].Send(input);
    for (;; may_give_up = false) {
      FP_ASSIGN_OR_RETURN(const pb::EngineNews news, Listen());
      if (news.has_end() || (may_give_up && reading->has_failed())) return absl::OkStatus();
      if (reading != nullptr) reading->Commit();
      FP_RETURN_IF_ERROR(sink(news));
    }
  }

 private:
  absl::StatusOr<pb::EngineNews> Listen() {
    pb::EngineNews news;
    if (!engine_->channels()[0].Receive(news)) return engine_->WhyItEnded();
    FP_RETURN_IF_ERROR(absl::Status(static_cast<Code>(news.end().code()), news.end().message()));
    return news;
  }

  void AddSessions(const Plan& plan, pb::EngineInput& input) {
    for (const PlannedSession& session : plan.sessions) {
      pb::EngineInput::Session& sent = *input.add_sessions();
      *sent.mutable_header() = session.header();
      sent.set_state(session.state());
      for (const PlannedPart& part : session.parts) {
        if (part.holders.empty()) continue;
        parts_.push_back(&part);
        (*sent.add_parts() = part.info).clear_session();
      }
    }
  }

  void Supply(Reading& reading, const EngineChannel& channel) {
    for (pb::EngineFetch request; channel.Receive(request);) {
      std::vector<Wanted> wanted;
      for (const uint32_t number : request.parts()) {
        if (number >= parts_.size()) return engine_->Kill(absl::InternalError("fleetprof-sql is of another version"));
        const PlannedPart* part = parts_[number];
        request.has_want() ? wanted.push_back({request.want(), part})
                           : reading.NoteUnreadable(part->info.session(), absl::DataLossError(request.damage()));
      }
      absl::StatusOr<std::vector<pb::Fetched>> fetched = reading.Fetch(std::move(wanted));
      if (!fetched.ok()) return engine_->Kill(fetched.status());
      pb::FetchReply reply;
      for (pb::Fetched& each : *fetched) *reply.add_fetched() = std::move(each);
      if (!channel.Send(reply)) return engine_->Kill(absl::OkStatus());
    }
  }

  const std::unique_ptr<EngineProcess> engine_;
  std::jthread watcher_;
  std::vector<const PlannedPart*> parts_;
};

// It may keep more than both allow, since the engine applies the conditions too.
Scope Narrowed(Scope scope, const pb::Selector& conditions) {
  pb::Selector& selector = scope.selector;
  const TimeRange range = RangeOf(selector).Within(RangeOf(conditions));
  if (range.from != TimeRange().from) selector.set_from_ns(range.from);
  if (range.to != TimeRange().to) selector.set_to_ns(range.to);
  if (!selector.has_device_matcher() && conditions.has_device_matcher())
    *selector.mutable_device_matcher() = conditions.device_matcher();
  selector.mutable_label_matchers()->MergeFrom(conditions.label_matchers());
  return scope;
}

absl::StatusOr<Coverage> AddDevices(const QueryService& queries, const Scope& scope, pb::EngineInput& input) {
  FP_ASSIGN_OR_RETURN(Answer<Fleet> fleet, queries.Devices(scope, {}));
  for (pb::DeviceInfo& device : fleet.data.devices) {
    pb::EngineInput::Device& sent = *input.add_devices();
    sent.set_state(std::string(Fleet::kStateNames[static_cast<size_t>(fleet.data.StateOf(device))]));
    device.clear_gauge_sets();
    *sent.mutable_info() = std::move(device);
  }
  return std::move(fleet.coverage);
}

absl::StatusOr<Coverage> Converse(const QueryService& queries, EnginePool& engines, const SqlQuestion& question,
                                  bool as_parquet, const Watchdog& watchdog, const NewsSink& sink) {
  const absl::Cleanup start_spare = [&] { engines.StartSpare(); };
  std::optional<Conversation> conversation;
  const auto begin = [&]() -> absl::StatusOr<pb::EngineNeeds> {
    FP_ASSIGN_OR_RETURN(std::unique_ptr<EngineProcess> engine, engines.Take());
    return conversation.emplace(engines, std::move(engine), watchdog).Begin(question.sql, as_parquet);
  };
  FP_ASSIGN_OR_RETURN(const pb::EngineNeeds needs, begin());
  pb::EngineInput input;
  input.set_from_ns(RangeOf(question.scope.selector).from);
  input.set_to_ns(RangeOf(question.scope.selector).to);
  FP_ASSIGN_OR_RETURN(Coverage of_devices,
                      needs.devices() ? AddDevices(queries, question.scope, input) : Coverage{UnixNow()});
  if (!needs.has_sessions()) {
    FP_RETURN_IF_ERROR(conversation->Finish(input, nullptr, /*may_give_up=*/false, sink));
    return of_devices;
  }
  bool is_first = true;
  const auto run = [&](Reading& reading) {
    if (!is_first) FP_RETURN_IF_ERROR(begin().status());
    return conversation->Finish(input, &reading, std::exchange(is_first, false), sink);
  };
  FP_ASSIGN_OR_RETURN(Coverage coverage,
                      queries.Read(Narrowed(question.scope, needs.sessions()),
                                   needs.only_counters() ? Reader::Need::kSamples : Reader::Need::kTables, run));
  coverage.Add(of_devices);
  return coverage;
}

}  // namespace

absl::StatusOr<Coverage> RunFleetSql(const QueryService& queries, EnginePool& engines, const SqlQuestion& question,
                                     const Watchdog& watchdog, const RowSink& sink) {
  const RowSink limited = WithRowLimit(question.max_rows, sink);
  return Converse(queries, engines, question, /*as_parquet=*/false, watchdog,
                  [&](const pb::EngineNews& news) { return limited(news.rows()); });
}

absl::StatusOr<Coverage> RunFleetSqlToParquet(const QueryService& queries, EnginePool& engines,
                                              const SqlQuestion& question, const Watchdog& watchdog,
                                              const std::function<absl::Status(std::string_view)>& sink) {
  return Converse(queries, engines, question, /*as_parquet=*/true, watchdog,
                  [&](const pb::EngineNews& news) { return sink(news.parquet()); });
}

}  // namespace fleetprof
