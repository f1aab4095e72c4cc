#include "ingest/agent/host/plugin_run.h"

#include <pthread.h>

#include <thread>

#include "base/text.h"

namespace fleetprof::agent {
namespace {

// Start takes the baselines of rates, and the kernel's clock ticks every 10 ms.
constexpr Nanos kShortestFirstInterval = 200 * kMillisecond;

}  // namespace

std::shared_ptr<PluginRun> PluginRun::Launch(const PluginSpec& spec, std::shared_ptr<Collector> collector) {
  std::shared_ptr<PluginRun> run(new PluginRun(spec, std::move(collector)));
  try {
    std::thread([run] { run->Live(); }).detach();
  } catch (const std::system_error& error) {
    run->progress_ = {.has_ended = true, .failure = Error(Code::kUnavailable, "no thread for it: {}", error.what())};
  }
  return run;
}

void PluginRun::Live() {
  pthread_setname_np(pthread_self(), spec_.name.substr(0, 15).c_str());
  std::unique_ptr<Plugin> plugin;
  if (Call("start", [&] { return (plugin = spec_.make())->Start(spec_.config, *this); })) {
    const Nanos least_pause = std::min(spec_.interval / 2, kShortestFirstInterval);
    // Later polls fall on multiples of the interval, so that all plugins wake together and none drifts.
    for (Nanos next = SteadyNow() + least_pause; SleepUntil(next) && Call("poll", [&] { return plugin->Poll(); });) {
      next = FloorTo(std::max(SteadyNow(), next + least_pause), spec_.interval) + spec_.interval;
      const std::lock_guard lock(mutex_);
      progress_.is_working = true;
    }
    Call("stop", [&] {
      plugin->Stop();
      return absl::OkStatus();
    });
  }
  {
    const std::lock_guard lock(mutex_);
    progress_.has_written_all = true;
  }
  Call("stop", [&] {
    plugin.reset();
    return absl::OkStatus();
  });
  const std::lock_guard lock(mutex_);
  progress_.has_ended = true;
  changed_.notify_all();
}

bool PluginRun::Call(std::string_view name, const std::function<absl::Status()>& call) {
  const auto enter = [&](std::string_view entered) {
    const std::lock_guard lock(mutex_);
    progress_.call = entered;
    progress_.called_at = SteadyNow();
  };
  enter(name);
  absl::Status status;
  try {
    status = call();
  } catch (const std::exception& error) {
    status = Error(Code::kInternal, "{} threw an exception: {}", name, error.what());
  } catch (...) {
    status = Error(Code::kInternal, "{} threw an exception", name);
  }
  enter("");
  Flush();
  if (!status.ok()) Fail(status);
  return status.ok();
}

bool PluginRun::SleepUntil(Nanos time) {
  std::unique_lock lock(mutex_);
  return !changed_.wait_for(lock, std::chrono::nanoseconds(time - SteadyNow()), [&] { return stopping_; });
}

PluginRun::Progress PluginRun::progress() const {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void PluginRun::RequestStop() {
  const std::lock_guard lock(mutex_);
  stopping_ = true;
  changed_.notify_all();
}

void PluginRun::Abandon() {
  RequestStop();
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
}

bool PluginRun::AwaitEnd(Nanos deadline, Nanos longest_call) {
  std::unique_lock lock(mutex_);
  while (!progress_.has_ended) {
    const Nanos now = SteadyNow();
    const Nanos until = std::min(deadline, (progress_.call.empty() ? now : progress_.called_at) + longest_call);
    if (now >= until) return false;
    changed_.wait_for(lock, std::chrono::nanoseconds(until - now));
  }
  return true;
}

void PluginRun::Write(std::string_view name, std::string payload, Nanos ts) {
  LiveSegment segment{std::string(name), std::move(payload), ts};
  const std::lock_guard lock(mutex_);
  if (abandoned_) return;
  if (name.empty() || written_bytes_ + Collector::BytesOf(segment) > Collector::kMaxBytes)
    return collector_->CountDropped();
  written_bytes_ += Collector::BytesOf(segment);
  written_.push_back(std::move(segment));
}

void PluginRun::SetCheckpoint(std::string state) {
  const std::lock_guard lock(mutex_);
  if (!abandoned_) checkpoint_[spec_.name] = std::move(state);
}

bool PluginRun::HandOver(std::optional<uint64_t> only_session) {
  const std::lock_guard lock(mutex_);
  written_bytes_ = 0;
  return collector_->Add(std::exchange(written_, {}), only_session, std::exchange(checkpoint_, {}));
}

bool PluginRun::is_abandoned() const {
  const std::lock_guard lock(mutex_);
  return abandoned_;
}

void PluginRun::Explain(std::string_view reason) {
  const std::lock_guard lock(mutex_);
  progress_.explanation = reason;
}

void PluginRun::Fail(const absl::Status& failure) {
  const std::lock_guard lock(mutex_);
  progress_.failure.Update(failure);
  stopping_ = true;
  changed_.notify_all();
}

}  // namespace fleetprof::agent
