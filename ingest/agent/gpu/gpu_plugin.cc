// Writes what the GPU sources read: memory in use in hiprofiler's message, and all else in ours.
#include <map>

#include "ingest/agent/gpu/plugins.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/machine/process_identity.h"
#include "proto/agent_names.h"
#include "proto/hiprofiler/memory.pb.h"

namespace fleetprof::agent {
namespace {

class GpuPlugin final : public BuiltinPlugin {
 public:
  explicit GpuPlugin(SharedBoard board) : board_(std::move(board)) {}

 private:
  using Identities = std::map<int32_t, pb::ProcessList::Process>;

  absl::StatusOr<std::string> Open() override {
    filter_ = ProcessFilter(Settings("pids"), Settings("names"));
    return "writes what the gpu-* sources read";
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    GpuReadings readings = board_->Take(std::min(interval(), kSecond) * 9 / 10);
    if (readings.gpus.empty()) return absl::OkStatus();
    Identities before = std::exchange(identities_, {});
    hiprofiler::MemoryData memory;
    pb::GpuReport report;
    report.set_bad_samples(readings.bad_samples);
    for (GpuReading& gpu : readings.gpus) {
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

  // A pid that is not in our /proc, such as another namespace's, stays a bare number.
  bool Choose(int32_t pid, Identities& before) {
    const auto [entry, is_new] = identities_.try_emplace(pid);
    if (is_new) {
      entry->second = std::move(before[pid]);
      const auto stat = ProcessStat::Parse(reader_.ReadPiece(fmt::format("{}/proc/{}/stat", root(), pid)).value_or(""));
      if (stat) UpdateIdentity(root(), pid, *stat, /*look_for_container=*/false, reader_, entry->second);
    }
    return filter_.Accepts(pid, entry->second.name());
  }

  const SharedBoard board_;
  ProcessFilter filter_;
  FileReader reader_;
  Identities identities_;
};

}  // namespace

std::unique_ptr<Plugin> MakeGpuPlugin(SharedBoard board) { return std::make_unique<GpuPlugin>(std::move(board)); }

}  // namespace fleetprof::agent
