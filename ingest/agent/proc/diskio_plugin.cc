// diskio-plugin: the traffic of whole, physical disks. Partitions, RAID and the device mapper would count it again.
#include <algorithm>
#include <map>

#include "base/files.h"
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/proc/plugins.h"
#include "ingest/agent/proc/rising_sum.h"
#include "ingest/machine/kernel_files.h"
#include "proto/hiprofiler/samplers.pb.h"

namespace fleetprof::agent {
namespace {

// NVMe multipath lists a disk, nvme0n1, and hides each path to it, nvme0c2n1.
std::string DiskOfPath(std::string_view path) {
  const size_t controller = path.find('c');
  const size_t space = path.rfind('n');
  if (!path.starts_with("nvme") || controller == std::string_view::npos || space < controller) return "";
  return fmt::format("{}{}", path.substr(0, controller), path.substr(space));
}

class DiskioPlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    FP_ASSIGN_OR_RETURN(const hiprofiler::DiskioData data, Read(BootNow()));
    if (data.stats().disks().empty()) return Error(Code::kNotFound, "{}/sys/block shows no physical disk", root());
    return fmt::format("{} in {}/proc/diskstats", Counted(data.stats().disks_size(), "disk"), root());
  }

  absl::Status Poll() override {
    const Nanos ts = BootNow();
    FP_ASSIGN_OR_RETURN(const hiprofiler::DiskioData data, Read(ts));
    Write("diskio-plugin", data, ts);
    return absl::OkStatus();
  }

  struct Line {
    std::string_view name;
    RisingSum<2>::Values kilobytes;
  };

  // The physical disk whose traffic a line of that name has; empty if there is none.
  const std::string& DiskOf(std::string_view name) {
    const auto [known, is_new] = disks_.try_emplace(name);
    if (!is_new) return known->second;
    std::string directory(name);
    std::ranges::replace(directory, '/', '!');
    const std::string path = fmt::format("{}/sys/block/{}", root(), directory);
    if (ReadNumber(path + "/hidden") == 1) return known->second = DiskOfPath(name);
    return known->second = Exists(path + "/device") ? name : "";
  }

  void AddDisk(const std::string& name, std::vector<Line>& lines, double seconds, hiprofiler::DiskioData& data) {
    // Before Linux 6.2 only the paths count, and since then the disk does too.
    const auto own = std::ranges::find(lines, name, &Line::name);
    if (own != lines.end() && own->kilobytes != RisingSum<2>::Values{}) lines = {*own};
    hiprofiler::DiskioData::Disk& disk = *data.mutable_stats()->add_disks();
    disk.set_name(name);
    for (const Line& line : lines) {
      const auto added = kilobytes_.Add(line.name, line.kilobytes);
      disk.set_rd_kb(disk.rd_kb() + line.kilobytes[0]);
      disk.set_wr_kb(disk.wr_kb() + line.kilobytes[1]);
      disk.set_rd_per_sec(disk.rd_per_sec() + (static_cast<double>(added[0]) / seconds));
      disk.set_wr_per_sec(disk.wr_per_sec() + (static_cast<double>(added[1]) / seconds));
    }
  }

  absl::StatusOr<hiprofiler::DiskioData> Read(Nanos ts) {
    const std::string path = root() + "/proc/diskstats";
    std::optional<std::string_view> text = reader_.Read(path);
    if (!text) return ErrnoError("read", path);
    if (disks_.size() > 10'000) disks_.clear();
    const double seconds = static_cast<double>(ts - std::exchange(before_ts_, ts)) / kSecond;
    hiprofiler::DiskioData data;
    std::map<std::string, std::vector<Line>> by_disk;
    while (!text->empty()) {
      std::string_view line = TakeUntil(*text, '\n');
      SkipWords(line, 2);
      const std::string_view name = TakeWord(line);
      SkipWords(line, 2);
      const std::optional<int64_t> read = TakeNumber(line);
      SkipWords(line, 3);
      const std::optional<int64_t> written = TakeNumber(line);
      // Sectors are always 512 bytes here.
      if (read && written && !DiskOf(name).empty()) by_disk[DiskOf(name)].push_back({name, {*read / 2, *written / 2}});
    }
    for (auto& [name, lines] : by_disk) AddDisk(name, lines, seconds, data);
    const auto totals = kilobytes_.EndRound();
    data.set_prev_rd_kb(before_[0]);
    data.set_prev_wr_kb(before_[1]);
    data.set_rd_kb(totals[0]);
    data.set_wr_kb(totals[1]);
    before_ = totals;
    return data;
  }

  FileReader reader_;
  TextMap<std::string> disks_;
  RisingSum<2> kilobytes_;
  RisingSum<2>::Values before_{};
  Nanos before_ts_ = 0;
};

}  // namespace

std::unique_ptr<Plugin> MakeDiskioPlugin() { return std::make_unique<DiskioPlugin>(); }

}  // namespace fleetprof::agent
