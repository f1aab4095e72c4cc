// Qualcomm's Adreno, under its kgsl driver.
#include "ingest/agent/gpu/load_file.h"
#include "ingest/agent/gpu/source.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

class KgslSource final : public GpuSource {
 public:
  explicit KgslSource(SharedBoard board) : GpuSource("kgsl", std::move(board)) {}

 private:
  absl::StatusOr<std::string> Find() override {
    load_ = FindKgslLoad(root());
    if (!load_) return Error(Code::kNotFound, "no {}/sys/class/kgsl/kgsl-3d0", root());
    return load_->path;
  }

  absl::StatusOr<GpuReadings> Read() override {
    const std::string kgsl = root() + "/sys/class/kgsl";
    GpuReadings all{.unreadable_processes = 0};
    GpuReading gpu(load_->gpu);
    gpu.shares_memory = true;
    gpu.report.set_driver("kgsl");
    gpu.report.set_model(ReadText(kgsl + "/kgsl-3d0/gpu_model").value_or(""));
    load_->ReadInto(gpu, all);
    if (const auto hz = ReadNumber(kgsl + "/kgsl-3d0/gpuclk"); hz >= 0) gpu.report.set_clock_hz(*hz);
    if (const auto bytes = ReadNumber(kgsl + "/kgsl/page_alloc"); bytes >= 0) gpu.used_bytes = bytes;
    for (const int32_t pid : ListNumbers(kgsl + "/kgsl/proc").value_or(std::vector<int32_t>())) {
      errno = 0;
      const auto mapped = ReadNumber(fmt::format("{}/kgsl/proc/{}/gpumem_mapped", kgsl, pid));
      const auto unmapped = ReadNumber(fmt::format("{}/kgsl/proc/{}/gpumem_unmapped", kgsl, pid));
      *all.unreadable_processes += WasDenied() ? 1 : 0;
      if (mapped >= 0 && unmapped >= 0) gpu.contexts.push_back({pid, SaturatingAdd(*mapped, *unmapped)});
    }
    all.gpus.push_back(std::move(gpu));
    return all;
  }

  std::optional<LoadFile> load_;
};

}  // namespace

std::unique_ptr<Plugin> MakeKgslSource(SharedBoard board) { return std::make_unique<KgslSource>(std::move(board)); }

}  // namespace fleetprof::agent
