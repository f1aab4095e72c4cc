// NVIDIA GPUs, through NVML.
#include <algorithm>
#include <array>

#include "ingest/agent/gpu/drm_cards.h"
#include "ingest/agent/gpu/nvml.h"
#include "ingest/agent/gpu/source.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

// From bit 1 of NVML's mask; bit 0 only says that the GPU is idle.
constexpr std::array<const char*, 8> kThrottleReasons = {"application_clocks", "power_cap",        "hardware_slowdown",
                                                         "sync_boost",         "software_thermal", "hardware_thermal",
                                                         "power_brake",        "display_clocks"};

class NvmlSource final : public GpuSource {
 public:
  explicit NvmlSource(SharedBoard board) : GpuSource("nvml", std::move(board)) {}

 private:
  struct Known {
    std::string id;
    std::string model;
    uint64_t last_sample_microseconds = 0;
    std::string trouble;
  };

  absl::StatusOr<std::string> Find() override {
    if (AreAllAsleep()) return absl::NotFoundError("the NVIDIA GPUs are powered down, and NVML would wake them");
    FP_RETURN_IF_ERROR(nvml_.Open(Setting("library", "libnvidia-ml.so.1")));
    FP_RETURN_IF_ERROR(Count());
    if (gpus_.empty()) return absl::NotFoundError("NVML sees no GPU");
    return Describe();
  }

  std::string Describe() const {
    std::string text = Counted(gpus_.size(), "GPU");
    for (size_t index = 0; index < gpus_.size(); ++index) {
      if (!gpus_[index].trouble.empty()) text += fmt::format("; GPU {}: {}", index, gpus_[index].trouble);
    }
    return text;
  }

  bool AreAllAsleep() const {
    const std::string driver = root() + "/sys/bus/pci/drivers/nvidia/";
    std::vector<std::string> names = ListDirectory(driver);
    std::erase_if(names, [](const std::string& name) { return name.find(':') == std::string::npos; });
    return !names.empty() &&
           std::ranges::all_of(names, [&](const std::string& name) { return IsAsleep(driver + name); });
  }

  absl::Status Count() {
    uint32_t count = 0;
    FP_RETURN_IF_ERROR(nvml_.Check("DeviceGetCount_v2", nvml_.Call("DeviceGetCount_v2", &count)));
    gpus_.resize(std::max<size_t>(gpus_.size(), std::min(count, 1024U)));
    return absl::OkStatus();
  }

  absl::StatusOr<GpuReadings> Read() override {
    GpuReadings all;
    const bool are_asleep = AreAllAsleep();
    if (!are_asleep) FP_RETURN_IF_ERROR(Count());
    for (uint32_t index = 0; index < gpus_.size(); ++index) {
      if (!are_asleep) {
        if (std::optional<GpuReading> gpu = ReadGpu(index, all.bad_samples)) all.gpus.push_back(*std::move(gpu));
      } else if (!gpus_[index].id.empty()) {
        all.gpus.emplace_back(gpus_[index].id).report.set_load_percent(0);
      }
    }
    writer().Explain(Describe());
    // Only a new start of the library brings a GPU back after a reset.
    const bool any_lost = std::ranges::any_of(all.gpus, [](const GpuReading& gpu) { return gpu.report.lost(); });
    if (!any_lost) healthy_at_ = SteadyNow();
    if (SteadyNow() - healthy_at_ > kMinute) {
      healthy_at_ = SteadyNow();
      nvml_.Call("Shutdown");
      FP_RETURN_IF_ERROR(nvml_.Check("Init_v2", nvml_.Call("Init_v2")));
    }
    return all;
  }

  // Nothing for a GPU that is counted, but that we may not open.
  std::optional<GpuReading> ReadGpu(uint32_t index, uint32_t& bad_samples) {
    Known& known = gpus_[index];
    Nvml::Device device = nullptr;
    const Nvml::Result opened = nvml_.Call("DeviceGetHandleByIndex_v2", index, &device);
    known.trouble = MessageOf(nvml_.Check("DeviceGetHandleByIndex_v2", opened));
    if (opened == Nvml::kNoPermission && known.id.empty()) return std::nullopt;
    const bool is_open = opened == Nvml::kSuccess;
    if (const std::string id = is_open ? nvml_.GetText("DeviceGetUUID", device) : ""; !id.empty() && id != known.id)
      known = {id, nvml_.GetText("DeviceGetName", device)};
    GpuReading gpu(known.id.empty() ? fmt::format("nvidia{}", index) : known.id);
    gpu.report.set_driver("nvidia");
    gpu.report.set_model(known.model);
    std::array<uint32_t, 2> rates{};
    const Nvml::Result result = is_open ? nvml_.Call("DeviceGetUtilizationRates", device, &rates) : opened;
    if (is_open && Nvml::IsFault(result)) known.trouble = MessageOf(nvml_.Check("DeviceGetUtilizationRates", result));
    gpu.report.set_lost(!known.trouble.empty());
    if (gpu.report.lost()) return gpu;
    if (result == Nvml::kSuccess) {
      if (rates[0] <= 100) gpu.report.set_load_percent(rates[0]);
      if (rates[1] <= 100) gpu.report.set_memory_busy_percent(rates[1]);
      bad_samples += rates[0] > 100 ? 1 : 0;
    }
    if (const std::optional<Nvml::Memory> memory = nvml_.GetMemory(device)) {
      gpu.used_bytes = memory->used;
      gpu.report.set_capacity_bytes(memory->total);
    }
    ReadSensors(device, gpu.report);
    uint32_t mig = 0;
    uint32_t pending = 0;
    if (nvml_.Call("DeviceGetMigMode", device, &mig, &pending) == Nvml::kSuccess && mig == 1) {
      ReadInstances(device, gpu, bad_samples);
    } else {
      ReadProcessLoads(device, AddContexts(device, "", gpu, bad_samples), known, gpu.report);
    }
    return gpu;
  }

  void ReadSensors(Nvml::Device device, pb::GpuReport::Gpu& report) const {
    const auto get = [&](const char* name, auto... choice) {
      const std::optional<uint32_t> value = nvml_.Get<uint32_t>(name, device, choice...);
      return value == UINT32_MAX ? std::nullopt : value;
    };
    if (const auto heat = get("DeviceGetTemperature", /*die=*/0)) report.set_temperature_celsius(*heat);
    if (const auto milliwatts = get("DeviceGetPowerUsage")) report.set_power_watts(*milliwatts / 1e3);
    if (const auto milliwatts = get("DeviceGetEnforcedPowerLimit")) report.set_power_limit_watts(*milliwatts / 1e3);
    if (const auto mhz = get("DeviceGetClockInfo", /*graphics=*/0)) report.set_clock_hz(*mhz * uint64_t{1'000'000});
    if (const auto mhz = get("DeviceGetClockInfo", /*memory=*/2))
      report.set_memory_clock_hz(*mhz * uint64_t{1'000'000});
    const auto errors = [&](int kind) {
      return nvml_.Get<int64_t>("DeviceGetTotalEccErrors", device, kind, /*volatile=*/0);
    };
    if (const auto count = errors(0); count >= 0) report.set_ecc_corrected(*count);
    if (const auto count = errors(1); count >= 0) report.set_ecc_uncorrected(*count);
    std::optional<int64_t> reasons = nvml_.Get<int64_t>("DeviceGetCurrentClocksEventReasons", device);
    if (!reasons) reasons = nvml_.Get<int64_t>("DeviceGetCurrentClocksThrottleReasons", device);
    for (size_t i = 0; reasons >= 0 && i < kThrottleReasons.size(); ++i) {
      pb::GpuReport::Throttle& throttle = *report.add_throttles();
      throttle.set_reason(kThrottleReasons[i]);
      throttle.set_active((*reasons >> (i + 1) & 1) != 0);
    }
  }

  std::vector<Nvml::Process> AddContexts(Nvml::Device device, const std::string& instance, GpuReading& gpu,
                                         uint32_t& bad_samples) const {
    std::vector<Nvml::Process> processes = nvml_.GetProcesses(device, bad_samples);
    for (const Nvml::Process& process : processes) {
      if (process.bytes) gpu.contexts.push_back({process.pid, *process.bytes, instance});
    }
    return processes;
  }

  // MIG instances are regions of their GPU, so that adding up GPUs counts each byte once.
  void ReadInstances(Nvml::Device device, GpuReading& gpu, uint32_t& bad_samples) const {
    // Compute instances of one GPU instance all show its memory.
    std::map<uint32_t, int64_t> used;
    const uint32_t slots = std::min(nvml_.Get<uint32_t>("DeviceGetMaxMigDeviceCount", device).value_or(0), 64U);
    for (uint32_t slot = 0; slot < slots; ++slot) {
      const std::optional<Nvml::Device> instance =
          nvml_.Get<Nvml::Device>("DeviceGetMigDeviceHandleByIndex", device, slot);
      if (!instance) continue;
      std::string name = nvml_.GetText("DeviceGetUUID", *instance);
      if (name.empty()) name = fmt::format("mig{}", slot);
      AddContexts(*instance, name, gpu, bad_samples);
      const std::optional<Nvml::Memory> memory = nvml_.GetMemory(*instance);
      const uint32_t owner = nvml_.Get<uint32_t>("DeviceGetGpuInstanceId", *instance).value_or(UINT32_MAX - slot);
      if (!memory || !used.emplace(owner, memory->used).second) continue;
      pb::GpuReport::Region& region = *gpu.report.add_regions();
      region.set_name(name);
      region.set_used_bytes(memory->used);
      region.set_capacity_bytes(memory->total);
    }
    // The whole GPU answers only a privileged caller.
    if (gpu.used_bytes) return;
    for (const auto& [owner, bytes] : used) gpu.used_bytes = SaturatingAdd(gpu.used_bytes.value_or(0), bytes);
  }

  void ReadProcessLoads(Nvml::Device device, const std::vector<Nvml::Process>& processes, Known& known,
                        pb::GpuReport::Gpu& report) const {
    if (processes.empty()) return;
    const auto samples = nvml_.GetProcessSamples(device, known.last_sample_microseconds);
    if (!samples && (!report.has_load_percent() || report.load_percent() != 0)) return;
    // A process is left out of the driver's samples in which it was idle.
    std::map<int32_t, std::pair<double, int>> sums;
    for (const Nvml::ProcessSample& sample : samples.value_or(std::vector<Nvml::ProcessSample>())) {
      known.last_sample_microseconds = std::max(known.last_sample_microseconds, sample.microseconds);
      auto& [sum, count] = sums[static_cast<int32_t>(sample.pid)];
      sum += sample.sm_percent <= 100 ? sample.sm_percent : 0;
      count += sample.sm_percent <= 100 ? 1 : 0;
    }
    // In a container, some drivers give the samples other pids than the list.
    const bool has_strangers = std::ranges::any_of(sums, [&](const auto& sum) {
      return std::ranges::find(processes, sum.first, &Nvml::Process::pid) == processes.end();
    });
    for (const Nvml::Process& process : processes) {
      const auto found = sums.find(process.pid);
      if (found == sums.end() ? has_strangers : found->second.second == 0) continue;
      pb::GpuReport::ProcessLoad& load = *report.add_process_loads();
      load.set_pid(process.pid);
      load.set_percent(found == sums.end() ? 0 : found->second.first / found->second.second);
    }
  }

  Nvml nvml_;
  // By index.
  std::vector<Known> gpus_;
  Nanos healthy_at_ = SteadyNow();
};

}  // namespace

std::unique_ptr<Plugin> MakeNvmlSource(SharedBoard board) { return std::make_unique<NvmlSource>(std::move(board)); }

}  // namespace fleetprof::agent
