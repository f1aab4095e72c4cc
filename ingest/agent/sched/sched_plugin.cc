// Short recordings of the kernel's trace events, sent as a text trace.
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/sched/plugin.h"
#include "ingest/agent/sched/trace_instance.h"
#include "ingest/agent/sched/triggers.h"
#include "ingest/capture/trace_line.h"
#include "proto/envelope.h"

namespace fleetprof::agent {
namespace {

constexpr size_t kTraceSegmentBytes = size_t{128} << 10;
// A recording is sent over several polls, so that the agent never holds much of it.
constexpr size_t kTraceSegmentsPerPoll = 16;
constexpr size_t kTraceSegmentsAtStop = 96;
constexpr Nanos kTraceReadingTime = 500 * kMillisecond;

struct RecordingSettings {
  std::vector<std::string> events;
  Nanos duration = 0;
  int64_t buffer_kb = 0;

  static absl::StatusOr<RecordingSettings> Read(const SettingReader& settings) {
    RecordingSettings read{settings.All("events")};
    if (read.events.empty()) {
      read.events = {"sched/sched_switch",       "sched/sched_wakeup", "sched/sched_wakeup_new",
                     "sched/sched_process_exit", "task/task_newtask",  "task/task_rename"};
    }
    for (const std::string& event : read.events) {
      if (event.find_first_of("/:") == std::string::npos || event.find_first_of(" \t\n,!") != std::string::npos)
        return Error(Code::kInvalidArgument, "events: '{}' is not GROUP/NAME or GROUP/*", event);
    }
    FP_ASSIGN_OR_RETURN(read.duration, settings.Duration("duration", "5s"));
    if (read.duration < kMillisecond || read.duration > 10 * kMinute)
      return absl::InvalidArgumentError("duration: it is from 1ms to 10m");
    FP_ASSIGN_OR_RETURN(read.buffer_kb, settings.Int("buffer-kb", 4096, 4, 262144));
    return read;
  }
};

class SchedPlugin final : public BuiltinPlugin {
 public:
  explicit SchedPlugin(std::shared_ptr<GpuBoard> gpus) : gpus_(std::move(gpus)) {}

 private:
  absl::StatusOr<std::string> Open() override {
    FP_ASSIGN_OR_RETURN(recording_, RecordingSettings::Read(settings()));
    FP_ASSIGN_OR_RETURN(triggers_, Triggers::Read(settings()));
    FP_RETURN_IF_ERROR(triggers_.Arm(root(), gpus_));
    const std::string usual = root() + "/sys/kernel/tracing";
    const std::string older = root() + "/sys/kernel/debug/tracing";
    tracefs_ = Setting("tracefs", !Exists(usual + "/instances") && Exists(older + "/instances") ? older : usual);
    // A trial, so that a fault shows now and not when a recording is needed.
    FP_RETURN_IF_ERROR(TraceInstance::Create(tracefs_, recording_.events, /*buffer_kb=*/4).status());
    return Describe();
  }

  std::string Describe() const {
    return fmt::format("{}, for {} s {}{}", tracefs_, FormatSeconds(recording_.duration), triggers_.Describe(),
                       recordings_ == 0 ? "" : fmt::format("; recording {} began {}", recordings_, reason_));
  }

  absl::Status Poll() override {
    // Also while it records, since a counter may cross back before the end.
    FP_ASSIGN_OR_RETURN(std::string reason, triggers_.Check());
    if (pending_reason_.empty()) pending_reason_ = std::move(reason);
    if (!instance_) return BeginIfTriggered();
    if (stop_at_ && SteadyNow() < *stop_at_) return absl::OkStatus();
    return Send(kTraceSegmentsPerPoll);
  }

  void Stop() override {
    if (instance_) Send(kTraceSegmentsAtStop).IgnoreError();
    if (instance_) EndRecording();
  }

  absl::Status BeginIfTriggered() {
    if (pending_reason_.empty()) return absl::OkStatus();
    FP_ASSIGN_OR_RETURN(instance_, TraceInstance::Create(tracefs_, recording_.events, recording_.buffer_kb));
    FP_RETURN_IF_ERROR(instance_->Start());
    stop_at_ = SteadyNow() + recording_.duration;
    ++recordings_;
    reason_ = std::exchange(pending_reason_, {});
    writer().Explain(Describe());
    return absl::OkStatus();
  }

  absl::Status Send(size_t segments) {
    if (std::exchange(stop_at_, std::nullopt)) FP_RETURN_IF_ERROR(instance_->Stop());
    for (const Nanos deadline = SteadyNow() + kTraceReadingTime; segments != 0 && SteadyNow() < deadline; --segments) {
      std::string lines;
      FP_ASSIGN_OR_RETURN(const bool has_more, instance_->Read(kTraceSegmentBytes, lines));
      if (!lines.empty()) writer().Write(kTextTracePlugin, std::move(lines), BootNow());
      if (has_more) continue;
      EndRecording();
      break;
    }
    return absl::OkStatus();
  }

  void EndRecording() {
    const uint64_t lost = instance_->CountLost();
    const std::string losses = lost == 0 ? "" : fmt::format("CPU:all [LOST {} EVENTS]\n", lost);
    writer().Write(kTextTracePlugin, fmt::format("{}{}\n", losses, kEndOfRecordingLine), BootNow());
    // Removing an instance can take longer than a stopping agent waits.
    writer().Flush();
    instance_.reset();
  }

  const std::shared_ptr<GpuBoard> gpus_;
  RecordingSettings recording_;
  Triggers triggers_;
  std::string tracefs_;
  std::unique_ptr<TraceInstance> instance_;
  // While it is recording.
  std::optional<Nanos> stop_at_;
  uint64_t recordings_ = 0;
  std::string reason_;
  // For the next recording; empty if none is due.
  std::string pending_reason_;
};

}  // namespace

std::unique_ptr<Plugin> MakeSchedPlugin(std::shared_ptr<GpuBoard> gpus) {
  return std::make_unique<SchedPlugin>(std::move(gpus));
}

absl::Status CheckSchedSettings(const SettingReader& settings) {
  FP_RETURN_IF_ERROR(RecordingSettings::Read(settings).status());
  return Triggers::Read(settings).status();
}

}  // namespace fleetprof::agent
