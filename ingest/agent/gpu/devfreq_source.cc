// OpenHarmony's and Rockchip's GPUs: load from devfreq, and memory by context from /proc/gpu_memory.
#include "ingest/agent/gpu/load_file.h"
#include "ingest/agent/gpu/source.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

// The driver's pages are 4 KiB, whatever the kernel's.
std::optional<int64_t> TakePages(std::string_view& line) {
  const int64_t pages = TakeNumber(line).value_or(-1);
  return pages >= 0 && pages <= INT64_MAX / 4096 ? std::optional(pages * 4096) : std::nullopt;
}

// A line "NAME PAGES" for each GPU, then "kctx-ADDRESS TID PID PAGES ..." for each of its contexts.
void ParseGpuMemory(std::string_view text, GpuReadings& all) {
  while (!text.empty()) {
    std::string_view line = TakeUntil(text, '\n');
    const std::string name(TakeWord(line));
    if (name.empty()) continue;
    if (!name.starts_with("kctx-")) {
      GpuReading& gpu = all.gpus.emplace_back(name);
      gpu.shares_memory = true;
      gpu.used_bytes = TakePages(line);
      all.bad_samples += gpu.used_bytes ? 0 : 1;
      continue;
    }
    const int64_t tid = TakeNumber(line).value_or(0);
    const std::optional<int64_t> pid = TakeNumber(line);
    if (!pid && Trim(line).empty()) continue;  // Arm's own driver lists no pids.
    const std::optional<int64_t> bytes = TakePages(line);
    if (pid > 0 && bytes && !all.gpus.empty()) {
      all.gpus.back().contexts.push_back({static_cast<int32_t>(*pid), *bytes, name, static_cast<int32_t>(tid)});
    } else {
      ++all.bad_samples;
    }
  }
}

class DevfreqSource final : public GpuSource {
 public:
  explicit DevfreqSource(SharedBoard board) : GpuSource("devfreq", std::move(board)) {}

 private:
  absl::StatusOr<std::string> Find() override {
    load_ = FindDevfreqLoad(root());
    memory_ = root() + "/proc/gpu_memory";
    if (Exists(memory_)) return load_ ? memory_ + " and " + load_->path : memory_;
    if (load_) return load_->path;
    return Error(Code::kNotFound, "no {}, and no GPU load in {}/sys/class/devfreq", memory_, root());
  }

  absl::StatusOr<GpuReadings> Read() override {
    GpuReadings all;
    ParseGpuMemory(reader_.Read(memory_).value_or(""), all);
    if (!load_) return all;
    if (all.gpus.empty()) all.gpus.emplace_back(load_->gpu);
    load_->ReadInto(all.gpus.front(), all);
    return all;
  }

  std::optional<LoadFile> load_;
  std::string memory_;
  FileReader reader_;
};

}  // namespace

std::unique_ptr<Plugin> MakeDevfreqSource(SharedBoard board) {
  return std::make_unique<DevfreqSource>(std::move(board));
}

}  // namespace fleetprof::agent
