#include "ingest/agent/agent.h"

#include <csignal>

#include "ingest/delivery/htrace_writer.h"
#include "ingest/delivery/spooled_sink.h"
#include "ingest/machine/local_agents.h"
#include "proto/agent_names.h"

namespace fleetprof::agent {
namespace {

// Plugins poll on the second, and have this long to make it into that second's record.
constexpr Nanos kFlushDelay = 250 * kMillisecond;
// Naming a last batch of stacks may take 3 s for files, and more for the kernel.
constexpr Nanos kPluginStopTimeout = 6 * kSecond;
constexpr Nanos kDrainTimeout = 5 * kSecond;
// For both together, since a server has 10 s to exit.
constexpr Nanos kAgentStopTimeout = 8 * kSecond;

void LogChange(const pb::SourceState& source) {
  if (source.state() == pb::SourceState::FAILED || source.state() == pb::SourceState::HUNG) {
    LogWarning(fmt::format("{}: {}; it will be tried again", source.name(), source.reason()));
  } else if (source.state() == pb::SourceState::ON && source.failures() != 0) {
    LogInfo(fmt::format("{} is working again", source.name()));
  }
}

// They ask for a recording, and must not end an agent that is not set to make one.
void IgnoreUnhandledUserSignals() {
  for (const int signal : {SIGUSR1, SIGUSR2}) {
    struct sigaction action{};
    if (sigaction(signal, nullptr, &action) == 0 && action.sa_handler == SIG_DFL) std::signal(signal, SIG_IGN);
  }
}

}  // namespace

absl::StatusOr<std::unique_ptr<Agent>> Agent::Start(AgentOptions options) {
  IgnoreUnhandledUserSignals();
  std::unique_ptr<Agent> agent(new Agent());
  if (options.output.empty()) {
    FP_ASSIGN_OR_RETURN(std::unique_ptr<Spool> spool, Spool::Open(options.spool, options.spool_bytes));
    const pb::SessionHeader& header = options.session.header;
    FP_ASSIGN_OR_RETURN(agent->registration_,
                        RegisterAgent({options.destination, header.device(), header.machine_id(), header.boot_id()}));
    for (const PluginSpec& plugin : options.plugins)
      agent->collector_->RestoreCheckpoint(plugin.name, spool->checkpoint(plugin.name));
    FP_ASSIGN_OR_RETURN(agent->sink_, SpooledSink::Open(options.session, std::move(spool), options.log));
  } else {
    FP_ASSIGN_OR_RETURN(agent->sink_, HtraceWriter::Create(options.output, ReadClocks(), options.session.header));
  }
  agent->host_.emplace(std::move(options.plugins), options.plugin_timeout, agent->collector_);
  agent->thread_ = std::thread(&Agent::Run, agent.get());
  return agent;
}

void Agent::Run() {
  std::unique_lock lock(mutex_);
  for (Nanos next = SteadyNow() + (2 * kFlushDelay); failure_.ok();) {
    const bool is_last =
        stop_requested_.wait_for(lock, std::chrono::nanoseconds(next - SteadyNow()), [&] { return stopping_; });
    lock.unlock();
    const absl::Status stepped = Step(is_last);
    lock.lock();
    failure_ = stepped;
    if (is_last) break;
    next = FloorTo(SteadyNow() - kFlushDelay, kSecond) + kSecond + kFlushDelay;
  }
}

absl::Status Agent::Step(bool is_last) {
  const std::vector<pb::SourceState> changed = host_->Supervise();
  for (const pb::SourceState& source : changed) LogChange(source);
  if (is_last) StopPlugins();
  const bool rolls = !is_last && sink_->WantsRoll();
  Collector::Taken taken = collector_->Take(rolls);
  const Checkpoints checkpoints = std::exchange(taken.checkpoints, {});
  if (!checkpoints.empty()) sink_->BeginStep();
  FP_RETURN_IF_ERROR(Pass(std::move(taken), !changed.empty()));
  if (rolls) session_has_status_ = false;
  FP_RETURN_IF_ERROR(is_last ? sink_->Close() : (rolls ? sink_->Roll() : sink_->Flush()));
  if (checkpoints.empty()) return absl::OkStatus();
  const absl::Status saved = sink_->EndStep(checkpoints);
  if (!std::exchange(cannot_save_, !saved.ok()) && !saved.ok())
    LogWarning("log lines will be sent again after a restart: " + MessageOf(saved));
  return absl::OkStatus();
}

void Agent::StopPlugins() {
  for (const std::string& plugin : host_->Stop(kPluginStopTimeout))
    LogWarning(fmt::format("{} did not stop in time, so its last data is lost", plugin));
}

absl::Status Agent::Pass(Collector::Taken taken, bool states_changed) {
  pb::AgentStatus status;
  status.set_dropped_segments(taken.dropped);
  if (!std::exchange(session_has_status_, true) || states_changed || taken.dropped != 0) {
    for (pb::SourceState& source : host_->states()) *status.add_sources() = std::move(source);
    taken.segments.push_back({std::string(kAgentStatusPlugin), status.SerializeAsString(), BootNow()});
  }
  for (const LiveSegment& segment : taken.segments) FP_RETURN_IF_ERROR(sink_->Add(segment));
  return absl::OkStatus();
}

bool Agent::has_failed() const {
  const std::lock_guard lock(mutex_);
  return !failure_.ok();
}

absl::Status Agent::Stop() {
  if (!thread_.joinable()) return failure_;
  const Nanos deadline = SteadyNow() + kAgentStopTimeout;
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
    stop_requested_.notify_all();
  }
  thread_.join();
  StopPlugins();
  const Nanos drain_time = std::clamp(deadline - SteadyNow(), kSecond, kDrainTimeout);
  if (const absl::Status drained = sink_->Drain(drain_time, /*is_patient=*/false);
      !drained.ok() && !absl::IsDataLoss(drained))
    LogWarning("records stay in the spool until the next start: " + MessageOf(drained));
  sink_.reset();
  return failure_;
}

std::vector<pb::SourceState> ProbeSources(std::vector<PluginSpec> plugins, Nanos timeout) {
  PluginHost host(std::move(plugins), timeout, std::make_shared<Collector>());
  std::vector<pb::SourceState> states = host.states();
  while (std::ranges::find(states, pb::SourceState::STARTING, &pb::SourceState::state) != states.end()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    host.Supervise();
    states = host.states();
  }
  host.Stop(kPluginStopTimeout);
  return states;
}

}  // namespace fleetprof::agent
