// Scrapes the profiles that Go programs serve under /debug/pprof.
#include <fmt/format.h>

#include <condition_variable>
#include <deque>
#include <span>
#include <thread>

#include "base/http/http_client.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/pprof/plugin.h"
#include "ingest/machine/kernel_files.h"
#include "ingest/profile/pprof_messages.h"
#include "proto/profile_names.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kMaxTargets = 64;
constexpr size_t kMaxProfileBytes = size_t{16} << 20;
constexpr Nanos kScrapePatience = 15 * kSecond;

struct ScrapeTarget {
  std::string name;
  // Of its /debug/pprof.
  std::string url;
  std::map<std::string, std::string> labels;

  // "NAME=URL", and then any "KEY=VALUE".
  static absl::StatusOr<ScrapeTarget> Parse(std::string_view text) {
    std::string_view first = TakeWord(text);
    ScrapeTarget target{std::string(TakeUntil(first, '='))};
    if (target.name.empty() || first.empty() || target.name.find('/') != std::string::npos)
      return absl::InvalidArgumentError("targets: write NAME=URL, as in api=http://127.0.0.1:6060");
    target.url = BaseUrl(std::string(first));
    if (!target.url.ends_with("/pprof")) target.url += "/debug/pprof";
    FP_RETURN_IF_ERROR(Within("targets", CheckUrl(target.url)));
    for (std::string_view pair; !(pair = TakeWord(text)).empty();) {
      if (pair.find('=') == std::string_view::npos)
        return Error(Code::kInvalidArgument, "targets: '{}' is not KEY=VALUE", pair);
      const std::string key(TakeUntil(pair, '='));
      target.labels[key] = pair;
    }
    return target;
  }
};

absl::StatusOr<std::vector<ScrapeTarget>> ReadTargets(const SettingReader& settings) {
  std::vector<ScrapeTarget> targets;
  for (const std::string& text : settings.All("targets")) {
    FP_ASSIGN_OR_RETURN(targets.emplace_back(), ScrapeTarget::Parse(text));
    if (std::ranges::count(targets, targets.back().name, &ScrapeTarget::name) > 1)
      return Error(Code::kInvalidArgument, "targets: two are named {}", targets.back().name);
  }
  if (targets.size() > kMaxTargets) return Error(Code::kInvalidArgument, "targets: there may be {}", kMaxTargets);
  return targets;
}

struct Endpoint {
  std::string_view path;
  // It gives what happens in the seconds asked for. The others give what there is now.
  bool takes_seconds = false;
  // Of its types. Those of `heap` that are left out count from the program's start.
  std::string_view prefix;
};
// Those of one list are asked one after the other, and the lists side by side.
constexpr std::array kCpuEndpoints = {Endpoint{"profile", true, "cpu"}};
constexpr std::array kOtherEndpoints = {Endpoint{"heap", false, "inuse_"}, Endpoint{"goroutine", false, "goroutine"},
                                        Endpoint{"allocs", true, "alloc_"}};

class PprofPlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    FP_ASSIGN_OR_RETURN(targets_, ReadTargets(settings()));
    if (targets_.empty()) return absl::NotFoundError("it has no targets");
    for (const ScrapeTarget& target : targets_) {
      for (const std::span<const Endpoint> endpoints : {std::span<const Endpoint>(kCpuEndpoints), {kOtherEndpoints}}) {
        threads_.emplace_back(
            [this, &target, endpoints](const std::stop_token& stop) { Follow(target, endpoints, stop); });
      }
    }
    return Counted(targets_.size(), "target");
  }

  void Stop() override {
    for (std::jthread& thread : threads_) thread.request_stop();
    threads_.clear();
  }

  void Follow(const ScrapeTarget& target, std::span<const Endpoint> endpoints, const std::stop_token& stop) {
    const Nanos seconds = std::max<Nanos>(1, interval() / kSecond);
    while (!stop.stop_requested()) {
      const auto next = std::chrono::steady_clock::now() + std::chrono::seconds(seconds);
      absl::Status outcome;
      for (const Endpoint& endpoint : endpoints) outcome.Update(Scrape(target, endpoint, seconds, stop));
      if (stop.stop_requested()) return;
      std::unique_lock lock(mutex_);
      // One target that is down must not end the others, as a failure of the plugin would.
      failures_[{target.name, endpoints.data()}] = outcome;
      std::map<std::string, std::string> reasons;
      for (const auto& [key, failure] : failures_) {
        if (!failure.ok()) reasons[key.first] = fmt::format("; {} failed: {}", key.first, MessageOf(failure));
      }
      std::string text = Counted(targets_.size(), "target");
      for (const auto& [name, reason] : reasons) text += reason;
      writer().Explain(text);
      std::condition_variable_any().wait_until(lock, stop, next, [] { return false; });
    }
  }

  absl::Status Scrape(const ScrapeTarget& target, const Endpoint& endpoint, Nanos seconds,
                      const std::stop_token& stop) {
    std::string body;
    const HttpOptions options{.keep_waiting = [&] { return !stop.stop_requested(); },
                              .on_body =
                                  [&](std::string_view piece) {
                                    body += piece;
                                    return body.size() <= kMaxProfileBytes
                                               ? absl::OkStatus()
                                               : absl::ResourceExhaustedError("its profile is over 16 MiB");
                                  }};
    const std::string url = fmt::format("{}/{}{}", target.url, endpoint.path,
                                        endpoint.takes_seconds ? fmt::format("?seconds={}", seconds) : "");
    const Nanos start = BootNow();
    if (stop.stop_requested()) return absl::OkStatus();
    FP_ASSIGN_OR_RETURN(const HttpReply reply, HttpGet(url, (seconds * kSecond) + kScrapePatience, options));
    if (reply.status != 200)
      return Error(Code::kUnavailable, "{} answered with status {}", endpoint.path, reply.status);
    const PprofOrigin origin{.process = target.name,
                             .labels = target.labels,
                             .boot_time = start,
                             .name_of_type = [&](std::string_view type) {
                               return std::string(type.starts_with(endpoint.prefix) ? type : "");
                             }};
    PprofAllowance allowance;
    FP_ASSIGN_OR_RETURN(std::vector<std::string> messages, PprofToMessages(body, origin, allowance));
    for (std::string& message : messages) writer().Write(kProfilePlugin, std::move(message), BootNow());
    writer().Flush();
    return absl::OkStatus();
  }

  std::vector<ScrapeTarget> targets_;
  std::mutex mutex_;
  std::map<std::pair<std::string, const Endpoint*>, absl::Status> failures_;
  std::deque<std::jthread> threads_;
};

}  // namespace

std::unique_ptr<Plugin> MakePprofPlugin() { return std::make_unique<PprofPlugin>(); }

absl::Status CheckPprofSettings(const SettingReader& settings) { return ReadTargets(settings).status(); }

}  // namespace fleetprof::agent
