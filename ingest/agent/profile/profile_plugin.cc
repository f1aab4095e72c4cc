// fleetprof.profile: what the CPUs are running, as named stacks.
#include <array>
#include <thread>

#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/profile/perf_sampler.h"
#include "ingest/agent/profile/plugin.h"
#include "ingest/agent/profile/symboliser.h"
#include "ingest/symbols/demangle.h"
#include "proto/profile_names.h"

namespace fleetprof::agent {
namespace {

// After a buffer was filling fast, it is emptied this often between the polls, for some time.
constexpr Nanos kHurriedInterval = 50 * kMillisecond;
constexpr Nanos kHurryTime = 30 * kSecond;

struct ProfileSettings {
  int64_t frequency = 0;
  size_t symbol_bytes = 0;
  PerfSampler::Options sampler;

  static absl::StatusOr<ProfileSettings> Read(const SettingReader& settings) {
    FP_ASSIGN_OR_RETURN(const int64_t frequency, settings.Int("frequency", 19, 1, 1000));
    FP_ASSIGN_OR_RETURN(const size_t symbols_mb, settings.Int("symbols-mb", 20, 1, 2048));
    // A sample takes up to 1 KiB, and there are two polls a second.
    FP_ASSIGN_OR_RETURN(const size_t buffer_kb, settings.Int("buffer-kb", std::max<int64_t>(frequency, 64), 4, 65536));
    ProfileSettings read{frequency, symbols_mb << 20, {kSecond / frequency, buffer_kb << 10, settings.Text("cgroup")}};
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
    if (std::string& cgroup = settings_.sampler.cgroup; !cgroup.empty() && !cgroup.starts_with('/'))
      cgroup = fmt::format("{}/sys/fs/cgroup/{}", root(), cgroup);
    FP_ASSIGN_OR_RETURN(sampler_, PerfSampler::Open(settings_.sampler));
    // While they are sure to be there.
    for (const int32_t pid : settings_.sampler.pids) processes_.ThreadName(processes_.Of(pid, pid, BootNow()), pid);
    symboliser_.emplace(settings_.symbol_bytes, Settings("debug-dirs"), root());
    encoder_.AddValueType("samples", "count", "");
    encoder_.AddValueType("cpu", "nanoseconds", "sw-cpu-clock");
    return Describe();
  }

  std::string Describe() const {
    const PerfSampler::Options& options = settings_.sampler;
    const std::string scope = options.pids.empty() ? options.cgroup : Counted(options.pids.size(), "process tree");
    std::string text = fmt::format("{} at {} Hz", scope.empty() ? "the whole machine" : scope, settings_.frequency);
    if (!sampler_->has_kernel_stacks())
      text += "; user time only, as the kernel's needs CAP_PERFMON or kernel.perf_event_paranoid=1";
    if (symboliser_->kernel_hides_symbols()) text += "; the kernel's names need CAP_SYSLOG and kernel.kptr_restrict<2";
    if (symboliser_->files_without_room() != 0) text += "; some files' names have no room in symbols-mb";
    return text;
  }

  absl::Status Poll() override {
    const Nanos last_start = SteadyNow() + std::min(interval(), kSecond) - (2 * kHurriedInterval);
    for (Collect(); SteadyNow() < std::min(hurry_until_, last_start); Collect())
      std::this_thread::sleep_for(std::chrono::nanoseconds(kHurriedInterval));
    writer().Explain(Describe());
    if (!sampler_->is_outdated()) return absl::OkStatus();
    FP_ASSIGN_OR_RETURN(sampler_, PerfSampler::Open(settings_.sampler));
    processes_.Forget();
    return absl::OkStatus();
  }

  void Stop() override { Collect(); }

  void Collect() {
    const PerfSampler::Drained drained = sampler_->Drain();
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
    if (drained.is_busy) hurry_until_ = SteadyNow() + kHurryTime;
    Send();
    drained.lost_notes != 0 ? processes_.Forget() : processes_.Tidy(now);
    symboliser_->End();
  }

  void AddSample(const PerfRecord& record) {
    frames_.clear();
    for (const uint64_t ip : record.kernel_stack)
      frames_.push_back(encoder_.Frame(symboliser_->KernelFrame(ip, /*is_return=*/!frames_.empty())));
    uint32_t thread = 0;
    if (record.pid > 0) {
      // An ending thread gives up its id before it leaves the CPU, and is -1 from then on.
      const int32_t tid = record.tid > 0 ? record.tid : record.pid;
      SampledProcess& process = processes_.Of(record.pid, tid, record.ts);
      AddUserFrames(record, process);
      thread = encoder_.Thread(record.pid, tid, processes_.ThreadName(process, tid), processes_.ProcessName(process));
    }
    const std::array<int64_t, 2> values = {1, settings_.sampler.period};
    encoder_.Add({frames_, values, record.ts, thread, record.cpu});
  }

  void AddUserFrames(const PerfRecord& record, SampledProcess& process) {
    for (bool is_return = false; const uint64_t ip : record.user_stack) {
      const std::optional<ProfileFrame> frame = symboliser_->UserFrame(process, record.tid, ip, is_return);
      if (frame || !is_return) frames_.push_back(encoder_.Frame(frame.value_or(ProfileFrame{.ip = ip})));
      // In code without frame pointers, the kernel follows whatever the register holds.
      if (!frame) return;
      is_return = true;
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
  std::unique_ptr<PerfSampler> sampler_;
  SampledProcesses processes_;
  std::optional<Symboliser> symboliser_;
  // Its scope is the boot time at which that began.
  ProfileEncoder encoder_{pb::ProfileData::BOOT, Demangle};
  uint64_t session_ = 0;
  Nanos hurry_until_ = 0;
  std::vector<uint32_t> frames_;
};

}  // namespace

std::unique_ptr<Plugin> MakeProfilePlugin() { return std::make_unique<ProfilePlugin>(); }

absl::Status CheckProfileSettings(const SettingReader& settings) { return ProfileSettings::Read(settings).status(); }

}  // namespace fleetprof::agent
