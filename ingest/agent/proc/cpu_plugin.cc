// cpu-plugin: the load of the whole machine over each interval.
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/proc/cpu_times.h"
#include "ingest/agent/proc/plugins.h"
#include "ingest/machine/process_identity.h"
#include "proto/hiprofiler/samplers.pb.h"

namespace fleetprof::agent {
namespace {

class CpuPlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    FP_ASSIGN_OR_RETURN(before_, CpuTimes::Read(root(), reader_));
    return root() + "/proc/stat";
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    FP_ASSIGN_OR_RETURN(const CpuTimes now, CpuTimes::Read(root(), reader_));
    const CpuTimes before = std::exchange(before_, now);
    const auto user = static_cast<double>(WrappingSub(now.user, before.user));
    const auto system = static_cast<double>(WrappingSub(now.system, before.system));
    const auto idle = static_cast<double>(WrappingSub(now.idle, before.idle));
    // A core that goes offline takes its ticks with it; iowait alone may step back a little.
    if (user < 0 || system < 0 || user + system + idle <= 0) return absl::OkStatus();
    const double total = user + system + std::max(idle, 0.0);

    hiprofiler::CpuData data;
    const int64_t tick_ms = TickLength() / kMillisecond;
    data.mutable_usage()->set_system_cpu_time_ms(WrappingMul(WrappingAdd(now.user, now.system), tick_ms));
    data.mutable_usage()->set_system_boot_time_ms(WrappingMul(now.total(), tick_ms));
    const std::optional<std::vector<int32_t>> pids = ListPids(root());
    if (!pids) return ErrnoError("list", root() + "/proc");
    data.set_process_num(std::ssize(*pids));
    data.set_user_load(100 * user / total);
    data.set_sys_load(100 * system / total);
    data.set_total_load(100 * (user + system) / total);
    Write("cpu-plugin", data, ts);
    return absl::OkStatus();
  }

  FileReader reader_;
  CpuTimes before_;
};

}  // namespace

std::unique_ptr<Plugin> MakeCpuPlugin() { return std::make_unique<CpuPlugin>(); }

}  // namespace fleetprof::agent
