// gpu-plugin: the load of one GPU, faster than the other sources read it, one sample at a time or in arrays.
#include <cmath>

#include "ingest/agent/gpu/load_file.h"
#include "ingest/agent/gpu/plugins.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/machine/kernel_files.h"
#include "proto/hiprofiler/samplers.pb.h"

namespace fleetprof::agent {
namespace {

constexpr int kSamplesInABatch = 50;

class GpuLoadPlugin final : public BuiltinPlugin {
 public:
  explicit GpuLoadPlugin(SharedBoard board) : board_(std::move(board)) {}

 private:
  absl::StatusOr<std::string> Open() override {
    is_batched_ = Setting("batched") == "true";
    if (!Setting("pid").empty()) process_ = root() + "/proc/" + Setting("pid");
    FP_ASSIGN_OR_RETURN(file_, FindFile());
    board_->ClaimLoad(file_.gpu, true);
    return file_.path;
  }

  // The message has no GPU id, so unless it is asked for it is used only where OpenHarmony uses it.
  absl::StatusOr<LoadFile> FindFile() const {
    const std::string wanted = Setting("gpu");
    std::vector<std::optional<LoadFile>> files = {FindDevfreqLoad(root())};
    const bool is_asked_for = has_settings();
    if (is_asked_for) {
      files.insert(files.end(), {FindKgslLoad(root()), FindJetsonLoad(root())});
      for (const LoadFile& file : FindAmdgpuLoads(root())) files.emplace_back(file);
    }
    for (const std::optional<LoadFile>& file : files) {
      if (file && (wanted.empty() || file->gpu == wanted)) return *file;
    }
    if (!is_asked_for) return Error(Code::kNotFound, "no GPU load in {}/sys/class/devfreq", root());
    return Error(Code::kFailedPrecondition, "no GPU {}has a load file: devfreq, kgsl, Jetson or amdgpu",
                 wanted.empty() ? "" : "named " + wanted + " ");
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    const GpuLoad load = process_.empty() || Exists(process_) ? file_.Read() : GpuLoad();
    if (!load.percent && !load.is_bad) {
      WriteBatch();
      return absl::OkStatus();
    }
    // The decoder counts this value as a failed reading.
    const uint64_t value = load.percent ? std::llround(*load.percent) : UINT32_MAX;
    const auto fill = [&](auto& sample) {
      sample.set_boottime_ms(ts / kMillisecond);
      sample.set_utilisation(value);
    };
    is_batched_ ? fill(*data_.add_samples()) : fill(data_);
    if (!is_batched_ || data_.samples_size() == kSamplesInABatch) WriteBatch();
    return absl::OkStatus();
  }

  void Stop() override {
    WriteBatch();
    board_->ClaimLoad(file_.gpu, false);
  }

  void WriteBatch() {
    if (data_.boottime_ms() != 0 || !data_.samples().empty()) Write("gpu-plugin", data_, BootNow());
    data_.Clear();
  }

  const SharedBoard board_;
  bool is_batched_ = false;
  std::string process_;
  LoadFile file_;
  hiprofiler::GpuData data_;
};

}  // namespace

std::unique_ptr<Plugin> MakeGpuLoadPlugin(SharedBoard board) {
  return std::make_unique<GpuLoadPlugin>(std::move(board));
}

}  // namespace fleetprof::agent
