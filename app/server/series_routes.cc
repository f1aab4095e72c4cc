#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/track_names.h"
#include "query/export/session_json.h"
#include "query/series/aggregate.h"
#include "query/series/ranking.h"
#include "query/series/series_set.h"

namespace fleetprof {
namespace {

constexpr uint32_t kMaxListed = 1'000'000;

// What the routes read from their parameters.
struct Question {
  Scope scope;
  pb::SeriesRequest request;
  std::vector<Aggregate> aggregates = {Aggregate::kLast};
};

absl::StatusOr<Question> ReadQuestion(const HttpRequest& http) {
  Question question;
  pb::SeriesRequest& request = question.request;
  FP_ASSIGN_OR_RETURN(question.scope, ReadScope(http));
  request.set_name(http.Find("name").value_or(""));
  FP_RETURN_IF_ERROR(ParseLabels(http.All("match"), *request.mutable_labels()));
  for (const std::string_view label :
       {tracks::kPidLabel, tracks::kProcessLabel, tracks::kProgramLabel, tracks::kGpuLabel}) {
    if (const auto value = http.Find(label)) AddLabel(*request.mutable_labels(), std::string(label), *value);
  }
  if (const auto text = http.Find("step")) {
    FP_ASSIGN_OR_RETURN(const Nanos step, ParseDuration(*text));
    request.set_step_ns(step);
  }
  if (request.step_ns() != 0) {
    // The default keeps spikes.
    FP_ASSIGN_OR_RETURN(question.aggregates, ParseAggregates(http.Find("agg").value_or("max")));
  } else if (http.Find("agg")) {
    return absl::InvalidArgumentError("agg needs a step");
  }
  return question;
}

void WriteNumber(const Number& number, JsonWriter& json) {
  std::holds_alternative<double>(number) ? json.Real(std::get<double>(number)) : json.Int(std::get<int64_t>(number));
}

void WriteIdentity(const pb::Series& series, JsonWriter& json) {
  json.Key("device").Text(series.device()).Key("name").Text(series.name()).Key("unit").Text(series.unit());
  WriteLabels(series.labels(), json);
}

void WritePoint(JsonWriter& json, Nanos time, const std::vector<Number>& values) {
  json.Array([&] {
    json.Seconds(time);
    for (const Number& value : values) WriteNumber(value, json);
  });
}

void WriteSeries(const pb::SeriesList& list, const Question& question, JsonWriter& json) {
  json.Array([&] {
    for (const pb::Series& series : list.series()) {
      json.Object([&] {
        WriteIdentity(series, json);
        json.Key("points").Array([&] {
          ForEachPoint(series, question.request.step_ns(), question.aggregates,
                       std::bind_front(WritePoint, std::ref(json)));
        });
      });
    }
  });
}

// Writes `series`, and `other` with what the parameter top leaves out.
void WriteLargest(pb::SeriesList& list, uint32_t top, const Question& question, JsonWriter& json) {
  const pb::SeriesList rest = KeepLargest(list, top);
  WriteSeries(list, question, json.Key("series"));
  json.Key("other").Open('[');
  for (const auto& [device, points] : SumByDevice(rest, question.request.step_ns(), question.aggregates)) {
    pb::Series identity;
    identity.set_device(device);
    identity.set_name(rest.series(0).name());
    identity.set_unit(rest.series(0).unit());
    json.Open('{');
    WriteIdentity(identity, json);
    json.Key("points").Open('[');
    for (const auto& [time, values] : points) WritePoint(json, time, values);
    json.Close(']').Close('}');
  }
  json.Close(']');
}

void WriteCounter(const pb::Series& series, JsonWriter& json) {
  WriteIdentity(series, json);
  const Summary summary = BucketOf(series, 0);
  json.Key("start").Seconds(summary.first_time).Key("end").Seconds(summary.last_time).Key("count").Int(summary.count);
  for (const auto& [name, aggregate] : {std::pair("min", Aggregate::kMin),
                                        {"max", Aggregate::kMax},
                                        {"mean", Aggregate::kMean},
                                        {"last", Aggregate::kLast}}) {
    WriteNumber(Evaluate(aggregate, summary, series.is_real()), json.Key(name));
  }
}

absl::StatusOr<HttpReply> ListCounters(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(Question question, ReadQuestion(http));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, http.Count("limit", 10'000, kMaxListed));
  FP_ASSIGN_OR_RETURN(const uint32_t after, http.Count("after", 0, UINT32_MAX / 2));
  question.request.set_summary_only(true);
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Series(question.scope, {question.request}));
  const auto& all = answer.data[0].series();
  const int end = static_cast<int>(std::min<uint32_t>(all.size(), after + limit));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("counters").Array([&] {
      for (int i = static_cast<int>(after); i < end; ++i) json.Object([&] { WriteCounter(all[i], json); });
    });
    end < all.size() ? json.Key("next").Text(std::to_string(end)) : json.Key("next").Null();
  });
}

absl::StatusOr<HttpReply> GetSeries(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Question question, ReadQuestion(http));
  if (question.request.name().empty())
    return absl::InvalidArgumentError("name is required; /api/v1/counters lists the names");
  FP_ASSIGN_OR_RETURN(const uint32_t top, http.Count("top", 0, kMaxListed));
  FP_ASSIGN_OR_RETURN(auto answer, queries.Series(question.scope, {question.request}));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    top == 0 ? WriteSeries(answer.data[0], question, json.Key("series"))
             : WriteLargest(answer.data[0], top, question, json);
  });
}

absl::StatusOr<HttpReply> GetGpuMemory(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(Question question, ReadQuestion(http));
  FP_ASSIGN_OR_RETURN(const uint32_t top, http.Count("top", 0, kMaxListed));
  const std::string by = http.Find("by").value_or("process");
  pb::SeriesRequest& request = question.request;
  if (by == "process") {
    request.set_name(std::string(tracks::kGpuProcessMemory));
    request.set_sum_over(std::string(tracks::kGpuLabel));
  } else if (by == "gpu" || by == "window") {
    request.set_name(std::string(by == "gpu" ? tracks::kGpuMemory : tracks::kGpuWindowMemory));
  } else {
    return Error(Code::kInvalidArgument, "by is '{}'; use process, gpu or window", by);
  }
  pb::SeriesRequest total;
  total.set_name(std::string(tracks::kGpuMemory));
  total.set_sum_over(std::string(tracks::kGpuLabel));
  total.set_step_ns(request.step_ns());
  if (const auto gpu = http.Find(tracks::kGpuLabel))
    AddLabel(*total.mutable_labels(), std::string(tracks::kGpuLabel), *gpu);

  FP_ASSIGN_OR_RETURN(auto answer, queries.Series(question.scope, {request, total}));
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    WriteLargest(answer.data[0], top, question, json);
    WriteSeries(answer.data[1], question, json.Key("totals"));
  });
}

void WriteRanked(const Ranked& entry, Figure by, JsonWriter& json) {
  entry.members == 0 ? json.Key("device").Text(entry.device) : json.Key("members").Int(entry.members);
  WriteLabels(entry.labels, json);
  json.Key("value").Real(entry.figures[static_cast<size_t>(by)]);
  for (size_t i = 0; i < kFigureNames.size(); ++i) json.Key(kFigureNames[i]).Real(entry.figures[i]);
  json.Key("start").Seconds(entry.span.from).Key("end").Seconds(entry.span.to);
}

absl::StatusOr<HttpReply> GetTop(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(Question question, ReadQuestion(http));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, http.Count("limit", 10, kMaxListed));
  const std::string rank = http.Find("rank").value_or("max");
  const auto* named = std::ranges::find(kFigureNames, rank);
  if (named == kFigureNames.end())
    return Error(Code::kInvalidArgument, "rank is '{}'; use max, last, mean, growth or now", rank);
  const auto figure = static_cast<Figure>(named - kFigureNames.begin());
  const std::string by = http.Find("by").value_or("process");
  if (by != "process" && by != "program" && by != "device" && by != "series")
    return Error(Code::kInvalidArgument, "by is '{}'; use process, program, device or series", by);

  pb::SeriesRequest& request = question.request;
  const bool is_whole = by == "device" && !http.Find(tracks::kProcessLabel) && !http.Find(tracks::kPidLabel) &&
                        !http.Find(tracks::kProgramLabel);
  if (request.name().empty()) request.set_name(std::string(is_whole ? tracks::kGpuMemory : tracks::kGpuProcessMemory));
  if (by == "process") request.set_sum_over(std::string(tracks::kGpuLabel));
  request.set_sum_all(by == "device" || by == "program");
  request.set_sum_by_program(by == "program");
  request.set_session_label(http.Find("group").value_or(""));
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Top(question.scope, request, figure, limit));
  const std::vector<Ranked>& ranked = answer.data;
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    json.Key("name").Text(request.name()).Key("unit").Text(ranked.empty() ? "" : ranked[0].unit).Key("top").Array([&] {
      for (const Ranked& entry : ranked) json.Object([&] { WriteRanked(entry, figure, json); });
    });
  });
}

absl::StatusOr<HttpReply> ListProcesses(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(const Scope scope, ReadScope(http));
  FP_ASSIGN_OR_RETURN(const uint32_t limit, http.Count("limit", 20, kMaxListed));
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Processes(scope, limit));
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
    parameters.insert(parameters.end(), {"pid", "process", "program", "gpu", "match"});
    router.Add({"GET", path, WithScope(std::move(parameters)), std::bind_front(handle, std::cref(queries))});
  };
  add("/api/v1/counters", {"name", "limit", "after"}, ListCounters);
  add("/api/v1/counters/series", {"name", "top", "step", "agg"}, GetSeries);
  add("/api/v1/gpu/memory", {"by", "top", "step", "agg"}, GetGpuMemory);
  add("/api/v1/top", {"name", "by", "rank", "group", "limit"}, GetTop);
  router.Add({"GET", "/api/v1/processes", WithScope({"limit"}), std::bind_front(ListProcesses, std::cref(queries))});
}

}  // namespace fleetprof
