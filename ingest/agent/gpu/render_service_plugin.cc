// The GPU memory limit of OpenHarmony's render service, and how much of it is used. Only hidumper tells.
#include "ingest/agent/gpu/plugins.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/host/child_process.h"
#include "ingest/machine/kernel_files.h"
#include "proto/hiprofiler/memory.pb.h"

namespace fleetprof::agent {
namespace {

class RenderServicePlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    program_ = root() + "/system/bin/hidumper";
    if (!Exists(program_)) return Error(Code::kNotFound, "no {}", program_);
    return program_;
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    FP_ASSIGN_OR_RETURN(const auto child, ChildProcess::Spawn({program_, "-s", "10", "-a", "dumpMem"}));
    std::string dump;
    if (child->Read(5 * kSecond, size_t{8} << 20, dump))
      return absl::DeadlineExceededError("hidumper did not finish within 5 s and 8 MiB");
    // "gpu limit = N ( used = N ):"
    std::string_view line = std::string_view(dump).substr(std::min(dump.rfind("gpu limit ="), dump.size()));
    SkipWords(line, 3);
    const std::optional<int64_t> limit = TakeNumber(line);
    SkipWords(line, 3);
    const std::optional<int64_t> used = TakeNumber(line);
    if (!limit || !used) return absl::DataLossError("hidumper's dump has no line 'gpu limit = N ( used = N )'");
    hiprofiler::MemoryData data;
    data.set_gpu_limit_size(*limit);
    data.set_gpu_used_size(*used);
    Write("memory-plugin", data, ts);
    return absl::OkStatus();
  }

  std::string program_;
};

}  // namespace

std::unique_ptr<Plugin> MakeRenderServicePlugin() { return std::make_unique<RenderServicePlugin>(); }

}  // namespace fleetprof::agent
