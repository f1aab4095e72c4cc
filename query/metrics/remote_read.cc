// The numbers are the fields of Prometheus's ReadRequest and ReadResponse, and of the messages in them.
#include "query/metrics/remote_read.h"

#include <re2/re2.h>
#include <snappy.h>
#include <protozero/pbf_writer.hpp>

#include <set>

#include "base/wire.h"
#include "query/metrics/families.h"
#include "query/metrics/track_metrics.h"
#include "query/series/series_reader.h"

namespace fleetprof {
namespace {

constexpr char kNameLabel[] = "__name__";
constexpr char kIncompleteLabel[] = "incomplete";
// Every track, in its own unit.
constexpr char kTrackMetric[] = "fleetprof_track";
constexpr size_t kMaxReadRequestBytes = size_t{1} << 20;
// The NaN that ends a series. Without it, Prometheus counts a process for five minutes after its exit.
constexpr uint64_t kStaleMarker = 0x7FF0000000000002;

struct ReadMatcher {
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
  std::vector<ReadMatcher> matchers;

  bool Accepts(const std::string& name, const std::string& value) const {
    return std::ranges::all_of(matchers, [&](const ReadMatcher& m) { return m.name != name || m.Accepts(value); });
  }
  // Empty if no matcher demands one.
  std::string ValueOf(std::string_view name) const {
    const auto found = std::ranges::find_if(
        matchers, [&](const ReadMatcher& m) { return m.name == name && m.type == ReadMatcher::kEqual; });
    return found == matchers.end() ? "" : found->value;
  }
};

ReadMatcher ParseMatcher(Wire wire) {
  ReadMatcher matcher;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: matcher.type = wire.Int(); break;
      case 2: matcher.name = wire.Bytes(); break;
      case 3: matcher.value = wire.Bytes(); break;
      default: wire.Skip();
    }
  }
  if (matcher.type == ReadMatcher::kEqual || matcher.type == ReadMatcher::kNotEqual) return matcher;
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
        case 3: query.matchers.push_back(ParseMatcher(wire.Message())); break;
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
prometheus::Labels HistoryLabels(const Series& series, const tracks::Gauge* gauge, const ReadQuery& query) {
  // The job is whichever was asked for, so that `required_matchers` can keep history apart from what was scraped.
  prometheus::Labels labels = {{kNameLabel, std::string(gauge != nullptr ? MetricOf(*gauge).name : kTrackMetric)},
                               {"device", series.device},
                               {"job", query.ValueOf("job")}};
  if (gauge == nullptr) labels.insert({{"name", series.name}, {"unit", series.id.unit}});
  for (const pb::Label& label : series.id.Unpack()) {
    const std::string& key = label.key();
    if (gauge == nullptr || (key != tracks::kStartedLabel && key != tracks::kBootLabel && key != tracks::kPidUseLabel))
      labels.emplace(key, label.value());
  }
  std::erase_if(labels, [](const auto& label) { return label.second.empty(); });
  return labels;
}

// By millisecond; of two samples in one, the later stays.
using History = std::map<prometheus::Labels, std::map<int64_t, double>>;

int64_t ToMilliseconds(Nanos time) { return FloorTo(time, kMillisecond) / kMillisecond; }

// A session in which no process has a GPU has no such track, so the GPUs' own say when processes were listed.
std::string ListingTrackOf(const std::string& name) {
  if (name == tracks::kGpuProcessMemory) return std::string(tracks::kGpuMemory);
  return name == tracks::kGpuProcessUtilisation ? std::string(tracks::kGpuUp) : name;
}

void MarkAbsences(const std::vector<Sample>& own, const std::set<Nanos>& listed, std::map<int64_t, double>& samples) {
  for (size_t i = 0; i < own.size(); ++i) {
    // A sample that is in no listing only reports a change.
    const auto next = listed.upper_bound(own[i].time);
    if (next == listed.begin() || *std::prev(next) != own[i].time || next == listed.end()) continue;
    if (i + 1 == own.size() || own[i + 1].time > *next)
      samples.emplace(ToMilliseconds(*next), std::bit_cast<double>(kStaleMarker));
  }
}

class HistoryReader {
 public:
  explicit HistoryReader(const ReadQuery& query)
      : query_(query), wants_tracks_(query.Accepts(kNameLabel, kTrackMetric)) {
    std::set<std::string> names;
    for (const tracks::Gauge& gauge : tracks::kGauges) {
      if (query.Accepts(kNameLabel, std::string(MetricOf(gauge).name))) names.emplace(gauge.track);
    }
    if (wants_tracks_) names.insert(query.ValueOf("name"));
    for (const std::string& name : std::set(names)) names.insert(ListingTrackOf(name));
    is_empty_ = names.empty();
    if (!names.contains("")) series_.names.assign(names.begin(), names.end());
    series_.range = {FromMilliseconds(query.from_ms), SaturatingAdd(FromMilliseconds(query.to_ms), kMillisecond - 1)};
    series_.with_snapshot_times = true;
    for (const std::string_view key : {tracks::kPidLabel, tracks::kGpuLabel}) {
      if (const std::string value = query.ValueOf(key); !value.empty())
        MatcherOf(key, series_.labels).add_patterns(value);
    }
  }

  bool is_empty() const { return is_empty_; }
  TimeRange range() const { return series_.range; }

  absl::StatusOr<History> Read(Reading& reading) const {
    const std::vector<PlannedDevice> devices = ListPlannedDevices(reading);
    std::vector<SeriesJob> jobs;
    for (const PlannedDevice& device : devices) {
      if (query_.Accepts("device", device.name)) jobs.push_back({&device, &series_});
    }
    std::mutex mutex;
    History history;
    size_t points = 0;
    FP_RETURN_IF_ERROR(ReadSeries(reading, jobs, [&](size_t /*job*/, DeviceSeries found) {
      History own;
      size_t added = 0;
      for (const Series& series : found.series) {
        const std::set<Nanos>& listed = found.snapshot_times[ListingTrackOf(series.name)];
        const tracks::Gauge* gauge =
            series.id.is_application ? nullptr : tracks::FindGauge(series.name, series.id.unit);
        if (gauge != nullptr) added += Add(series, gauge, listed, own);
        if (wants_tracks_) added += Add(series, nullptr, listed, own);
      }
      const std::lock_guard lock(mutex);
      history.merge(own);
      return (points += added) <= kMaxSeriesPoints ? absl::OkStatus() : TooManyPoints(kMaxSeriesPoints);
    }));
    return history;
  }

 private:
  // Returns how many samples that were.
  size_t Add(const Series& series, const tracks::Gauge* gauge, const std::set<Nanos>& listed, History& history) const {
    const prometheus::Labels labels = HistoryLabels(series, gauge, query_);
    const auto accepts = [&](const ReadMatcher& m) {
      return m.name == kIncompleteLabel || m.Accepts(labels.contains(m.name) ? labels.at(m.name) : "");
    };
    if (!std::ranges::all_of(query_.matchers, accepts)) return 0;
    std::map<int64_t, double>& samples = history[labels];
    for (const Sample& sample : series.samples) {
      const double value = ToDouble(sample.value, series.id.is_real);
      samples.insert_or_assign(samples.end(), ToMilliseconds(sample.time),
                               gauge != nullptr ? InBaseUnits(value, gauge->unit) : value);
    }
    if (labels.contains(std::string(tracks::kPidLabel))) MarkAbsences(series.samples, listed, samples);
    return series.samples.size();
  }

  const ReadQuery& query_;
  const bool wants_tracks_;
  bool is_empty_ = false;
  SeriesQuery series_;
};

absl::StatusOr<History> ReadHistory(const QueryService& queries, const ReadQuery& query, Nanos wait,
                                    bool allow_partial) {
  const HistoryReader reader(query);
  if (reader.is_empty()) return History();
  Scope scope{.wait = wait};
  scope.selector.set_device(query.ValueOf("device"));
  scope.selector.set_from_ns(reader.range().from);
  scope.selector.set_to_ns(reader.range().to);
  FP_ASSIGN_OR_RETURN(Answer<History> answer,
                      queries.Ask(scope, Reader::Need::kSeries, std::bind_front(&HistoryReader::Read, &reader)));
  // The protocol has no warnings, and what one device lacks must not take the others' history away.
  std::set<std::string> short_devices;
  for (const Coverage::Missing& missing : answer.coverage.missing) {
    if (!allow_partial && missing.device.empty() && !missing.is_for_good)
      return absl::UnavailableError("the answer would be incomplete: " + missing.message);
    short_devices.insert(missing.device);
  }
  History history;
  while (!answer.data.empty()) {
    auto series = answer.data.extract(answer.data.begin());
    const bool is_short = short_devices.contains("") || short_devices.contains(series.key().at("device"));
    if (is_short) series.key()[kIncompleteLabel] = "true";
    if (query.Accepts(kIncompleteLabel, is_short ? "true" : "")) history.insert(std::move(series));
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
