#include "ingest/agent/gpu/nvml_gpu.h"

#include <algorithm>
#include <array>
#include <map>

#include "base/time.h"

namespace fleetprof::agent {
namespace {

// From bit 1 of NVML's mask; bit 0 only says that the GPU is idle.
constexpr std::array<const char*, 8> kThrottleReasons = {"application_clocks", "power_cap",        "hardware_slowdown",
                                                         "sync_boost",         "software_thermal", "hardware_thermal",
                                                         "power_brake",        "display_clocks"};

void ReadSensors(const Nvml& nvml, Nvml::Device device, pb::GpuReport::Gpu& report) {
  const auto get = [&](const char* name, auto... choice) {
    const std::optional<uint32_t> value = nvml.Get<uint32_t>(name, device, choice...);
    return value == UINT32_MAX ? std::nullopt : value;
  };
  if (const auto heat = get("DeviceGetTemperature", /*die=*/0)) report.set_temperature_celsius(*heat);
  if (const auto milliwatts = get("DeviceGetPowerUsage")) report.set_power_watts(*milliwatts / 1e3);
  if (const auto milliwatts = get("DeviceGetEnforcedPowerLimit")) report.set_power_limit_watts(*milliwatts / 1e3);
  if (const auto mhz = get("DeviceGetClockInfo", /*graphics=*/0)) report.set_clock_hz(*mhz * uint64_t{1'000'000});
  if (const auto mhz = get("DeviceGetClockInfo", /*memory=*/2)) report.set_memory_clock_hz(*mhz * uint64_t{1'000'000});
  const auto errors = [&](int kind) {
    return nvml.Get<int64_t>("DeviceGetTotalEccErrors", device, kind, /*volatile=*/0);
  };
  if (const auto count = errors(0); count >= 0) report.set_ecc_corrected(*count);
  if (const auto count = errors(1); count >= 0) report.set_ecc_uncorrected(*count);
  std::optional<int64_t> reasons = nvml.Get<int64_t>("DeviceGetCurrentClocksEventReasons", device);
  if (!reasons) reasons = nvml.Get<int64_t>("DeviceGetCurrentClocksThrottleReasons", device);
  for (size_t i = 0; reasons >= 0 && i < kThrottleReasons.size(); ++i) {
    pb::GpuReport::Throttle& throttle = *report.add_throttles();
    throttle.set_reason(kThrottleReasons[i]);
    throttle.set_active((*reasons >> (i + 1) & 1) != 0);
  }
}

bool IsKnown(Nvml::Result result, const Nvml::Memory& memory) {
  return result == Nvml::kSuccess && memory.total > 0 && memory.used >= 0;
}

}  // namespace

class NvmlGpu::Visit {
 public:
  Visit(NvmlGpu& gpu, const Nvml& nvml, Nvml::Device device, GpuReadings& all)
      : gpu_(gpu), nvml_(nvml), device_(device), all_(all), reading_(gpu.WithoutValues()) {}

  GpuReading Run(int64_t machine_bytes) {
    const Nvml::Result load = ReadLoad();
    Nvml::Memory memory;
    const Nvml::Result sized = Note("DeviceGetMemoryInfo", nvml_.GetMemory(device_, memory));
    // A GPU that has fallen off the bus does not always say so, but then it answers nothing.
    if (is_lost_ || (Nvml::IsFault(load) && Nvml::IsFault(sized))) {
      GpuReading lost = gpu_.WithoutValues();
      lost.report.set_lost(true);
      return lost;
    }
    ReadSensors(nvml_, device_, reading_.report);
    uint32_t mig = 0;
    uint32_t pending = 0;
    gpu_.has_instances_ = nvml_.Call("DeviceGetMigMode", device_, &mig, &pending) == Nvml::kSuccess && mig == 1;
    // A chip's GPU has no answer, or with some drivers the machine's memory, caches and all.
    const bool is_machines = memory.total == 0 || (machine_bytes != 0 && memory.total >> 20 == machine_bytes >> 20);
    reading_.shares_memory =
        !gpu_.has_instances_ && (sized == Nvml::kNotSupported || (sized == Nvml::kSuccess && is_machines));
    if (IsKnown(sized, memory) && !reading_.shares_memory) {
      reading_.used_bytes = memory.used;
      reading_.report.set_capacity_bytes(memory.total);
      if (memory.reserved) reading_.report.set_reserved_bytes(*memory.reserved);
    }
    gpu_.has_instances_ ? ReadInstances() : ReadProcesses();
    // Without privileges the whole GPU does not answer, but its instances may have made up for it.
    if (sized == Nvml::kNoPermission && !reading_.used_bytes) NoteRefusal("its memory");
    return std::move(reading_);
  }

 private:
  Nvml::Result Note(const char* call, Nvml::Result result) {
    is_lost_ |= result == Nvml::kGpuIsLost || result == Nvml::kResetRequired;
    if (Nvml::IsFault(result) && gpu_.trouble_.empty()) gpu_.trouble_ = MessageOf(nvml_.Check(call, result));
    return result;
  }

  void NoteRefusal(std::string_view what) {
    ++all_.refusals;
    gpu_.trouble_ = fmt::format(
        "no permission to read {}{}", what,
        gpu_.has_instances_ ? "; MIG needs root, and in a container SYS_ADMIN and NVIDIA_MIG_MONITOR_DEVICES=all" : "");
  }

  Nvml::Result ReadLoad() {
    std::array<uint32_t, 2> rates{};
    const Nvml::Result result =
        Note("DeviceGetUtilizationRates", nvml_.Call("DeviceGetUtilizationRates", device_, &rates));
    if (result != Nvml::kSuccess) return result;
    if (rates[0] <= 100) reading_.report.set_load_percent(rates[0]);
    if (rates[1] <= 100) reading_.report.set_memory_busy_percent(rates[1]);
    all_.bad_samples += rates[0] > 100 ? 1 : 0;
    return result;
  }

  // Returns whether that is all of them, and all their memory.
  bool AddContexts(Nvml::Device device, const std::string& instance, std::vector<Nvml::Process>& processes) {
    const Nvml::Result result = Note("DeviceGetRunningProcesses", nvml_.GetProcesses(device, processes));
    all_.bad_samples += Nvml::IsFault(result) ? 1 : 0;
    if (result == Nvml::kNoPermission) NoteRefusal("its processes");
    gpu_.has_processes_ |= !processes.empty();
    for (const Nvml::Process& process : processes) {
      if (process.bytes) reading_.contexts.push_back({process.pid, *process.bytes, instance});
    }
    return result == Nvml::kSuccess &&
           std::ranges::all_of(processes, [](const Nvml::Process& each) { return each.bytes.has_value(); });
  }

  void ReadProcesses() {
    std::vector<Nvml::Process> processes;
    if (AddContexts(device_, "", processes) && reading_.shares_memory) {
      reading_.used_bytes = 0;
      for (const Nvml::Process& process : processes)
        reading_.used_bytes = SaturatingAdd(*reading_.used_bytes, *process.bytes);
    }
    if (!processes.empty()) ReadProcessLoads(processes);
  }

  // MIG instances are regions of their GPU, so that adding up GPUs counts each byte once.
  void ReadInstances() {
    // Compute instances of one GPU instance all show its memory.
    std::map<uint32_t, int64_t> used;
    bool was_refused = false;
    const uint32_t slots = std::min(nvml_.Get<uint32_t>("DeviceGetMaxMigDeviceCount", device_).value_or(0), 64U);
    for (uint32_t slot = 0; slot < slots; ++slot) {
      Nvml::Device instance = nullptr;
      Nvml::Result result = nvml_.Call("DeviceGetMigDeviceHandleByIndex", device_, slot, &instance);
      was_refused |= result == Nvml::kNoPermission;
      if (result != Nvml::kSuccess) continue;
      std::string name = nvml_.GetText("DeviceGetUUID", instance);
      if (name.empty()) name = fmt::format("mig{}", slot);
      std::vector<Nvml::Process> processes;
      AddContexts(instance, name, processes);
      Nvml::Memory memory;
      result = nvml_.GetMemory(instance, memory);
      was_refused |= result == Nvml::kNoPermission;
      const uint32_t owner = nvml_.Get<uint32_t>("DeviceGetGpuInstanceId", instance).value_or(UINT32_MAX - slot);
      if (!IsKnown(result, memory) || !used.emplace(owner, memory.used).second) continue;
      pb::GpuReport::Region& region = *reading_.report.add_regions();
      region.set_name(name);
      region.set_used_bytes(memory.used);
      region.set_capacity_bytes(memory.total);
    }
    if (was_refused) NoteRefusal("its instances");
    if (reading_.used_bytes || was_refused) return;
    for (const auto& [owner, bytes] : used) reading_.used_bytes = SaturatingAdd(reading_.used_bytes.value_or(0), bytes);
  }

  void ReadProcessLoads(const std::vector<Nvml::Process>& processes) {
    const auto is_listed = [&](int32_t pid) { return std::ranges::count(processes, pid, &Nvml::Process::pid) != 0; };
    // Samples are stamped by the wall clock, which may be set back.
    const auto now = static_cast<uint64_t>(UnixNow() / 1000);
    uint64_t& since = gpu_.last_sample_microseconds_;
    since = std::min(since, now);
    const auto samples = nvml_.GetProcessSamples(device_, since);
    if (!samples) {
      for (const Nvml::Process& process : processes) reading_.untimed_pids.push_back(process.pid);
      return;
    }
    // A process is left out of the driver's samples in which it was idle.
    std::map<int32_t, std::pair<double, int>> sums;
    // In a container, some drivers give the samples other pids than the list.
    bool has_strangers = false;
    for (const Nvml::ProcessSample& sample : *samples) {
      const auto pid = static_cast<int32_t>(sample.pid);
      auto& [sum, count] = sums[pid];
      // Some drivers fill the end of the list with junk.
      if (pid <= 0 || sample.sm_percent > 100 || sample.microseconds > now + 10'000'000) continue;
      since = std::max(since, sample.microseconds);
      sum += sample.sm_percent;
      ++count;
      has_strangers |= !is_listed(pid);
    }
    for (const Nvml::Process& process : processes) {
      const auto found = sums.find(process.pid);
      if (found == sums.end() ? has_strangers : found->second.second == 0) continue;
      pb::GpuReport::ProcessLoad& load = *reading_.report.add_process_loads();
      load.set_pid(process.pid);
      load.set_percent(found == sums.end() ? 0 : found->second.first / found->second.second);
    }
  }

  NvmlGpu& gpu_;
  const Nvml& nvml_;
  Nvml::Device device_;
  GpuReadings& all_;
  GpuReading reading_;
  bool is_lost_ = false;
};

GpuReading NvmlGpu::Read(const Nvml& nvml, Nvml::Device device, int64_t machine_bytes, GpuReadings& all) {
  trouble_.clear();
  has_processes_ = false;
  return Visit(*this, nvml, device, all).Run(machine_bytes);
}

GpuReading NvmlGpu::WithoutValues() const {
  GpuReading reading(id_);
  reading.report.set_driver("nvidia");
  reading.report.set_model(model_);
  return reading;
}

}  // namespace fleetprof::agent
