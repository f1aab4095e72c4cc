// Writes what the GPU sources read: memory in use in hiprofiler's message, and all else in ours.
#include <map>

#include "ingest/agent/gpu/host_pids.h"
#include "ingest/agent/gpu/plugins.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/machine/machine_memory.h"
#include "ingest/machine/process_identity.h"
#include "proto/agent_names.h"
#include "proto/hiprofiler/memory.pb.h"

namespace fleetprof::agent {
namespace {

// What the rest of the machine holds is as little to be had as what a driver reserves.
void AddSharedCapacity(const std::string& root, GpuReading& gpu) {
  if (!gpu.shares_memory || !gpu.used_bytes) return;
  const std::optional<MachineMemory> memory = MachineMemory::Read(root);
  if (!memory) return;
  gpu.report.set_capacity_bytes(memory->total_bytes);
  gpu.report.set_reserved_bytes(std::max<int64_t>(memory->total_bytes - memory->available_bytes - *gpu.used_bytes, 0));
}

class GpuPlugin final : public BuiltinPlugin {
 public:
  explicit GpuPlugin(SharedBoard board) : board_(std::move(board)) {}

 private:
  static constexpr uint64_t kPollsBetweenFullReads = 30;
  using Identities = std::map<int32_t, pb::ProcessList::Process>;

  absl::StatusOr<std::string> Open() override {
    filter_ = ProcessFilter(Settings("pids"), Settings("names"));
    identifier_.emplace(root());
    return "writes what the gpu-* sources read";
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    ++polls_;
    GpuReadings readings = board_->Take(std::min(interval(), kSecond) * 9 / 10);
    if (readings.gpus.empty()) return absl::OkStatus();
    Identities before = std::exchange(identities_, {});
    hiprofiler::MemoryData memory;
    pb::GpuReport report;
    report.set_bad_samples(readings.bad_samples);
    report.set_refusals(readings.refusals);
    for (GpuReading& gpu : readings.gpus) {
      AddSharedCapacity(root(), gpu);
      AddMemory(gpu, before, *memory.add_gpus());
      auto& loads = *gpu.report.mutable_process_loads();
      loads.erase(
          std::remove_if(loads.begin(), loads.end(), [&](const auto& load) { return !Choose(load.pid(), before); }),
          loads.end());
      *report.add_gpus() = std::move(gpu.report);
    }
    pb::ProcessList list;
    list.set_source("gpu");
    if (readings.unreadable_processes) list.set_unreadable(*readings.unreadable_processes);
    for (const auto& [pid, identity] : identities_) {
      if (identity.pid() != 0 && filter_.Accepts(pid, identity.name())) *list.add_processes() = identity;
    }
    Write(kProcessListPlugin, list, ts);
    Write("memory-plugin", memory, ts);
    Write(kGpuReportPlugin, report, ts);
    return absl::OkStatus();
  }

  void AddMemory(const GpuReading& gpu, Identities& before, hiprofiler::MemoryData::Gpu& entry) {
    entry.set_gpu_name(gpu.report.id());
    entry.set_all_gpu_size(gpu.used_bytes.value_or(-1));
    for (const GpuReading::Context& context : gpu.contexts) {
      if (!Choose(context.pid, before)) continue;
      hiprofiler::MemoryData::GpuContext& held = *entry.add_contexts();
      held.set_addr(ValidUtf8(context.name));
      held.set_pid(context.pid);
      held.set_tid(context.tid != 0 ? context.tid : context.pid);
      held.set_used_gpu_size(context.bytes);
    }
  }

  // A pid that is not in our /proc, as of a process that has just ended, stays a bare number.
  bool Choose(int32_t pid, Identities& before) {
    const auto [entry, is_new] = identities_.try_emplace(pid);
    if (is_new && pid >= HostPids::kOutside) {
      entry->second.set_pid(pid);
      entry->second.set_name(fmt::format("pid {} of the host", pid - HostPids::kOutside));
    } else if (is_new) {
      entry->second = std::move(before[pid]);
      const auto stat = ProcessStat::Parse(reader_.ReadPiece(fmt::format("{}/proc/{}/stat", root(), pid)).value_or(""));
      if (stat)
        identifier_->Update(pid, *stat, /*is_thorough=*/(polls_ + pid) % kPollsBetweenFullReads == 0, entry->second);
    }
    return filter_.Accepts(pid, entry->second.name());
  }

  const SharedBoard board_;
  ProcessFilter filter_;
  FileReader reader_;
  std::optional<ProcessIdentifier> identifier_;
  Identities identities_;
  uint64_t polls_ = 0;
};

}  // namespace

std::unique_ptr<Plugin> MakeGpuPlugin(SharedBoard board) { return std::make_unique<GpuPlugin>(std::move(board)); }

}  // namespace fleetprof::agent
