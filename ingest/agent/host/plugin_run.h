#pragma once

#include <condition_variable>
#include <memory>
#include <mutex>

#include "ingest/agent/host/collector.h"
#include "ingest/agent/host/plugin.h"

namespace fleetprof::agent {

// One life of a plugin, on a thread that nobody has to wait for: it keeps alive all that it uses. Thread-safe.
class PluginRun final : public Writer {
 public:
  struct Progress {
    // Whether the first poll has succeeded.
    bool is_working = false;
    // Whether all that is left is to destroy the plugin.
    bool has_written_all = false;
    bool has_ended = false;
    std::string explanation;
    absl::Status failure;
    // The call that the plugin is in, if any, and since when on the steady clock.
    std::string_view call;
    Nanos called_at = 0;
  };

  static std::shared_ptr<PluginRun> Launch(const PluginSpec& spec, std::shared_ptr<Collector> collector);

  Progress progress() const;
  void RequestStop();
  // Also ignores whatever the plugin writes from now on, which would be stale.
  void Abandon();
  // False if the deadline, on the steady clock, came first, or a call has lasted `longest_call` since it began.
  bool AwaitEnd(Nanos deadline, Nanos longest_call);

  void Write(std::string_view name, std::string payload, Nanos ts) override;
  void Flush() override { HandOver(std::nullopt); }
  uint64_t session() override { return collector_->session(); }
  bool FlushInto(uint64_t session) override { return HandOver(session); }
  void SetCheckpoint(std::string state) override;
  std::string checkpoint() override { return collector_->checkpoint(spec_.name); }
  bool is_abandoned() const override;
  void Explain(std::string_view reason) override;
  void Fail(const absl::Status& failure) override;

 private:
  PluginRun(PluginSpec spec, std::shared_ptr<Collector> collector)
      : spec_(std::move(spec)), collector_(std::move(collector)) {}

  void Live();
  // Times the call, and notes its failure or exception.
  bool Call(std::string_view name, const std::function<absl::Status()>& call);
  // False if it is time to stop.
  bool SleepUntil(Nanos time);
  bool HandOver(std::optional<uint64_t> only_session);

  const PluginSpec spec_;
  const std::shared_ptr<Collector> collector_;

  mutable std::mutex mutex_;
  std::condition_variable changed_;
  Progress progress_;
  bool stopping_ = false;
  bool abandoned_ = false;
  std::vector<LiveSegment> written_;
  size_t written_bytes_ = 0;
  Checkpoints checkpoint_;
};

}  // namespace fleetprof::agent
