// NVIDIA GPUs, through NVML: which there are, and when to keep out of the driver's way.
#include <algorithm>

#include "ingest/agent/gpu/drm_cards.h"
#include "ingest/agent/gpu/host_pids.h"
#include "ingest/agent/gpu/idle_rest.h"
#include "ingest/agent/gpu/load_file.h"
#include "ingest/agent/gpu/nvml_gpu.h"
#include "ingest/agent/gpu/source.h"
#include "ingest/machine/machine_memory.h"

namespace fleetprof::agent {
namespace {

// While no process has a GPU, only its sensors change.
constexpr Nanos kLongestUnusedPause = 10 * kSecond;
// Attaching takes seconds without persistence mode. The driver is then left free for this many times as long.
constexpr int kFreeTimeFactor = 9;
constexpr Nanos kLongestFreeTime = 30 * kSecond;

class NvmlSource final : public GpuSource {
 public:
  explicit NvmlSource(SharedBoard board) : GpuSource("nvml", std::move(board)) {}

 private:
  absl::StatusOr<std::string> Find() override {
    if (AreAllAsleep()) return absl::NotFoundError("the NVIDIA GPUs are powered down, and NVML would wake them");
    FP_RETURN_IF_ERROR(nvml_.Load(Setting("library", "libnvidia-ml.so.1")));
    FP_RETURN_IF_ERROR(nvml_.Attach());
    FP_ASSIGN_OR_RETURN(const uint32_t count, Count());
    if (count == 0) return absl::NotFoundError("NVML sees no GPU");
    is_jetson_ = FindJetsonLoad(root()).has_value();
    machine_bytes_ = MachineMemory::Read(root()).value_or(MachineMemory{0, 0}).total_bytes;
    pids_.emplace(root());
    return Counted(count, "GPU");
  }

  absl::StatusOr<GpuReadings> Read() override {
    const Nanos now = SteadyNow();
    const bool are_asleep = !nvml_.is_attached() && AreAllAsleep();
    const std::optional<int64_t> clients = CountClients();
    if (are_asleep) rest_.NoteAsleep();
    if (clients > clients_) rest_.Interrupt();
    if (are_asleep || rest_.IsResting(now)) return WithoutWaking(are_asleep);
    if (unused_ && clients && clients == clients_ && now - read_at_ < kLongestUnusedPause) return *unused_;
    if (now < free_until_) return GpuReadings{.is_pause = true};

    const bool was_attached = nvml_.is_attached();
    GpuReadings all;
    Visit(all);
    read_at_ = SteadyNow();
    const auto is_idle = [](const GpuReading& gpu) {
      return gpu.report.has_load_percent() && gpu.report.load_percent() == 0;
    };
    rest_.NoteReading(std::ranges::all_of(all.gpus, is_idle), RestNeeded(), read_at_);
    const bool any_lost = std::ranges::any_of(all.gpus, [](const GpuReading& gpu) { return gpu.report.lost(); });
    // Only attaching anew brings a GPU back after a reset.
    if (any_lost || rest_.IsResting(read_at_) || !MayStayAttached()) {
      nvml_.Detach();
      const Nanos cost = was_attached ? 0 : attach_time_ + SteadyNow() - read_at_;
      free_until_ = SteadyNow() + std::min(kFreeTimeFactor * cost, kLongestFreeTime) - (interval() / 2);
    }
    // A client that came meanwhile must show as a change.
    clients_ = was_attached ? CountClients() : clients;
    const bool any_used = std::ranges::any_of(gpus_, [](const auto& gpu) { return gpu.second.has_processes(); });
    unused_.reset();
    if (!any_lost && !any_used && !was_attached && all.refusals == 0 && RestNeeded() == 0)
      unused_ = GpuReadings{.gpus = all.gpus};
    return all;
  }

  // Nobody can reset a GPU that a process uses, but its MIG instances may change.
  bool MayStayAttached() const {
    return Setting("hold") == "true" || std::ranges::all_of(gpus_, [](const auto& gpu) {
             return gpu.second.has_processes() && !gpu.second.has_instances();
           });
  }

  // A GPU that drops out takes its index with it, so they are known by UUID, and one that has gone stays as lost.
  void Visit(GpuReadings& all) {
    const Nanos start = SteadyNow();
    const absl::Status attached = nvml_.Attach();
    const absl::StatusOr<uint32_t> count = attached.ok() ? Count() : attached;
    std::vector<std::pair<Nvml::Result, Nvml::Device>> handles(count.value_or(0));
    for (uint32_t index = 0; index < handles.size(); ++index)
      handles[index].first = nvml_.Call("DeviceGetHandleByIndex_v2", index, &handles[index].second);
    attach_time_ = SteadyNow() - start;

    std::string troubles = count.ok() ? "" : "; " + MessageOf(count.status());
    std::vector<uint32_t> nameless;
    for (uint32_t index = 0; index < handles.size(); ++index) {
      const auto [opened, device] = handles[index];
      const std::string trouble = opened == Nvml::kSuccess
                                      ? ReadGpu(index, device, all, nameless)
                                      : MessageOf(nvml_.Check("DeviceGetHandleByIndex_v2", opened));
      if (opened != Nvml::kSuccess && opened != Nvml::kNoPermission) nameless.push_back(index);
      if (!trouble.empty()) troubles += fmt::format("; GPU {}: {}", index, trouble);
    }
    for (const auto& [id, gpu] : gpus_) {
      const auto is_it = [&, &wanted = id](const GpuReading& each) { return each.report.id() == wanted; };
      if (std::ranges::any_of(all.gpus, is_it)) continue;
      all.gpus.emplace_back(gpu.WithoutValues()).report.set_lost(true);
      troubles += fmt::format("; {} has gone", id);
      if (!nameless.empty()) nameless.pop_back();
    }
    // These were lost before they were ever seen.
    for (const uint32_t index : nameless)
      all.gpus.emplace_back(NvmlGpu(fmt::format("nvidia{}", index), "").WithoutValues()).report.set_lost(true);
    writer().Explain(Counted(all.gpus.size(), "GPU") + troubles);
  }

  // Returns its trouble.
  std::string ReadGpu(uint32_t index, Nvml::Device device, GpuReadings& all, std::vector<uint32_t>& nameless) {
    const std::string uuid = nvml_.GetText("DeviceGetUUID", device);
    const std::string id = uuid.empty() ? fmt::format("nvidia{}", index) : uuid;
    NvmlGpu gpu = gpus_.contains(id) ? gpus_.at(id) : NvmlGpu(id, nvml_.GetText("DeviceGetName", device));
    GpuReading reading = gpu.Read(nvml_, device, machine_bytes_, all);
    if (is_jetson_ && reading.shares_memory) return "gpu-jetson reads it";
    if (uuid.empty() && reading.report.lost()) {
      nameless.push_back(index);
      return gpu.trouble();
    }
    for (GpuReading::Context& context : reading.contexts) context.pid = pids_->OfNvidiaClient(context.pid);
    for (int32_t& pid : reading.untimed_pids) pid = pids_->OfNvidiaClient(pid);
    for (auto& load : *reading.report.mutable_process_loads()) load.set_pid(pids_->OfNvidiaClient(load.pid()));
    all.gpus.push_back(std::move(reading));
    return gpus_.insert_or_assign(id, std::move(gpu)).first->second.trouble();
  }

  GpuReadings WithoutWaking(bool are_asleep) const {
    GpuReadings all;
    for (const auto& [id, gpu] : gpus_) {
      GpuReading& reading = all.gpus.emplace_back(gpu.WithoutValues());
      if (are_asleep) reading.report.set_load_percent(0);
    }
    return all;
  }

  absl::StatusOr<uint32_t> Count() const {
    uint32_t count = 0;
    FP_RETURN_IF_ERROR(nvml_.Check("DeviceGetCount_v2", nvml_.Call("DeviceGetCount_v2", &count)));
    return std::min(count, 1024U);
  }

  // Each open file of the driver holds its module.
  std::optional<int64_t> CountClients() const { return ReadNumber(root() + "/sys/module/nvidia/refcnt"); }

  std::vector<std::string> Devices() const {
    const std::string driver = root() + "/sys/bus/pci/drivers/nvidia/";
    std::vector<std::string> devices;
    for (const std::string& name : ListDirectory(driver)) {
      if (name.find(':') != std::string::npos) devices.push_back(driver + name);
    }
    return devices;
  }

  bool AreAllAsleep() const {
    const std::vector<std::string> devices = Devices();
    return !devices.empty() && std::ranges::all_of(devices, IsAsleep);
  }

  // NVML wakes them all, so a rest helps only if all may power down.
  Nanos RestNeeded() const {
    Nanos longest = 0;
    for (const std::string& device : Devices()) {
      const Nanos needed = IdleRest::NeededBy(device);
      if (needed == 0) return 0;
      longest = std::max(longest, needed);
    }
    return longest;
  }

  Nvml nvml_;
  std::optional<HostPids> pids_;
  bool is_jetson_ = false;
  int64_t machine_bytes_ = 0;
  std::map<std::string, NvmlGpu> gpus_;
  IdleRest rest_;
  // As of the last reading.
  std::optional<int64_t> clients_;
  // The last reading, if no GPU had a process.
  std::optional<GpuReadings> unused_;
  Nanos read_at_ = 0;
  Nanos attach_time_ = 0;
  Nanos free_until_ = 0;
};

}  // namespace

std::unique_ptr<Plugin> MakeNvmlSource(SharedBoard board) { return std::make_unique<NvmlSource>(std::move(board)); }

}  // namespace fleetprof::agent
