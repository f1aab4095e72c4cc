#include "ingest/agent/sched/triggers.h"

#include <fmt/format.h>

#include <array>
#include <atomic>
#include <charconv>
#include <cmath>
#include <csignal>

#include "proto/track_names.h"

namespace fleetprof::agent {
namespace {

// The number after the first `label` in a file of /proc.
struct ProcCounter {
  std::string_view name;
  std::string_view file;
  std::string_view label;
};

constexpr auto kProcCounters = std::to_array<ProcCounter>({
    {tracks::kMemoryFree, "meminfo", "MemFree:"},
    {tracks::kMemoryAvailable, "meminfo", "MemAvailable:"},
    {"loadavg", "loadavg", ""},
    {"pressure.cpu", "pressure/cpu", "avg10="},
    {"pressure.io", "pressure/io", "avg10="},
    {"pressure.memory", "pressure/memory", "avg10="},
});

std::atomic<uint32_t> trigger_signals{0};

std::optional<double> ParseReal(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc() && end == text.end() && std::isfinite(value) ? std::optional(value) : std::nullopt;
}

absl::Status CheckCounterName(const std::string& name) {
  std::vector<std::string_view> names = {tracks::kCpuLoad};
  for (const ProcCounter& counter : kProcCounters) names.push_back(counter.name);
  names.insert(names.end(), GpuBoard::kWatchedTracks.begin(), GpuBoard::kWatchedTracks.end());
  if (name.starts_with('/') || std::ranges::count(names, name) != 0) return absl::OkStatus();
  return Error(Code::kInvalidArgument, "counter: '{}' is neither the full path of a file nor one of: {}", name,
               fmt::join(names, ", "));
}

}  // namespace

absl::StatusOr<Triggers> Triggers::Read(const SettingReader& settings) {
  Triggers triggers;
  FP_ASSIGN_OR_RETURN(triggers.every_, settings.Duration("every", "0"));
  FP_ASSIGN_OR_RETURN(triggers.cooldown_, settings.Duration("cooldown", "1m"));
  triggers.counter_ = settings.Text("counter");
  triggers.signal_ = settings.Text("signal", triggers.every_ == 0 && triggers.counter_.empty() ? "USR1" : "");
  if (triggers.signal_.starts_with("SIG")) triggers.signal_.erase(0, 3);
  if (!triggers.signal_.empty() && triggers.signal_ != "USR1" && triggers.signal_ != "USR2")
    return Error(Code::kInvalidArgument, "signal: '{}' is not USR1 or USR2", settings.Text("signal"));
  const std::string above = settings.Text("above");
  const std::string below = settings.Text("below");
  if (triggers.counter_.empty() && above.empty() && below.empty()) return triggers;
  if (triggers.counter_.empty() || above.empty() == below.empty())
    return absl::InvalidArgumentError("counter: it goes with one of above and below");
  FP_RETURN_IF_ERROR(CheckCounterName(triggers.counter_));
  triggers.is_ceiling_ = !above.empty();
  const std::optional<double> threshold = ParseReal(above + below);
  if (!threshold)
    return Error(Code::kInvalidArgument, "{}: '{}' is no number", above.empty() ? "below" : "above", above + below);
  triggers.threshold_ = *threshold;
  return triggers;
}

absl::Status Triggers::Arm(const std::string& root, std::shared_ptr<GpuBoard> gpus) {
  root_ = root;
  gpus_ = std::move(gpus);
  next_scheduled_ = SteadyNow();
  signals_seen_ = trigger_signals;
  if (!signal_.empty()) {
    struct sigaction action{};
    action.sa_handler = [](int /*signal*/) { ++trigger_signals; };
    action.sa_flags = SA_RESTART;
    sigaction(signal_ == "USR1" ? SIGUSR1 : SIGUSR2, &action, nullptr);
  }
  return counter_.empty() ? absl::OkStatus() : ReadCounter().status();
}

absl::StatusOr<std::string> Triggers::Check() {
  const Nanos now = SteadyNow();
  std::string reason;
  if (every_ != 0 && now >= next_scheduled_) {
    next_scheduled_ = SaturatingAdd(now - ((now - next_scheduled_) % every_), every_);
    reason = "on schedule";
  }
  if (const uint32_t seen = trigger_signals; std::exchange(signals_seen_, seen) != seen) reason = "on SIG" + signal_;
  if (counter_.empty()) return reason;
  FP_ASSIGN_OR_RETURN(const std::optional<double> value, ReadCounter());
  if (!value) return reason;
  if (is_ceiling_ ? *value <= threshold_ : *value >= threshold_) {
    has_recovered_ = true;
  } else if (has_recovered_ && now >= cool_at_) {
    has_recovered_ = false;
    cool_at_ = SaturatingAdd(now, cooldown_);
    reason = fmt::format("as {} is {:.10g}", counter_, *value);
  }
  return reason;
}

absl::StatusOr<std::optional<double>> Triggers::ReadCounter() {
  if (counter_ == tracks::kCpuLoad) return ReadLoad();
  if (std::ranges::count(GpuBoard::kWatchedTracks, counter_) != 0) return gpus_->Greatest(counter_);
  const auto* const known = std::ranges::find(kProcCounters, counter_, &ProcCounter::name);
  const std::string path = known == kProcCounters.end() ? counter_ : fmt::format("{}/proc/{}", root_, known->file);
  const std::string_view label = known == kProcCounters.end() ? "" : known->label;
  std::optional<std::string_view> text = reader_.ReadPiece(path);
  if (!text) return absl::UnavailableError(MessageOf(ErrnoError("read", path)));
  // Its writer may be between truncating and writing.
  if (text->empty()) return std::nullopt;
  const size_t at = text->find(label);
  text->remove_prefix(at == std::string_view::npos ? text->size() : at + label.size());
  if (const std::optional<double> value = ParseReal(TakeWord(*text))) return value;
  return Error(Code::kDataLoss, "{} does not hold the number that was expected", path);
}

absl::StatusOr<std::optional<double>> Triggers::ReadLoad() {
  if (load_base_at_ != 0 && SteadyNow() - load_base_at_ < kSecond) return std::nullopt;
  FP_ASSIGN_OR_RETURN(const CpuTimes now, CpuTimes::Read(root_, reader_));
  const CpuTimes before = std::exchange(load_base_, now);
  const auto total = static_cast<double>(WrappingSub(now.total(), before.total()));
  if (std::exchange(load_base_at_, SteadyNow()) == 0 || total <= 0) return std::nullopt;
  return 100 * (total - static_cast<double>(WrappingSub(now.idle, before.idle))) / total;
}

std::string Triggers::Describe() const {
  std::vector<std::string> parts;
  if (every_ != 0) parts.push_back(fmt::format("every {} s", FormatSeconds(every_)));
  if (!signal_.empty()) parts.push_back("on SIG" + signal_);
  if (!counter_.empty())
    parts.push_back(fmt::format("when {} goes {} {}", counter_, is_ceiling_ ? "above" : "below", threshold_));
  return fmt::format("{}", fmt::join(parts, ", "));
}

}  // namespace fleetprof::agent
