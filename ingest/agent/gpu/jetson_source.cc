// NVIDIA's Jetson boards up to Orin, of which NVML gives at most the name.
#include "ingest/agent/gpu/load_file.h"
#include "ingest/agent/gpu/source.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

// Lines of "CLIENT NAME PID SIZEK", each followed by its buffers, and last "total SIZEK". A name may hold spaces.
void ParseNvmap(std::string_view text, GpuReading& gpu) {
  while (!text.empty()) {
    std::string_view line = TakeUntil(text, '\n');
    if (line.starts_with(' ')) continue;
    std::vector<std::string_view> words;
    while (!Trim(line).empty()) words.push_back(TakeWord(line));
    if (words.size() < 2 || !words.back().ends_with('K')) continue;
    const int64_t kb = ParseInt(words.back().substr(0, words.back().size() - 1)).value_or(-1);
    if (kb < 0 || kb > INT64_MAX / 1024) continue;
    if (words.size() == 2 && words[0] == "total") gpu.used_bytes = kb * 1024;
    const int64_t pid = ParseInt(words[words.size() - 2]).value_or(0);
    if (words.size() >= 4 && pid > 0) gpu.contexts.push_back({static_cast<int32_t>(pid), kb * 1024});
  }
}

class JetsonSource final : public GpuSource {
 public:
  explicit JetsonSource(SharedBoard board) : GpuSource("jetson", std::move(board)) {}

 private:
  absl::StatusOr<std::string> Find() override {
    load_ = FindJetsonLoad(root());
    if (!load_) return Error(Code::kNotFound, "no Tegra GPU in {}/sys/class/devfreq", root());
    maps_ = root() + "/sys/kernel/debug/nvmap/iovmm/maps";
    model_ = ReadText(load_->device + "/of_node/name").value_or("");
    model_.resize(std::min(model_.find('\0'), model_.size()));
    return load_->path + (reader_.Read(maps_) ? " and " + maps_ : "; memory needs root, to read " + maps_);
  }

  absl::StatusOr<GpuReadings> Read() override {
    GpuReadings all;
    GpuReading gpu(load_->gpu);
    gpu.shares_memory = true;
    gpu.report.set_driver("nvgpu");
    gpu.report.set_model(model_);
    load_->ReadInto(gpu, all);
    if (const auto hz = ReadNumber(fmt::format("{}/sys/class/devfreq/{}/cur_freq", root(), load_->gpu)); hz >= 0)
      gpu.report.set_clock_hz(*hz);
    ParseNvmap(reader_.Read(maps_).value_or(""), gpu);
    all.gpus.push_back(std::move(gpu));
    return all;
  }

  std::optional<LoadFile> load_;
  std::string maps_;
  std::string model_;
  FileReader reader_;
};

}  // namespace

std::unique_ptr<Plugin> MakeJetsonSource(SharedBoard board) { return std::make_unique<JetsonSource>(std::move(board)); }

}  // namespace fleetprof::agent
