#include "app/server/route_support.h"
#include "app/server/routes.h"
#include "proto/track_names.h"
#include "query/export/session_json.h"
#include "query/series/aggregate.h"
#include "query/series/series_set.h"

namespace fleetprof {
namespace {

constexpr uint32_t kMaxListed = 1'000'000;

// What the three routes read from their parameters.
struct Question {
  Scope scope;
  pb::SeriesRequest request;
  Aggregate aggregate = Aggregate::kLast;
};

absl::StatusOr<Question> ReadQuestion(const HttpRequest& http, std::string_view default_aggregate) {
  Question question;
  pb::SeriesRequest& request = question.request;
  FP_ASSIGN_OR_RETURN(question.scope, ReadScope(http));
  request.set_name(http.Find("name").value_or(""));
  FP_RETURN_IF_ERROR(ParseLabels(http.All("match"), *request.mutable_labels()));
  for (const std::string_view label : {tracks::kPidLabel, tracks::kProcessLabel, tracks::kGpuLabel}) {
    if (const auto value = http.Find(label)) AddLabel(*request.mutable_labels(), std::string(label), *value);
  }
  if (const auto text = http.Find("step")) {
    FP_ASSIGN_OR_RETURN(const Nanos step, ParseDuration(*text));
    request.set_step_ns(step);
  }
  if (request.step_ns() != 0) {
    FP_ASSIGN_OR_RETURN(question.aggregate, ParseAggregate(http.Find("agg").value_or(std::string(default_aggregate))));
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

void WriteSeries(const pb::SeriesList& list, const Question& question, JsonWriter& json) {
  const Nanos step = question.request.step_ns();
  const auto write_points = [&](const pb::Series& series) {
    for (int i = 0; i < series.times_size(); ++i) {
      json.Array([&] {
        json.Seconds(step == 0 ? series.times(i) : FloorTo(series.times(i), step));
        WriteNumber(Evaluate(question.aggregate, BucketOf(series, i), series.is_real()), json);
      });
    }
  };
  json.Array([&] {
    for (const pb::Series& series : list.series()) {
      json.Object([&] {
        WriteIdentity(series, json);
        json.Key("points").Array([&] { write_points(series); });
      });
    }
  });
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
  FP_ASSIGN_OR_RETURN(Question question, ReadQuestion(http, ""));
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
  FP_ASSIGN_OR_RETURN(const Question question, ReadQuestion(http, "mean"));
  if (question.request.name().empty())
    return absl::InvalidArgumentError("name is required; /api/v1/counters lists the names");
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Series(question.scope, {question.request}));
  return AnswerReply(answer.coverage,
                     [&](JsonWriter& json) { WriteSeries(answer.data[0], question, json.Key("series")); });
}

absl::StatusOr<HttpReply> GetGpuMemory(const QueryService& queries, const HttpRequest& http) {
  FP_ASSIGN_OR_RETURN(Question question, ReadQuestion(http, "max"));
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
  KeepLargest(answer.data[0], top);
  return AnswerReply(answer.coverage, [&](JsonWriter& json) {
    WriteSeries(answer.data[0], question, json.Key("series"));
    WriteSeries(answer.data[1], question, json.Key("totals"));
  });
}

}  // namespace

void AddSeriesRoutes(Router& router, const QueryService& queries) {
  const auto add = [&](const char* path, std::vector<std::string_view> parameters, auto handle) {
    parameters.insert(parameters.end(),
                      {"session", "device", "label", "from", "to", "pid", "process", "gpu", "match", "wait"});
    router.Add({"GET", path, std::move(parameters), std::bind_front(handle, std::cref(queries))});
  };
  add("/api/v1/counters", {"name", "limit", "after"}, ListCounters);
  add("/api/v1/counters/series", {"name", "step", "agg"}, GetSeries);
  add("/api/v1/gpu/memory", {"by", "top", "step", "agg"}, GetGpuMemory);
}

}  // namespace fleetprof
