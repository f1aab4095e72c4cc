#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "query/timeline/marks.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxLanesAtOnce = 100;
constexpr uint32_t kMaxPixelsAcross = 4000;

absl::StatusOr<Scope> ReadTimelineScope(const HttpRequest& http) {
  if (!http.Find("session") && !http.Find("device")) return absl::InvalidArgumentError("session or device is required");
  return ReadScope(http);
}

void WriteLane(const TimelineLane& lane, JsonWriter& json) {
  json.Key("id").Text(lane.id).Key("kind").Text(lane.kind).Key("rows").Int(lane.rows).Key("levels").Int(lane.levels);
  for (const auto& [field, value] : lane.fields) json.Key(field).Text(value);
}

absl::StatusOr<HttpReply> GetLanes(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadTimelineScope(http));
  FP_ASSIGN_OR_RETURN(const Watchdog watchdog, ReadWatchdog(http));
  std::vector<TimeRange> recorded;
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Ask(scope, Reader::Need::kTables, [&](Reading& reading) {
    recorded = RecordedTimes(reading.plan());
    return ListLanes(queries.sql().schema(), reading, RangeOf(scope.selector), watchdog);
  }));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("lanes").Array([&] {
      for (const TimelineLane& lane : answer.data) json.Object([&] { WriteLane(lane, json); });
    });
    json.Key("recorded").Array([&] {
      for (const TimeRange& span : recorded) json.Array([&] { json.Seconds(span.from).Seconds(span.to); });
    });
  });
}

void WriteMarks(const LaneMarks& lane, Nanos origin, JsonWriter& json) {
  json.Key("names").Array([&] {
    for (const std::string& name : lane.names) json.Text(name);
  });
  json.Key("marks").Open('[');
  for (const auto& [row, level, name, rows] : lane.marks) {
    json.Open('[');
    json.Int(WrappingSub(row.start, origin)).Int(WrappingSub(row.end, row.start)).Int(level).Int(name).Int(rows);
    json.Int(row.is_unfinished ? 1 : 0).Close(']');
  }
  json.Close(']');
}

absl::StatusOr<HttpReply> GetMarks(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadTimelineScope(http));
  FP_ASSIGN_OR_RETURN(const Watchdog watchdog, ReadWatchdog(http));
  MarksQuestion question{http.All("lane"), RangeOf(scope.selector)};
  FP_ASSIGN_OR_RETURN(question.pixels, http.Count("pixels", 1000, kMaxPixelsAcross));
  if (!http.Find("from") || !http.Find("to") || question.range.from < 0)
    return absl::InvalidArgumentError("from and to are required, and may not be before 1970");
  if (question.lanes.empty() || question.lanes.size() > kMaxLanesAtOnce)
    return Error(Code::kInvalidArgument, "give 1 to {} lanes; /api/v1/timeline/lanes lists them", kMaxLanesAtOnce);
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Ask(scope, Reader::Need::kTables, [&](Reading& reading) {
    return ReadMarks(queries.sql().schema(), reading, question, watchdog);
  }));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("from").Seconds(question.range.from).Key("lanes").Array([&] {
      for (size_t i = 0; i < question.lanes.size(); ++i)
        json.Object([&] { WriteMarks(answer.data[i], question.range.from, json.Key("id").Text(question.lanes[i])); });
    });
  });
}

}  // namespace

void AddTimelineRoutes(Router& router, const QueryService& queries) {
  router.Add({"GET", "/api/v1/timeline/lanes", WithScope({"timeout"}), std::bind_front(GetLanes, std::cref(queries))});
  router.Add({"GET", "/api/v1/timeline/marks", WithScope({"lane", "pixels", "timeout"}),
              std::bind_front(GetMarks, std::cref(queries))});
}

}  // namespace fleetprof
