// diskio-plugin: the traffic of whole, physical disks. Partitions, RAID and the device mapper would count it again.
#include <algorithm>

#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/proc/plugins.h"
#include "ingest/agent/proc/rising_sum.h"
#include "ingest/machine/kernel_files.h"
#include "proto/hiprofiler/samplers.pb.h"
#include "proto/support/files.h"

namespace fleetprof::agent {
namespace {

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

  bool IsPhysical(std::string_view name) {
    const auto [known, is_new] = physical_.try_emplace(name);
    if (!is_new) return known->second;
    std::string directory(name);
    std::ranges::replace(directory, '/', '!');
    // NVMe multipath lists a disk and each path to it, and hides the paths.
    const std::string path = fmt::format("{}/sys/block/{}", root(), directory);
    return known->second = Exists(path + "/device") && ReadNumber(path + "/hidden") != 1;
  }

  absl::StatusOr<hiprofiler::DiskioData> Read(Nanos ts) {
    const std::string path = root() + "/proc/diskstats";
    std::optional<std::string_view> text = reader_.Read(path);
    if (!text) return ErrnoError("read", path);
    if (physical_.size() > 10'000) physical_.clear();
    const double seconds = static_cast<double>(ts - std::exchange(before_ts_, ts)) / kSecond;
    hiprofiler::DiskioData data;
    while (!text->empty()) {
      std::string_view line = TakeUntil(*text, '\n');
      SkipWords(line, 2);
      const std::string_view name = TakeWord(line);
      SkipWords(line, 2);
      const std::optional<int64_t> read = TakeNumber(line);
      SkipWords(line, 3);
      const std::optional<int64_t> written = TakeNumber(line);
      if (!read || !written || !IsPhysical(name)) continue;
      // Sectors are always 512 bytes here.
      const auto added = kilobytes_.Add(name, {*read / 2, *written / 2});
      hiprofiler::DiskioData::Disk& disk = *data.mutable_stats()->add_disks();
      disk.set_name(std::string(name));
      disk.set_rd_kb(*read / 2);
      disk.set_wr_kb(*written / 2);
      disk.set_rd_per_sec(static_cast<double>(added[0]) / seconds);
      disk.set_wr_per_sec(static_cast<double>(added[1]) / seconds);
    }
    const auto totals = kilobytes_.EndRound();
    data.set_prev_rd_kb(before_[0]);
    data.set_prev_wr_kb(before_[1]);
    data.set_rd_kb(totals[0]);
    data.set_wr_kb(totals[1]);
    before_ = totals;
    return data;
  }

  FileReader reader_;
  TextMap<bool> physical_;
  RisingSum<2> kilobytes_;
  RisingSum<2>::Values before_{};
  Nanos before_ts_ = 0;
};

}  // namespace

std::unique_ptr<Plugin> MakeDiskioPlugin() { return std::make_unique<DiskioPlugin>(); }

}  // namespace fleetprof::agent
