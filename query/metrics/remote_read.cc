// The numbers are the fields of Prometheus's ReadRequest and ReadResponse, and of the messages in them.
#include "query/metrics/remote_read.h"

#include <re2/re2.h>
#include <snappy.h>
#include <protozero/pbf_writer.hpp>

#include <set>

#include "proto/support/wire.h"
#include "query/metrics/families.h"
#include "query/series/series_set.h"

namespace fleetprof {
namespace {

constexpr char kNameLabel[] = "__name__";
// Every track, in its own unit.
constexpr char kTrackMetric[] = "fleetprof_track";
constexpr size_t kMaxReadRequestBytes = size_t{1} << 20;
// The NaN that ends a series. Without it, Prometheus counts a process for five minutes after its exit.
constexpr uint64_t kStaleMarker = 0x7FF0000000000002;

struct Matcher {
  enum Type : uint8_t { kEqual, kNotEqual, kRegex, kNotRegex };

  int64_t type = kEqual;
  std::string name;
  std::string value;
  std::shared_ptr<const RE2> pattern;

  bool Accepts(const std::string& text) const {
    return (pattern ? RE2::FullMatch(text, *pattern) : text == value) == (type == kEqual || type == kRegex);
  }
};

struct ReadQuery {
  int64_t from_ms = 0;
  int64_t to_ms = 0;
  std::vector<Matcher> matchers;

  bool Accepts(const std::string& name, const std::string& value) const {
    return std::ranges::all_of(matchers, [&](const Matcher& m) { return m.name != name || m.Accepts(value); });
  }
  // Empty if no matcher demands one.
  std::string ValueOf(std::string_view name) const {
    const auto found =
        std::ranges::find_if(matchers, [&](const Matcher& m) { return m.name == name && m.type == Matcher::kEqual; });
    return found == matchers.end() ? "" : found->value;
  }
};

Matcher ReadMatcher(Wire wire) {
  Matcher matcher;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: matcher.type = wire.Int(); break;
      case 2: matcher.name = wire.Bytes(); break;
      case 3: matcher.value = wire.Bytes(); break;
      default: wire.Skip();
    }
  }
  if (matcher.type == Matcher::kEqual || matcher.type == Matcher::kNotEqual) return matcher;
  matcher.pattern = std::make_shared<RE2>(matcher.value, RE2::Quiet);
  if (!matcher.pattern->ok()) throw Wire::Malformed("a matcher's regular expression is not valid");
  return matcher;
}

std::vector<ReadQuery> ReadQueries(Wire request) {
  std::vector<ReadQuery> queries;
  while (request.Next()) {
    if (request.field() != 1) {
      request.Skip();
      continue;
    }
    ReadQuery& query = queries.emplace_back();
    for (Wire wire = request.Message(); wire.Next();) {
      switch (wire.field()) {
        case 1: query.from_ms = wire.Int(); break;
        case 2: query.to_ms = wire.Int(); break;
        case 3: query.matchers.push_back(ReadMatcher(wire.Message())); break;
        default: wire.Skip();
      }
    }
  }
  return queries;
}

Nanos FromMilliseconds(int64_t time) {
  constexpr int64_t kMost = std::numeric_limits<Nanos>::max() / kMillisecond;
  return std::clamp(time, -kMost, kMost) * kMillisecond;
}

// A gauge has the labels that a scrape gives it. Null stands for kTrackMetric.
prometheus::Labels HistoryLabels(const pb::Series& series, const tracks::Gauge* gauge, const ReadQuery& query) {
  // The job is whichever was asked for, so that `required_matchers` can keep history apart from what was scraped.
  prometheus::Labels labels = {{kNameLabel, std::string(gauge != nullptr ? gauge->metric : kTrackMetric)},
                               {"device", series.device()},
                               {"job", query.ValueOf("job")}};
  if (gauge == nullptr) labels.insert({{"name", series.name()}, {"unit", series.unit()}});
  for (const pb::Label& label : series.labels()) {
    const std::string& key = label.key();
    if (gauge == nullptr || (key != tracks::kStartedLabel && key != tracks::kBootLabel && key != tracks::kPidUseLabel))
      labels.emplace(key, label.value());
  }
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

// By millisecond; of two samples in one, the later stays.
using History = std::map<prometheus::Labels, std::map<int64_t, double>>;

// By device and GPU, when its processes were listed.
using Listings = std::map<std::pair<std::string, std::string>, std::set<Nanos>>;

std::string GpuOf(const pb::Series& series) {
  const auto label = std::ranges::find(series.labels(), tracks::kGpuLabel, &pb::Label::key);
  return label == series.labels().end() ? "" : label->value();
}

int64_t ToMilliseconds(Nanos time) { return FloorTo(time, kMillisecond) / kMillisecond; }

void MarkAbsences(const pb::Series& process, const Listings& listings, std::map<int64_t, double>& samples) {
  const auto found = listings.find({process.device(), GpuOf(process)});
  if (found == listings.end()) return;
  const std::set<Nanos>& listed = found->second;
  for (int i = 0; i < process.times_size(); ++i) {
    // A sample that is in no listing only reports a change.
    const auto next = listed.upper_bound(process.times(i));
    if (!listed.contains(process.times(i)) || next == listed.end()) continue;
    if (i + 1 == process.times_size() || process.times(i + 1) > *next)
      samples.emplace(ToMilliseconds(*next), std::bit_cast<double>(kStaleMarker));
  }
}

void AddHistory(const pb::Series& series, const tracks::Gauge* gauge, const ReadQuery& query, const Listings& listings,
                History& history) {
  if (gauge != nullptr && series.unit() != gauge->unit) return;
  const prometheus::Labels labels = HistoryLabels(series, gauge, query);
  const auto accepts = [&](const Matcher& m) { return m.Accepts(labels.contains(m.name) ? labels.at(m.name) : ""); };
  if (!std::ranges::all_of(query.matchers, accepts)) return;
  std::map<int64_t, double>& samples = history[labels];
  for (int i = 0; i < series.times_size(); ++i) {
    const double value = ToDouble(series.last(i), series.is_real());
    samples[ToMilliseconds(series.times(i))] = gauge != nullptr ? InBaseUnits(value, gauge->unit) : value;
  }
  if (gauge != nullptr && labels.contains(std::string(tracks::kPidLabel))) MarkAbsences(series, listings, samples);
}

// One for each gauge; and if any is of processes, then those that give the Listings.
std::vector<pb::SeriesRequest> HistoryRequests(const std::vector<const tracks::Gauge*>& gauges,
                                               const ReadQuery& query) {
  std::vector<pb::SeriesRequest> requests;
  const auto add = [&](std::string_view name, bool is_gauge, std::initializer_list<std::string_view> keys) {
    pb::SeriesRequest& request = requests.emplace_back();
    request.set_name(std::string(name));
    request.set_without_applications(is_gauge);
    for (const std::string_view key : keys) {
      if (const std::string value = query.ValueOf(key); !value.empty())
        AddLabel(*request.mutable_labels(), std::string(key), value);
    }
  };
  for (const tracks::Gauge* gauge : gauges) {
    add(gauge != nullptr ? std::string(gauge->track) : query.ValueOf("name"), gauge != nullptr,
        {tracks::kPidLabel, tracks::kGpuLabel});
  }
  const auto is_of_processes = [](const tracks::Gauge* gauge) {
    return gauge != nullptr &&
           (gauge->track == tracks::kGpuProcessMemory || gauge->track == tracks::kGpuProcessUtilisation);
  };
  if (std::ranges::none_of(gauges, is_of_processes)) return requests;
  for (const std::string_view name : {tracks::kGpuMemory, tracks::kGpuUp}) add(name, true, {tracks::kGpuLabel});
  return requests;
}

absl::StatusOr<History> ReadHistory(const QueryService& queries, const ReadQuery& query, Nanos wait,
                                    bool allow_partial) {
  Scope scope{.wait = wait};
  scope.selector.set_device(query.ValueOf("device"));
  scope.selector.set_from_ns(FromMilliseconds(query.from_ms));
  scope.selector.set_to_ns(SaturatingAdd(FromMilliseconds(query.to_ms), kMillisecond - 1));
  std::vector<const tracks::Gauge*> gauges;
  for (const tracks::Gauge& gauge : tracks::kGauges) {
    if (query.Accepts(kNameLabel, std::string(gauge.metric))) gauges.push_back(&gauge);
  }
  if (query.Accepts(kNameLabel, kTrackMetric)) gauges.push_back(nullptr);
  if (gauges.empty()) return History();
  FP_ASSIGN_OR_RETURN(const auto answer, queries.Series(scope, HistoryRequests(gauges, query)));
  for (const Coverage::Missing& missing : answer.coverage.missing) {
    // What never arrived is a gap in the series, as a failed scrape is.
    if (!allow_partial && missing.kind != "records" && !missing.is_for_good)
      return absl::UnavailableError("the answer would be incomplete: " + missing.message);
  }
  Listings listings;
  for (size_t i = gauges.size(); i < answer.data.size(); ++i) {
    for (const pb::Series& series : answer.data[i].series())
      listings[{series.device(), GpuOf(series)}].insert(series.times().begin(), series.times().end());
  }
  History history;
  for (size_t i = 0; i < gauges.size(); ++i) {
    for (const pb::Series& series : answer.data[i].series()) AddHistory(series, gauges[i], query, listings, history);
  }
  return history;
}

std::string EncodeHistory(const History& history) {
  std::string bytes;
  protozero::pbf_writer result(bytes);
  for (const auto& [labels, samples] : history) {
    protozero::pbf_writer series(result, 1);
    for (const auto& [name, value] : labels) {
      protozero::pbf_writer label(series, 1);
      label.add_string(1, name);
      label.add_string(2, value);
    }
    for (const auto& [time, value] : samples) {
      protozero::pbf_writer sample(series, 2);
      sample.add_double(1, value);
      sample.add_int64(2, time);
    }
  }
  return bytes;
}

}  // namespace

absl::StatusOr<std::string> RemoteRead(const QueryService& queries, std::string_view request, Nanos wait,
                                       bool allow_partial) {
  size_t size = 0;
  std::string unpacked;
  if (!snappy::GetUncompressedLength(request.data(), request.size(), &size) || size > kMaxReadRequestBytes ||
      !snappy::Uncompress(request.data(), request.size(), &unpacked)) {
    return absl::InvalidArgumentError("the body must be a Prometheus ReadRequest of at most 1 MiB, packed with Snappy");
  }
  std::vector<ReadQuery> asked;
  FP_RETURN_IF_ERROR(Within("the ReadRequest", ReadWire([&] { asked = ReadQueries(Wire(unpacked)); })));
  std::string response;
  for (const ReadQuery& query : asked) {
    FP_ASSIGN_OR_RETURN(const History history, ReadHistory(queries, query, wait, allow_partial));
    protozero::pbf_writer(response).add_message(1, EncodeHistory(history));
    if (response.size() > kMaxSeriesPoints * 32) return absl::ResourceExhaustedError("the queries select too much");
  }
  std::string packed;
  snappy::Compress(response.data(), response.size(), &packed);
  return packed;
}

}  // namespace fleetprof
