// fleetprof.profile: what the CPUs are running, as named stacks.
#include <array>

#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/profile/plugin.h"
#include "ingest/agent/profile/sample_collector.h"
#include "ingest/agent/profile/stack_builder.h"
#include "ingest/symbols/demangle.h"
#include "proto/profile_names.h"

namespace fleetprof::agent {
namespace {

enum ValueType : uint8_t { kSamples, kCpuTime, kWaitingTime };

struct ProfileSettings {
  int64_t frequency = 0;
  size_t symbol_bytes = 0;
  PerfSampler::Options sampler;
  bool samples_waits = false;

  static absl::StatusOr<ProfileSettings> Read(const SettingReader& settings) {
    FP_ASSIGN_OR_RETURN(const int64_t frequency, settings.Int("frequency", 19, 1, 1000));
    FP_ASSIGN_OR_RETURN(const size_t symbols_mb, settings.Int("symbols-mb", 128, 1, 2048));
    // A sample takes 64 KiB, whatever its stack.
    FP_ASSIGN_OR_RETURN(const size_t buffer_kb,
                        settings.Int("buffer-kb", std::max<int64_t>(4 * frequency, 512), 4, 65536));
    ProfileSettings read{frequency, symbols_mb << 20, {kSecond / frequency, buffer_kb << 10, settings.Text("cgroup")}};
    read.samples_waits = settings.Text("off-cpu") == "true";
    for (const std::string& pid : settings.All("pids"))
      read.sampler.pids.push_back(static_cast<int32_t>(ParseInt(pid).value_or(0)));
    if (!read.sampler.pids.empty() && !read.sampler.cgroup.empty())
      return absl::InvalidArgumentError("cgroup: give it or pids, not both");
    return read;
  }
};

class ProfilePlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    FP_ASSIGN_OR_RETURN(settings_, ProfileSettings::Read(settings()));
    // perf would sample this machine all the same.
    if (!has_settings() && !Exists(root() + "/proc/self/mem"))
      return absl::NotFoundError("the root is not this machine's");
    if (std::string& cgroup = settings_.sampler.cgroup; !cgroup.empty() && !cgroup.starts_with('/'))
      cgroup = fmt::format("{}/sys/fs/cgroup/{}", root(), cgroup);
    FP_RETURN_IF_ERROR(StartSampling());
    // While they are sure to be there.
    for (const int32_t pid : settings_.sampler.pids) processes_.ThreadName(processes_.Of(pid, pid, BootNow()), pid);
    symboliser_.emplace(settings_.symbol_bytes, Settings("debug-dirs"), root());
    stacks_.emplace(*symboliser_, encoder_);
    encoder_.AddValueType("samples", "count", "");
    encoder_.AddValueType("cpu", "nanoseconds", "sw-cpu-clock");
    if (settings_.samples_waits) encoder_.AddValueType(kOffCpuType, "nanoseconds", "");
    return Describe();
  }

  absl::Status StartSampling() {
    collector_.reset();
    FP_ASSIGN_OR_RETURN(std::unique_ptr<PerfSampler> sampler, PerfSampler::Open(settings_.sampler));
    collector_.emplace(std::move(sampler), settings_.sampler.period, settings_.samples_waits);
    return absl::OkStatus();
  }

  std::string Describe() const {
    const PerfSampler::Options& options = settings_.sampler;
    const std::string scope = options.pids.empty() ? options.cgroup : Counted(options.pids.size(), "process tree");
    std::string text = fmt::format("{} at {} Hz", scope.empty() ? "the whole machine" : scope, settings_.frequency);
    if (!collector_->has_kernel_stacks())
      text += "; user time only, as the kernel's needs CAP_PERFMON or kernel.perf_event_paranoid=1";
    if (symboliser_->kernel_hides_symbols()) text += "; the kernel's names need CAP_SYSLOG and kernel.kptr_restrict<2";
    if (symboliser_->files_without_room() != 0) text += "; some files have no room in symbols-mb";
    for (const std::string& remark : remarks_) text += "; " + remark;
    return text;
  }

  absl::Status Poll() override {
    Collect();
    writer().Explain(Describe());
    if (!collector_->is_outdated()) return absl::OkStatus();
    processes_.Forget();
    return StartSampling();
  }

  void Stop() override {
    if (collector_) Collect();
  }

  void Collect() {
    const SampleCollector::Gathered drained = collector_->Take();
    remarks_ = drained.remarks;
    const Nanos now = BootNow();
    // Also now and then, for the part of a session that follows a seal or a gap.
    if (const uint64_t session = writer().session();
        std::exchange(session_, session) != session || now - static_cast<Nanos>(encoder_.scope()) >= kMinute) {
      encoder_.Restart(now);
    }
    symboliser_->Begin(now);
    for (const PerfRecord& record : drained.records) {
      record.kind == PerfRecord::Kind::kSample ? AddSample(record) : processes_.Apply(record);
      if (encoder_.is_large()) Send();
    }
    encoder_.CountLost(drained.lost_samples, drained.lost_notes);
    Send();
    drained.lost_notes != 0 ? processes_.Forget() : processes_.Tidy(now);
    stacks_->Tidy(now);
    symboliser_->End();
  }

  void AddSample(const PerfRecord& record) {
    // An ending thread gives up its id before it leaves the CPU, and is -1 from then on.
    const int32_t tid = record.tid > 0 ? record.tid : record.pid;
    SampledProcess* const process = record.pid > 0 ? &processes_.Of(record.pid, tid, record.ts) : nullptr;
    ProfileSample sample{.frames = stacks_->Build(record, process), .time = record.ts};
    if (process != nullptr) {
      sample.thread =
          encoder_.Thread(record.pid, tid, processes_.ThreadName(*process, tid), processes_.ProcessName(*process));
    }
    if (record.waited == 0) sample.cpu = record.cpu;
    const std::array<int64_t, 3> values = {1, settings_.sampler.period, record.waited};
    if (!settings_.samples_waits) {
      sample.values = std::span(values).first(kWaitingTime);
      return encoder_.Add(sample);
    }
    for (const ValueType type : {kSamples, kCpuTime, kWaitingTime}) {
      sample.values = std::span(values).subspan(type, 1);
      sample.only_type = type;
      if ((type == kWaitingTime) == (record.waited != 0)) encoder_.Add(sample);
    }
  }

  void Send() {
    if (encoder_.is_empty()) return;
    const Nanos now = BootNow();
    const std::string message = encoder_.TakeMessage();
    writer().Write(kProfilePlugin, message, now);
    while (!writer().FlushInto(session_)) {
      session_ = writer().session();
      writer().Write(kProfilePlugin, encoder_.definitions() + message, now);
    }
    if (encoder_.is_scope_full()) encoder_.Restart(now);
  }

  ProfileSettings settings_;
  std::optional<SampleCollector> collector_;
  SampledProcesses processes_;
  std::optional<Symboliser> symboliser_;
  // Its scope is the boot time at which that began.
  ProfileEncoder encoder_{pb::ProfileData::BOOT, Demangle};
  std::optional<StackBuilder> stacks_;
  uint64_t session_ = 0;
  std::vector<std::string> remarks_;
};

}  // namespace

std::unique_ptr<Plugin> MakeProfilePlugin() { return std::make_unique<ProfilePlugin>(); }

absl::Status CheckProfileSettings(const SettingReader& settings) { return ProfileSettings::Read(settings).status(); }

}  // namespace fleetprof::agent
