// Logs of `nvidia-smi --query-gpu=... --format=csv` and of --query-compute-apps.
#include <absl/container/flat_hash_set.h>
#include <absl/time/time.h>

#include "base/text.h"
#include "ingest/capture/convert/decimals.h"
#include "ingest/capture/convert/timeline_writer.h"
#include "ingest/capture/formats/formats.h"
#include "ingest/capture/lines.h"
#include "proto/track_names.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxCsvLineBytes = size_t{64} << 10;

// The columns that the agent has a track for.
constexpr auto kSmiTracks = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"memory.used", tracks::kGpuMemory},
    {"memory.total", tracks::kGpuCapacity},
    {"memory.reserved", tracks::kGpuReserved},
    {"utilization.gpu", tracks::kGpuUtilisation},
    {"utilization.memory", "gpu.memory.busy"},
    {"temperature.gpu", tracks::kGpuTemperature},
    {"power.draw", tracks::kGpuPower},
    {"power.limit", tracks::kGpuPowerLimit},
    {"clocks.current.graphics", tracks::kGpuClock},
    {"clocks.current.memory", tracks::kGpuMemoryClock},
    {"used_gpu_memory", tracks::kGpuProcessMemory},
    {"used_memory", tracks::kGpuProcessMemory},
});

// It writes the first, and quotes nothing. A spreadsheet that has saved the file may differ in both.
constexpr std::string_view kCsvSeparators = ",;\t";

std::vector<std::string_view> SplitCsv(std::string_view line, char separator) {
  std::vector<std::string_view> fields;
  for (bool has_more = true; has_more;) {
    has_more = line.find(separator) != std::string_view::npos;
    fields.push_back(TakeUntil(line, separator));
  }
  return fields;
}

std::string_view Unquoted(std::string_view field) {
  field = Trim(field);
  return field.size() >= 2 && field.starts_with('"') && field.ends_with('"') ? Trim(field.substr(1, field.size() - 2))
                                                                             : field;
}

struct SmiHeader {
  struct Counter {
    size_t column = 0;
    std::string name;
    std::string unit;
    // 0 if its values have fractions.
    int64_t factor = 0;
  };

  char separator = ',';
  std::vector<std::string> columns;
  std::vector<Counter> counters;

  // Nothing unless it has a column that only nvidia-smi has.
  static std::optional<SmiHeader> Parse(std::string_view line) {
    SmiHeader header;
    bool is_known = false;
    if (const size_t first = line.find_first_of(kCsvSeparators); first != std::string_view::npos)
      header.separator = line[first];
    for (std::string_view field : SplitCsv(line, header.separator)) {
      field = Unquoted(field);
      const std::string_view name = Trim(TakeUntil(field, '['));
      const auto* known = std::ranges::find(kSmiTracks, name, [](const auto& each) { return each.first; });
      const std::string_view unit = name.starts_with("temperature.") ? "C" : TakeUntil(field, ']');
      is_known |= known != kSmiTracks.end() && !unit.empty();
      if (!unit.empty()) {
        header.AddCounter(known != kSmiTracks.end() ? std::string(known->second) : fmt::format("nvidia_smi.{}", name),
                          unit);
      }
      header.columns.emplace_back(name);
    }
    return is_known ? std::optional(std::move(header)) : std::nullopt;
  }

  // The first of those that it has.
  std::optional<size_t> Find(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      if (const auto found = std::ranges::find(columns, name); found != columns.end()) return found - columns.begin();
    }
    return std::nullopt;
  }

 private:
  void AddCounter(std::string name, std::string_view unit) {
    static const std::map<std::string_view, std::pair<std::string_view, int64_t>> units = {
        {"MiB", {tracks::kBytes, 1 << 20}},
        {"MHz", {tracks::kHertz, 1'000'000}},
        {"%", {tracks::kPercent, 0}},
        {"W", {tracks::kWatts, 0}},
        {"C", {tracks::kCelsius, 0}}};
    const auto [ours, factor] = units.contains(unit) ? units.at(unit) : std::pair(unit, int64_t{0});
    counters.push_back({columns.size(), std::move(name), std::string(ours), factor});
  }
};

class NvidiaSmiReader final : public ConvertingReader {
 public:
  NvidiaSmiReader(Lookahead& input, char line_end, bool growing)
      : input_(input), line_end_(line_end), growing_(growing) {}

 private:
  bool Step() override {
    if (is_sending_) {
      is_sending_ = timeline_.Send();
      return is_sending_ || !is_read_;
    }
    out_.Reach(input_.position());
    const std::string_view line = PeekLine(input_, 0, line_end_, kMaxCsvLineBytes);
    if (const std::string_view damage = AddLine(line); !damage.empty())
      out_.AddDamage(std::string(damage), input_.position(), line);
    input_.Take(line.size());
    is_read_ = line.empty();
    is_sending_ = is_read_ || (growing_ && input_.Buffered().find(line_end_) == std::string_view::npos);
    return true;
  }

  // Returns what is wrong with it, if anything.
  std::string_view AddLine(std::string_view whole) {
    // Tabs at its ends may stand between empty fields.
    const std::string_view line = whole.substr(0, whole.find_last_not_of("\r\n") + 1);
    if (line.find_first_not_of(",;\t \r") == std::string_view::npos) return {};
    if (whole.size() > kMaxCsvLineBytes) return "a line is over the limit of 64 KiB";
    // Each run of nvidia-smi that appends to the log writes one.
    if (std::optional<SmiHeader> header =
            std::isdigit(static_cast<unsigned char>(line[0])) == 0 || header_.columns.empty() ? SmiHeader::Parse(line)
                                                                                              : std::nullopt) {
      if (header_.columns.empty()) out_.Add(kTimelinePlugin, "");
      header_ = *std::move(header);
      return {};
    }
    std::vector<std::string_view> fields = SplitCsv(line, header_.separator);
    // Only a name can have separators.
    if (const std::optional<size_t> name = header_.Find({"process_name", "name"});
        name && fields.size() > header_.columns.size()) {
      const auto last = fields.begin() + *name + (fields.size() - header_.columns.size());
      fields[*name] = {fields[*name].begin(), last->end()};
      fields.erase(fields.begin() + *name + 1, last + 1);
    }
    if (fields.size() != header_.columns.size()) return "a line does not have the header's columns";
    const bool ends_in_value = header_.counters.back().column + 1 == fields.size() &&
                               std::isdigit(static_cast<unsigned char>(whole.back())) != 0;
    if (ends_in_value) return "the last line has no end, so its value may be cut";
    for (std::string_view& field : fields) field = Unquoted(field);
    return AddRow(fields);
  }

  std::string_view AddRow(const std::vector<std::string_view>& fields) {
    const auto field = [&](std::initializer_list<std::string_view> names) {
      const std::optional<size_t> column = header_.Find(names);
      return column ? fields[*column] : std::string_view();
    };
    std::optional<Nanos> time;
    if (header_.Find({"timestamp"})) {
      absl::Time parsed;
      if (!absl::ParseTime("%Y/%m/%d %H:%M:%E*S", std::string(field({"timestamp"})), zone_, &parsed, nullptr))
        return "a line's timestamp is not like 2025/03/04 10:00:00.120";
      time = absl::ToUnixNanos(parsed);
      out_.SetWallTime(*time, *time);
    }
    const auto pid = static_cast<int32_t>(ParseInt(field({"pid"})).value_or(0));
    if (header_.Find({"pid"}) && pid <= 0) return "a line has no pid";
    std::string gpu(field({"uuid", "gpu_uuid", "index", "pci.bus_id", "gpu_bus_id"}));
    if (gpu.empty() && pid != 0) gpu = "0";
    FindPoll(time, gpu, pid);
    if (pid != 0) timeline_.Name(pid, 0, field({"process_name", "name"}));
    for (const SmiHeader::Counter& counter : header_.counters) {
      std::string_view text = fields[counter.column];
      // Anything else, such as [N/A], is no sample.
      std::string number(TakeUntil(text, ' '));
      std::ranges::replace(number, ',', '.');
      const std::optional<double> value = ParseReal(number);
      if (!value) continue;
      const TrackId track = timeline_.CounterOf({.name = counter.name,
                                                 .unit = counter.unit,
                                                 .pid = pid,
                                                 .gpu = gpu,
                                                 .is_real = counter.factor == 0,
                                                 .is_snapshot = pid != 0});
      timeline_.AddSample(
          track, pid != 0 ? poll_time_ : time.value_or(poll_time_),
          counter.factor == 0 ? CounterValue(*value) : CounterValue(Scaled(*value, counter.factor).value_or(-1)));
    }
    return {};
  }

  // The rows of one poll are a few milliseconds apart. Without times, polls are taken to be a second apart; and without
  // a column that tells GPUs apart, they are numbered by their place in the poll.
  void FindPoll(std::optional<Nanos> time, std::string& gpu, int32_t pid) {
    const Nanos gap = (gpu.empty() ? 50 : 500) * kMillisecond;
    const bool is_later = time ? *time < last_time_ || WrappingSub(*time, last_time_) >= gap : gpu.empty();
    if (polled_.empty() || is_later || polled_.contains({gpu, pid}) || polled_.size() == kMaxTimelineTracks) {
      poll_time_ = time.value_or(SaturatingAdd(poll_time_, kSecond));
      polled_.clear();
    }
    last_time_ = time.value_or(0);
    if (gpu.empty()) gpu = std::to_string(polled_.size());
    polled_.emplace(gpu, pid);
  }

  Lookahead& input_;
  const char line_end_;
  const bool growing_;
  // The log does not say in which it was written.
  const absl::TimeZone zone_ = absl::LocalTimeZone();
  SmiHeader header_;
  TimelineWriter timeline_{out_};
  bool is_sending_ = false;
  bool is_read_ = false;
  Nanos poll_time_ = 0;
  Nanos last_time_ = 0;
  absl::flat_hash_set<std::pair<std::string, int32_t>> polled_;
};

}  // namespace

MaybeReader MakeNvidiaSmiReader(Lookahead& input, const ReadOptions& options) {
  const TextLayout layout = TextLayout::Of(input, kMaxCsvLineBytes);
  const std::string_view first = PeekLine(input, layout.start, layout.line_end, kMaxCsvLineBytes);
  if (first.size() > kMaxCsvLineBytes || !SmiHeader::Parse(Trim(first))) return nullptr;
  input.Take(layout.start);
  return std::make_unique<NvidiaSmiReader>(input, layout.line_end, options.growing);
}

}  // namespace fleetprof
