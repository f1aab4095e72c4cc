// memory-plugin's system counters. The process plugin sends each process's memory, since it reads them all anyway.
#include <array>

#include "base/files.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/proc/plugins.h"
#include "ingest/machine/kernel_files.h"
#include "proto/hiprofiler/memory.pb.h"

namespace fleetprof::agent {
namespace {

// A line's key on the wire is its place here.
// clang-format off
constexpr auto kMeminfoLines = std::to_array<std::string_view>({
    "", "MemTotal", "MemFree", "MemAvailable", "Buffers", "Cached", "SwapCached", "Active", "Inactive", "Active(anon)",
    "Inactive(anon)", "Active(file)", "Inactive(file)", "Unevictable", "Mlocked", "SwapTotal", "SwapFree", "Dirty",
    "Writeback", "AnonPages", "Mapped", "Shmem", "Slab", "SReclaimable", "SUnreclaim", "KernelStack", "PageTables",
    "CommitLimit", "Committed_AS", "VmallocTotal", "VmallocUsed", "VmallocChunk", "CmaTotal", "CmaFree", "KReclaimable",
});
// clang-format on

constexpr std::array<std::pair<std::string_view, int>, 5> kVmstatLines = {
    {{"pswpin", 41}, {"pswpout", 42}, {"pgfault", 49}, {"pgmajfault", 50}, {"oom_kill", 115}}};

void SetCounter(int key, std::string_view text, decltype(hiprofiler::MemoryData().mutable_meminfo()) counters) {
  const std::optional<int64_t> value = TakeNumber(text);
  if (!value) return;
  hiprofiler::MemoryData::SystemCounter& counter = *counters->Add();
  counter.set_key(key);
  counter.set_value(*value);
}

class MemoryPlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    for (const std::string& disk : ListDirectory(root() + "/sys/block")) {
      if (disk.starts_with("zram")) zram_files_.push_back(fmt::format("{}/sys/block/{}/mm_stat", root(), disk));
    }
    return root() + "/proc/meminfo and vmstat";
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    const std::string path = root() + "/proc/meminfo";
    const std::optional<std::string_view> meminfo = reader_.ReadPiece(path);
    if (!meminfo) return ErrnoError("read", path);
    data_.Clear();
    ForEachKey(*meminfo, ':', [&](std::string_view key, std::string_view rest) {
      const auto* line = std::find(kMeminfoLines.begin() + 1, kMeminfoLines.end(), key);
      if (line != kMeminfoLines.end())
        SetCounter(static_cast<int>(line - kMeminfoLines.begin()), rest, data_.mutable_meminfo());
    });
    ForEachKey(reader_.Read(root() + "/proc/vmstat").value_or(""), ' ',
               [&](std::string_view key, std::string_view rest) {
                 for (const auto& [name, number] : kVmstatLines) {
                   if (name == key) SetCounter(number, rest, data_.mutable_vmeminfo());
                 }
               });
    for (const std::string& file : zram_files_) {
      std::string_view sizes = reader_.ReadPiece(file).value_or("");
      SkipWords(sizes, 2);
      data_.set_zram(data_.zram() + (TakeNumber(sizes).value_or(0) / 1024));
    }
    Write("memory-plugin", data_, ts);
    return absl::OkStatus();
  }

  FileReader reader_;
  std::vector<std::string> zram_files_;
  hiprofiler::MemoryData data_;
};

}  // namespace

std::unique_ptr<Plugin> MakeMemoryPlugin() { return std::make_unique<MemoryPlugin>(); }

}  // namespace fleetprof::agent
