// AMD GPUs as a whole, from sysfs. Any file may be absent.
#include "ingest/agent/gpu/drm_cards.h"
#include "ingest/agent/gpu/idle_rest.h"
#include "ingest/agent/gpu/load_file.h"
#include "ingest/agent/gpu/source.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

std::optional<int64_t> ReadSize(const std::string& path) {
  const std::optional<int64_t> size = ReadNumber(path);
  return size >= 0 ? size : std::nullopt;
}

// The driver answers these from its own books, without waking the GPU.
void ReadAmdMemory(const std::string& device, GpuReading& gpu) {
  gpu.used_bytes = ReadSize(device + "/mem_info_vram_used");
  if (const auto total = ReadSize(device + "/mem_info_vram_total")) gpu.report.set_capacity_bytes(*total);
  for (const char* name : {"vis_vram", "gtt"}) {
    pb::GpuReport::Region& region = *gpu.report.add_regions();
    region.set_name(name);
    if (const auto used = ReadSize(fmt::format("{}/mem_info_{}_used", device, name))) region.set_used_bytes(*used);
    if (const auto all = ReadSize(fmt::format("{}/mem_info_{}_total", device, name))) region.set_capacity_bytes(*all);
  }
}

void ReadAmdSensors(const std::string& device, pb::GpuReport::Gpu& report) {
  if (const auto busy = ParseLoad(ReadText(device + "/mem_busy_percent").value_or(""), {}).percent)
    report.set_memory_busy_percent(*busy);
  const std::string errors = ReadText(device + "/ras/umc_err_count").value_or("");
  ForEachKey(errors, ':', [&](std::string_view key, std::string_view text) {
    const int64_t count = ParseInt(text).value_or(-1);
    if (key == "ce" && count >= 0) report.set_ecc_corrected(count);
    if (key == "ue" && count >= 0) report.set_ecc_uncorrected(count);
  });
  for (const std::string& name : ListDirectory(device + "/hwmon")) {
    const auto read = [&](const char* file) { return ReadNumber(fmt::format("{}/hwmon/{}/{}", device, name, file)); };
    // Millidegrees, microwatts and hertz.
    std::optional<int64_t> heat = read("temp1_input");
    // MI300 has no sensor at the edge, only the junction's, and the memory's as the third.
    if (!heat) heat = read("temp2_input");
    if (heat) report.set_temperature_celsius(static_cast<double>(*heat) / 1e3);
    std::optional<int64_t> power = read("power1_average");
    if (!power) power = read("power1_input");
    if (power) report.set_power_watts(static_cast<double>(*power) / 1e6);
    if (const auto cap = read("power1_cap")) report.set_power_limit_watts(static_cast<double>(*cap) / 1e6);
    if (const auto clock = read("freq1_input"); clock >= 0) report.set_clock_hz(*clock);
    if (const auto clock = read("freq2_input"); clock >= 0) report.set_memory_clock_hz(*clock);
  }
}

class AmdgpuSource final : public GpuSource {
 public:
  explicit AmdgpuSource(SharedBoard board) : GpuSource("amdgpu", std::move(board)) {}

 private:
  absl::StatusOr<std::string> Find() override {
    loads_ = FindAmdgpuLoads(root());
    if (loads_.empty()) return Error(Code::kNotFound, "no card in {}/sys/class/drm has the amdgpu driver", root());
    for (const DrmCard& card : FindDrmCards(root())) models_[card.id] = card.model;
    return Counted(loads_.size(), "GPU");
  }

  absl::StatusOr<GpuReadings> Read() override {
    GpuReadings all;
    for (const LoadFile& load : loads_) {
      GpuReading gpu(load.gpu);
      gpu.report.set_driver("amdgpu");
      gpu.report.set_model(models_[load.gpu]);
      gpu.report.set_lost(!Exists(load.device));
      ReadAmdMemory(load.device, gpu);
      IdleRest& rest = rests_[load.gpu];
      if (IsAsleep(load.device)) {
        rest.NoteAsleep();
        gpu.report.set_load_percent(0);
      } else if (!rest.IsResting(SteadyNow())) {
        load.ReadInto(gpu, all);
        ReadAmdSensors(load.device, gpu.report);
        rest.NoteReading(gpu.report.load_percent() == 0, IdleRest::NeededBy(load.device), SteadyNow());
      }
      all.gpus.push_back(std::move(gpu));
    }
    return all;
  }

  std::vector<LoadFile> loads_;
  std::map<std::string, std::string> models_;
  std::map<std::string, IdleRest> rests_;
};

}  // namespace

std::unique_ptr<Plugin> MakeAmdgpuSource(SharedBoard board) { return std::make_unique<AmdgpuSource>(std::move(board)); }

}  // namespace fleetprof::agent
