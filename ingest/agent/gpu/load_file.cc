#include "ingest/agent/gpu/load_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "ingest/agent/gpu/drm_cards.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {

GpuLoad ParseLoad(std::string_view text, LoadFile::Format format) {
  GpuLoad load;
  if (Trim(text).empty()) return load;
  std::string_view amounts = TakeUntil(text, '@');
  const int64_t busy = TakeNumber(amounts).value_or(-1);
  int64_t total = format == LoadFile::Format::kPerMille ? 1000 : 100;
  if (format == LoadFile::Format::kBusyOfTotal) total = TakeNumber(amounts).value_or(-1);
  load.is_bad = busy < 0 || busy > total;
  // kgsl says "0 0" while it is powered down.
  if (!load.is_bad) load.percent = total == 0 ? 0 : 100.0 * static_cast<double>(busy) / static_cast<double>(total);
  if (const int64_t hz = ParseInt(TakeUntil(text, 'H')).value_or(-1); hz >= 0) load.clock_hz = hz;
  return load;
}

GpuLoad LoadFile::Read() const {
  if (!device.empty() && IsAsleep(device)) return {.percent = 0};
  return ParseLoad(ReadText(path).value_or(""), format);
}

void LoadFile::ReadInto(GpuReading& reading, GpuReadings& all) const {
  const GpuLoad load = Read();
  if (load.percent) reading.report.set_load_percent(*load.percent);
  if (load.clock_hz) reading.report.set_clock_hz(*load.clock_hz);
  all.bad_samples += load.is_bad ? 1 : 0;
}

std::optional<LoadFile> FindDevfreqLoad(const std::string& root) {
  const std::string devfreq = root + "/sys/class/devfreq/";
  // Such a chip has one GPU, and its memory goes by this name.
  const std::string memory = ReadText(root + "/proc/gpu_memory").value_or("");
  std::string_view rest = memory;
  const std::string named(TakeWord(rest));
  if (const std::string path = devfreq + "gpufreq/gpu_scene_aware/utilisation"; Exists(path))
    return LoadFile{named.empty() ? "gpufreq" : named, path};
  for (const std::string& name : ListDirectory(devfreq)) {
    if (name.ends_with(".gpu") && Exists(devfreq + name + "/load"))
      return LoadFile{named.empty() ? name : named, devfreq + name + "/load"};
  }
  return std::nullopt;
}

std::optional<LoadFile> FindKgslLoad(const std::string& root) {
  const std::string directory = root + "/sys/class/kgsl/kgsl-3d0";
  if (Exists(directory + "/gpubusy"))
    return LoadFile{"kgsl-3d0", directory + "/gpubusy", LoadFile::Format::kBusyOfTotal};
  if (Exists(directory + "/gpu_busy_percentage")) return LoadFile{"kgsl-3d0", directory + "/gpu_busy_percentage"};
  return std::nullopt;
}

std::optional<LoadFile> FindJetsonLoad(const std::string& root) {
  constexpr std::array<std::string_view, 5> kNodes = {"gv11b", "gp10b", "ga10b", "gb10b", "gpu"};
  for (const std::string& name : ListDirectory(root + "/sys/class/devfreq")) {
    const std::string device = fmt::format("{}/sys/class/devfreq/{}/device", root, name);
    const std::string node = ReadText(device + "/of_node/name").value_or("");
    if (std::ranges::find(kNodes, node.substr(0, node.find('\0'))) != kNodes.end() && Exists(device + "/load"))
      return LoadFile{name, device + "/load", LoadFile::Format::kPerMille, device};
  }
  return std::nullopt;
}

std::vector<LoadFile> FindAmdgpuLoads(const std::string& root) {
  std::vector<LoadFile> files;
  for (const DrmCard& card : FindDrmCards(root)) {
    if (card.driver == "amdgpu")
      files.push_back({card.id, card.device + "/gpu_busy_percent", LoadFile::Format::kPercent, card.device});
  }
  return files;
}

}  // namespace fleetprof::agent
