#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/track_names.h"
#include "query/export/session_json.h"
#include "query/near_names.h"
#include "query/series/counter_page.h"
#include "query/series/largest.h"
#include "query/series/process_use.h"
#include "query/series/ranking.h"

namespace fleetprof {
namespace {

constexpr uint32_t kMaxListed = 1'000'000;
constexpr Reader::Need kSeries = Reader::Need::kSeries;

// What the routes read from their parameters.
struct Question {
  Scope scope;
  SeriesQuery query;
  Aggregates aggregates = {Aggregate::kLast};
};

absl::StatusOr<Question> ReadQuestion(const HttpRequest& http) {
  Question question;
  SeriesQuery& query = question.query;
  FP_ASSIGN_OR_RETURN(question.scope, ReadScope(http));
  query.range = RangeOf(question.scope.selector);
  if (const auto name = http.Find("name"); name && !name->empty()) query.names = {*name};
  FP_ASSIGN_OR_RETURN(query.labels, ReadTrackMatchers(http));
  if (const auto text = http.Find("step")) {
    FP_ASSIGN_OR_RETURN(query.step, ParseDuration(*text));
  }
  if (query.step != 0) {
    // The default keeps spikes.
    FP_ASSIGN_OR_RETURN(question.aggregates, ParseAggregates(http.Find("agg").value_or("max")));
    PrepareFor(question.aggregates, query);
  } else if (http.Find("agg")) {
    return absl::InvalidArgumentError("agg needs a step");
  }
  return question;
}

void WriteNumber(const Number& number, JsonWriter& json) {
  std::holds_alternative<double>(number) ? json.Real(std::get<double>(number)) : json.Int(std::get<int64_t>(number));
}

void WriteIdentity(const Series& series, JsonWriter& json) {
  json.Key("device").Text(series.device).Key("name").Text(series.name).Key("unit").Text(series.id.unit);
  WriteLabels(series.id.Unpack(), json);
}

void WriteSeries(const std::vector<Series>& list, const Aggregates& aggregates, JsonWriter& json) {
  const auto write_point = [&](Nanos time, const std::vector<Number>& values) {
    json.Array([&] {
      json.Seconds(time);
      for (const Number& value : values) WriteNumber(value, json);
    });
  };
  json.Array([&] {
    for (const Series& series : list) {
      json.Object([&] {
        WriteIdentity(series, json);
        json.Key("points").Array([&] { ForEachPoint(series, aggregates, write_point); });
      });
    }
  });
}

void WriteCounter(const Series& series, JsonWriter& json) {
  WriteIdentity(series, json);
  const Step whole = series.Whole();
  json.Key("start").Seconds(whole.first_time).Key("end").Seconds(whole.last_time).Key("count").Int(whole.count);
  for (const auto& [name, aggregate] : {std::pair("min", Aggregate::kMin),
                                        {"max", Aggregate::kMax},
                                        {"mean", Aggregate::kMean},
                                        {"last", Aggregate::kLast}})
    WriteNumber(Evaluate(aggregate, whole, series.id.is_real), json.Key(name));
}

absl::StatusOr<HttpReply> ListCounters(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Question question, ReadQuestion(http));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, http.Count("limit", 10'000, kMaxListed));
  FP_ASSIGN_OR_RETURN(const auto answer,
                      ReadCounterPage(queries, question.scope, question.query, http.Find("after").value_or(""), limit));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("counters").Array([&] {
      for (const Series& series : answer.data.series) json.Object([&] { WriteCounter(series, json); });
    });
    answer.data.next.empty() ? json.Key("next").Null() : json.Key("next").Text(answer.data.next);
  });
}

absl::StatusOr<HttpReply> ListCounterNames(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(http));
  const auto read = [](Reading& reading) { return ReadTrackNames(reading, ListPlannedDevices(reading)); };
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Ask(scope, kSeries, read));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("names").Array([&] {
      for (const auto& entry : answer.data)
        json.Object([&] { json.Key("name").Text(entry.first.first).Key("unit").Text(entry.first.second); });
    });
  });
}

absl::StatusOr<HttpReply> GetSeries(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Question question, ReadQuestion(http));
  if (question.query.names.empty())
    return absl::InvalidArgumentError("name is required; /api/v1/counters/names lists the names");
  FP_ASSIGN_OR_RETURN(const uint32_t top, http.Count("top", 0, kMaxListed));
  const auto read = [&](Reading& reading) -> absl::StatusOr<LargestSeries> {
    const std::vector<PlannedDevice> devices = ListPlannedDevices(reading);
    if (top != 0) return ReadLargest(reading, devices, question.query, question.aggregates, top);
    FP_ASSIGN_OR_RETURN(std::vector<Series> all, ReadAllSeries(reading, devices, question.query));
    if (all.empty() && http.Find(tracks::kProcessLabel)) FP_RETURN_IF_ERROR(ExplainNoSeries(reading, question.query));
    return LargestSeries{std::move(all)};
  };
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Ask(question.scope, kSeries, read));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    WriteSeries(answer.data.series, question.aggregates, json.Key("series"));
    if (top != 0) WriteSeries(answer.data.others, question.aggregates, json.Key("other"));
  });
}

absl::StatusOr<HttpReply> GetGpuMemory(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(Question question, ReadQuestion(http));
  FP_ASSIGN_OR_RETURN(const uint32_t top, http.Count("top", 0, kMaxListed));
  const std::string by = http.Find("by").value_or("process");
  SeriesQuery& query = question.query;
  if (by != "process" && by != "gpu" && by != "window")
    return Error(Code::kInvalidArgument, "by is '{}'; use process, gpu or window", by);
  query.names = {std::string(by == "process" ? tracks::kGpuProcessMemory
                                             : (by == "gpu" ? tracks::kGpuMemory : tracks::kGpuWindowMemory))};
  if (by == "process") query.grouping = Grouping::kOverGpus;
  SeriesQuery total{.names = {std::string(tracks::kGpuMemory)},
                    .grouping = Grouping::kOverGpus,
                    .step = query.step,
                    .range = query.range};
  PrepareFor(question.aggregates, total);
  for (const std::string& pattern : http.All(tracks::kGpuLabel))
    AddPattern(pattern, MatcherOf(tracks::kGpuLabel, total.labels));

  const auto read = [&](Reading& reading) -> absl::StatusOr<std::pair<LargestSeries, std::vector<Series>>> {
    const std::vector<PlannedDevice> devices = ListPlannedDevices(reading);
    FP_ASSIGN_OR_RETURN(LargestSeries largest, ReadLargest(reading, devices, query, question.aggregates, top));
    FP_ASSIGN_OR_RETURN(std::vector<Series> totals, ReadAllSeries(reading, devices, total));
    if (largest.series.empty() && http.Find(tracks::kProcessLabel)) FP_RETURN_IF_ERROR(ExplainNoSeries(reading, query));
    return std::pair(std::move(largest), std::move(totals));
  };
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Ask(question.scope, kSeries, read));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    WriteSeries(answer.data.first.series, question.aggregates, json.Key("series"));
    WriteSeries(answer.data.first.others, question.aggregates, json.Key("other"));
    WriteSeries(answer.data.second, question.aggregates, json.Key("totals"));
  });
}

void WriteRanked(const Ranked& entry, Figure by, JsonWriter& json) {
  entry.members == 0 ? json.Key("device").Text(entry.device) : json.Key("members").Int(entry.members);
  WriteLabels(entry.labels, json);
  json.Key("value").Real(entry.figures[static_cast<size_t>(by)]);
  for (size_t i = 0; i < kFigureNames.size(); ++i) json.Key(kFigureNames[i]).Real(entry.figures[i]);
  json.Key("start").Seconds(entry.span.from).Key("end").Seconds(entry.span.to);
}

absl::StatusOr<RankingQuestion> ReadRanking(const HttpRequest& http, SeriesQuery query) {
  RankingQuestion ranking{.group = http.Find("group").value_or("")};
  FP_ASSIGN_OR_RETURN(ranking.limit, http.Count("limit", 10, kMaxListed));
  FP_ASSIGN_OR_RETURN(ranking.lowest_first, ReadSwitch(http, "lowest"));
  const std::string rank = http.Find("rank").value_or("max");
  const auto* named = std::ranges::find(kFigureNames, rank);
  if (named == kFigureNames.end())
    return Error(Code::kInvalidArgument, "rank is '{}'; use max, last, mean, growth, rate or now", rank);
  ranking.by = static_cast<Figure>(named - kFigureNames.begin());
  const std::string by = http.Find("by").value_or("process");
  const std::map<std::string, Grouping> groupings = {{"process", Grouping::kOverGpus},
                                                     {"program", Grouping::kProgram},
                                                     {"device", Grouping::kDevice},
                                                     {"series", Grouping::kTrack}};
  if (!groupings.contains(by))
    return Error(Code::kInvalidArgument, "by is '{}'; use process, program, device or series", by);
  query.grouping = groupings.at(by);
  const bool is_whole = by == "device" && !http.Find(tracks::kProcessLabel) && !http.Find(tracks::kPidLabel) &&
                        !http.Find(tracks::kProgramLabel);
  if (query.names.empty()) query.names = {std::string(is_whole ? tracks::kGpuMemory : tracks::kGpuProcessMemory)};
  ranking.series = std::move(query);
  return ranking;
}

absl::StatusOr<HttpReply> GetTop(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(Question question, ReadQuestion(http));
  FP_ASSIGN_OR_RETURN(const RankingQuestion ranking, ReadRanking(http, question.query));
  if (question.scope.selector.has_from_ns()) question.scope.selector.set_from_ns(RangeToPlan(ranking).from);
  const auto read = [&](Reading& reading) {
    absl::StatusOr<std::vector<Ranked>> ranked = Rank(reading, ranking);
    if (ranked.ok() && ranked->empty()) ExplainNoSeries(reading, ranking.series).IgnoreError();
    return ranked;
  };
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Ask(question.scope, kSeries, read));
  const std::vector<Ranked>& ranked = answer.data;
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("name")
        .Text(ranking.series.names[0])
        .Key("unit")
        .Text(ranked.empty() ? "" : ranked[0].unit)
        .Key("top")
        .Array([&] {
          for (const Ranked& entry : ranked) json.Object([&] { WriteRanked(entry, ranking.by, json); });
        });
  });
}

absl::StatusOr<HttpReply> ListProcesses(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(http));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, http.Count("limit", 20, kMaxListed));
  const auto read = [&](Reading& reading) { return ListProcessUse(reading, RangeOf(scope.selector), limit); };
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Ask(scope, kSeries, read));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("processes").Open('[');
    for (const ProcessUse& process : answer.data) {
      json.Open('{');
      json.Key("device").Text(process.device);
      WriteLabels(process.labels, json);
      json.Key("time").Seconds(process.time).Key("cpu_percent").Real(process.amounts[ProcessUse::kCpu]);
      json.Key("memory_bytes").Real(process.amounts[ProcessUse::kMemory]);
      json.Key("gpu_memory_bytes").Real(process.amounts[ProcessUse::kGpuMemory]).Close('}');
    }
    json.Close(']');
  });
}

}  // namespace

void AddSeriesRoutes(Router& router, const QueryService& queries) {
  const auto add = [&](const char* path, std::vector<std::string_view> parameters, auto handle) {
    router.Add({"GET", path, WithScope(std::move(parameters)), std::bind_front(handle, std::cref(queries))});
  };
  const auto with_labels = [](std::vector<std::string_view> parameters) {
    parameters.insert(parameters.end(), {"pid", "process", "program", "gpu", "match"});
    return parameters;
  };
  add("/api/v1/counters", with_labels({"name", "limit", "after"}), ListCounters);
  add("/api/v1/counters/names", {}, ListCounterNames);
  add("/api/v1/counters/series", with_labels({"name", "top", "step", "agg"}), GetSeries);
  add("/api/v1/gpu/memory", with_labels({"by", "top", "step", "agg"}), GetGpuMemory);
  add("/api/v1/top", with_labels({"name", "by", "rank", "lowest", "group", "limit"}), GetTop);
  add("/api/v1/processes", {"limit"}, ListProcesses);
}

}  // namespace fleetprof
