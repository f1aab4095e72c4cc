#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/track_names.h"
#include "query/series/comparison.h"

namespace fleetprof {
namespace {

// The request's, with the baseline's labels, devices and times in place of those that they name.
absl::StatusOr<Scope> ReadBaseline(const HttpRequest& http) {
  HttpRequest changed{.parameters = http.parameters};
  bool differs = http.Find("baseline").has_value();
  for (const std::string name : {"device", "from", "to"}) {
    const bool has_time = name != "device" && (http.Find("baseline_from") || http.Find("baseline_to"));
    if (!has_time && !http.Find("baseline_" + name)) continue;
    differs = true;
    changed.parameters.erase(name);
    for (const std::string& value : http.All("baseline_" + name)) changed.parameters.emplace(name, value);
  }
  if (!differs)
    return absl::InvalidArgumentError("name a baseline: a label such as build=41, a device, or a time range");
  // It ends where the time that is compared with it begins.
  if (http.Find("baseline_from") && !http.Find("baseline_to")) {
    if (!http.Find("from"))
      return absl::InvalidArgumentError("a baseline from some time on needs an end, or a `from` after it");
    changed.parameters.emplace("to", *http.Find("from"));
  }
  FP_ASSIGN_OR_RETURN(Scope scope, ReadScope(changed));
  Matchers own;
  FP_RETURN_IF_ERROR(ParseMatchers(http.All("baseline"), own));
  for (const pb::Matcher& matcher : own) MatcherOf(matcher.key(), *scope.selector.mutable_label_matchers()) = matcher;
  return scope;
}

// What is in the baseline is not compared with it.
void LeaveOut(const HttpRequest& http, const pb::Selector& baseline, pb::Selector& selector) {
  if (http.Find("baseline_from") || http.Find("baseline_to")) {
    if (!selector.has_from_ns()) selector.set_from_ns(SaturatingAdd(baseline.to_ns(), 1));
    return;
  }
  if (http.Find("baseline_device") && !selector.has_device_matcher())
    *selector.mutable_device_matcher()->mutable_excluded() = baseline.device_matcher().patterns();
  for (const pb::Matcher& matcher : baseline.label_matchers()) {
    if (std::ranges::count(selector.label_matchers(), matcher.key(), &pb::Matcher::key) != 0) continue;
    pb::Matcher& opposite = MatcherOf(matcher.key(), *selector.mutable_label_matchers());
    *(matcher.patterns().empty() ? opposite.mutable_patterns() : opposite.mutable_excluded()) =
        matcher.patterns().empty() ? matcher.excluded() : matcher.patterns();
  }
}

void WriteCompared(const Compared& row, JsonWriter& json) {
  row.program.empty() ? json.Key("program").Null() : json.Key("program").Text(row.program);
  json.Key("unit").Text(row.unit);
  json.Key("baseline").Real(row.baseline.mean).Key("baseline_devices").Int(row.baseline.devices);
  json.Key("value").Real(row.candidate.mean).Key("devices").Int(row.candidate.devices);
  json.Key("change").Real(row.change).Key("low").Real(row.low).Key("high").Real(row.high);
  json.Key("is_worse").Bool(row.is_worse);
}

absl::StatusOr<HttpReply> GetComparison(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(Scope scope, ReadScope(http));
  FP_ASSIGN_OR_RETURN(const Scope baseline, ReadBaseline(http));
  LeaveOut(http, baseline.selector, scope.selector);
  FP_ASSIGN_OR_RETURN(const bool lower_is_worse, ReadSwitch(http, "lower_is_worse"));
  const std::string by = http.Find("by").value_or("program");
  if (by != "program" && by != "device") return Error(Code::kInvalidArgument, "by is '{}'; use program or device", by);
  const std::string figure = http.Find("figure").value_or("mean");
  if (figure != "mean" && figure != "max")
    return Error(Code::kInvalidArgument, "figure is '{}'; use mean or max", figure);
  SeriesQuery query{.grouping = by == "program" ? Grouping::kProgram : Grouping::kDevice};
  FP_ASSIGN_OR_RETURN(query.labels, ReadTrackMatchers(http));
  const bool is_whole = by == "device" && query.labels.empty();
  query.names = {http.Find("name").value_or(std::string(is_whole ? tracks::kGpuMemory : tracks::kGpuProcessMemory))};

  const auto read = [&](const Scope& side) {
    query.range = RangeOf(side.selector);
    return queries.Ask(side, Reader::Need::kSeries,
                       [&](Reading& reading) { return ReadDeviceFigures(reading, query, figure == "max"); });
  };
  FP_ASSIGN_OR_RETURN(Answer<DeviceFigures> before, read(baseline));
  FP_ASSIGN_OR_RETURN(const Answer<DeviceFigures> after, read(scope));
  before.coverage.Add(after.coverage);
  return AnswerReply(before.coverage, [&](JsonWriter& json) {
    json.Key("name").Text(query.names[0]).Key("comparison").Array([&] {
      for (const Compared& row : Compare(before.data, after.data, lower_is_worse))
        json.Object([&] { WriteCompared(row, json); });
    });
  });
}

}  // namespace

void AddCompareRoute(Router& router, const QueryService& queries) {
  router.Add({"GET",
              "/api/v1/compare",
              {"name", "by", "figure", "lower_is_worse", "baseline", "baseline_device", "baseline_from", "baseline_to",
               "process", "program", "gpu", "match", "device", "label", "from", "to", "wait"},
              std::bind_front(GetComparison, std::cref(queries))});
}

}  // namespace fleetprof
