// The device agent: plugins write segments, and it packs them into sessions and delivers those.
#pragma once

#include <condition_variable>
#include <filesystem>
#include <thread>

#include "base/descriptor.h"
#include "ingest/agent/host/plugin_host.h"
#include "ingest/delivery/session_sink.h"

namespace fleetprof::agent {

struct AgentOptions {
  std::vector<PluginSpec> plugins;
  Nanos plugin_timeout = 10 * kSecond;

  SessionOptions session;
  // A file to record; or else, the rest.
  std::filesystem::path output;
  std::shared_ptr<LogWriter> log;
  // From NameOfDestination.
  std::string destination;
  std::filesystem::path spool;
  uint64_t spool_bytes = uint64_t{256} << 20;
};

// Runs on threads of its own. Its methods are for one thread.
class Agent {
 public:
  // Does not need the log to be reachable. kAlreadyExists if another agent sends this machine there under that name.
  static absl::StatusOr<std::unique_ptr<Agent>> Start(AgentOptions options);
  ~Agent() { Stop().IgnoreError(); }

  // Only a recording fails, when its file cannot be written.
  bool has_failed() const;
  // Stops the plugins, closes the session, and gives the log a few seconds. What it does not take stays in the spool.
  absl::Status Stop();

 private:
  Agent() = default;

  void Run();
  absl::Status Step(bool is_last);
  absl::Status Pass(Collector::Taken taken, bool states_changed);
  void StopPlugins();

  const std::shared_ptr<Collector> collector_ = std::make_shared<Collector>();
  std::unique_ptr<SegmentSink> sink_;
  std::optional<PluginHost> host_;
  bool session_has_status_ = false;
  Descriptor registration_;
  bool cannot_save_ = false;

  mutable std::mutex mutex_;
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  absl::Status failure_;
  std::thread thread_;
};

// Tries each plugin once, and says how it went.
std::vector<pb::SourceState> ProbeSources(std::vector<PluginSpec> plugins, Nanos timeout);

}  // namespace fleetprof::agent
