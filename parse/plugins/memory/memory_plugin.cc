// memory-plugin: process and system memory as tracks, and mappings, shared buffers and GPU memory as tables.
#include "parse/plugins/memory/gpu_writer.h"
#include "parse/plugins/memory/mapping_type.h"
#include "parse/plugins/memory/message.h"
#include "parse/plugins/memory/shared_buffers.h"
#include "parse/plugins/memory/system_names.h"
#include "parse/plugins/memory/tables.h"
#include "parse/trackers/measures.h"
#include "parse/trackers/process_sampler.h"

namespace fleetprof {
namespace memory {
namespace {

constexpr std::array<std::string_view, kProcessValues> kProcessTracks = {
    "mem.vm.size", "mem.rss",          "mem.rss.anon", "mem.rss.file", "mem.rss.schem", "mem.swap",     "mem.locked",
    "mem.hwm",     "mm.oom_score_adj", "mem.purg_sum", "mem.purg_pin", "mem.gl_pss",    "mem.graph_pss"};

// /proc/meminfo or /proc/vmstat.
struct SystemFile {
  std::string_view prefix;
  std::string_view unit;
  std::string_view family;
  std::string_view stat;
  std::span<const std::string_view> names;
  // Up to the greatest key that was seen.
  std::vector<LazyTrack> tracks;
};

class MemoryWriter final : public ApplierOf<Message> {
 public:
  explicit MemoryWriter(Session& session)
      : session_(session),
        part_(session.part),
        process_group_(part_.NewGroup(TrackGroup::Kind::kSnapshots)),
        system_group_(part_.NewGroup(TrackGroup::Kind::kChanges)),
        sampler_(session.processes),
        gpu_(session) {}

  size_t memory_bytes() const override { return sampler_.memory_bytes() + gpu_.memory_bytes(); }

 private:
  void Write(Message& message) override {
    if (message.envelope.is_config()) return WriteConfig(message);
    const Nanos ts = session_.clocks.StampAside(ClockOf(message.envelope), message.envelope.time);
    WriteProcesses(message, ts);
    WriteSystem(message, ts);
    WriteAshmem(message, ts, WriteMappings(message, ts), session_);
    WriteDmaBuffers(message, ts, session_);
    gpu_.Write(message, ts);
  }

  void WriteConfig(const Message& message) {
    if (const uint32_t interval = message.envelope.sample_interval_ms; interval != 0) {
      session_.info.AddConfig("memory_config", "sample_interval", interval);
    }
    for (const int32_t pid : message.configured_pids) {
      session_.info.AddConfig("memory_config", "ipid", session_.processes.Process(pid));
    }
    if (!message.configured_pids.empty()) configured_pid_ = message.configured_pids.front();
  }

  void WriteProcesses(const Message& message, Nanos ts) {
    ipids_.clear();
    if (message.processes.empty()) return;
    session_.stats.Count("memory");
    process_group_.BeginFrame(ts);
    sampler_.BeginList();
    for (const Process& process : message.processes) {
      // With smaps on and process info off, the device leaves out the pid.
      const int32_t pid = process.pid != 0 ? process.pid : configured_pid_;
      if (pid == 0) {
        ipids_.push_back(kNull);
        session_.stats.Lose(losses::kInvalidSamples, std::popcount(process.reported));
        continue;
      }
      auto& seen = sampler_.See(pid, process.name);
      ipids_.push_back(seen.ipid);
      session_.processes.NameProcess(seen.ipid, process.name);
      for (uint32_t bits = process.reported; bits != 0; bits &= bits - 1) {
        const int i = std::countr_zero(bits);
        LazyTrack& track = seen.state[i];
        if (!track) track = DefineProcessTrack(kProcessTracks[i], seen.ipid);
        process_group_.Add(*track, process.values[i]);
      }
    }
  }

  TrackSlot DefineProcessTrack(std::string_view name, Ipid ipid) {
    session_.processes.NoteMeasure(ipid);
    return part_.DefineTrack(process_group_,
                             {name, name.starts_with("mem.") ? tracks::kKibibytes : "", families::kProcess, ipid});
  }

  void WriteSystem(const Message& message, Nanos ts) {
    // Beside meminfo, an absent zram is a 0 that the encoder left out.
    const std::optional<int64_t> zram = message.meminfo.empty() ? message.zram_kb : message.zram_kb.value_or(0);
    if (!zram && message.vmstat.empty() && !message.gpu_limit_bytes && !message.gpu_used_bytes) return;
    system_group_.BeginFrame(ts);
    WriteSystemFile(message.meminfo, meminfo_);
    WriteSystemFile(message.vmstat, vmstat_);
    const auto add = [&](const std::optional<int64_t>& value, LazyTrack& track, std::string_view name,
                         std::string_view unit) {
      if (!value) return;
      if (!track) track = part_.DefineTrack(system_group_, {name, unit, families::kSystemMemory});
      system_group_.Add(*track, *value);
    };
    add(zram, zram_, "sys.mem.zram", tracks::kKibibytes);
    add(message.gpu_limit_bytes, gpu_limit_, tracks::kGpuMemoryLimit, tracks::kBytes);
    add(message.gpu_used_bytes, gpu_used_, "sys.mem.gpu.used", tracks::kBytes);
  }

  void WriteSystemFile(const std::vector<std::array<int64_t, 2>>& entries, SystemFile& file) {
    if (!entries.empty()) session_.stats.Count(file.stat);
    for (const auto& [key, value] : entries) {
      if (key < 0 || key >= std::ssize(file.names)) {
        session_.stats.Count(file.stat, StatType::kInvalidData);
        session_.stats.Lose(losses::kInvalidSamples);
        continue;
      }
      if (key >= std::ssize(file.tracks)) file.tracks.resize(key + 1);
      LazyTrack& track = file.tracks[key];
      if (!track) {
        track = part_.DefineTrack(system_group_,
                                  {fmt::format("{}{}", file.prefix, file.names[key]), file.unit, file.family});
      }
      system_group_.Add(*track, value);
    }
  }

  // Returns what WriteAshmem needs.
  absl::flat_hash_map<Ipid, int64_t> WriteMappings(const Message& message, Nanos ts) {
    absl::flat_hash_map<Ipid, int64_t> ashmem_pss;
    for (const Mapping& mapping : message.mappings) {
      const Ipid ipid = ipids_[mapping.process];
      const auto [pss, is_first] = ashmem_pss.try_emplace(ipid, 0);
      if (is_first) session_.stats.Count("trace_smaps");
      const auto& detail = mapping.details;
      if (mapping.path.find("/dev/ashmem/") != std::string_view::npos) {
        pss->second =
            WrappingAdd(pss->second, WrappingAdd(mapping.pss, std::max<int64_t>(detail[Mapping::kSwapPss], 0)));
      }
      const std::string_view name =
          ipid == kNull ? std::string_view() : session_.processes.name_of(session_.processes.MainThread(ipid));
      const Symbol start = Address(mapping.start);
      const Symbol end = Address(mapping.end);
      const auto [permission, path] = part_.InternAll(mapping.permission, mapping.path);
      part_.table(SmapsTable())
          .Append(ts, start, end, detail[Mapping::kDirty], detail[Mapping::kSwapper], session_.stats.Size(mapping.rss),
                  session_.stats.Size(mapping.pss), session_.stats.Size(mapping.size), mapping.reside, permission.id,
                  path.id, detail[Mapping::kSharedClean], detail[Mapping::kSharedDirty], detail[Mapping::kPrivateClean],
                  detail[Mapping::kPrivateDirty], detail[Mapping::kSwap], detail[Mapping::kSwapPss],
                  static_cast<int>(ClassifyMapping(mapping.path, mapping.permission, name)), ipid);
    }
    return ashmem_pss;
  }

  Symbol Address(std::string_view hex) { return part_.Intern(scratch_.assign("0x").append(hex)); }

  Session& session_;
  PartWriter& part_;
  TrackGroup& process_group_;
  TrackGroup& system_group_;
  ProcessSampler<std::array<LazyTrack, kProcessValues>> sampler_;
  GpuWriter gpu_;
  SystemFile meminfo_{"sys.mem.", tracks::kKibibytes, families::kSystemMemory, "sys_memory", MeminfoNames()};
  SystemFile vmstat_{"sys.virtual.mem.", "", families::kVirtualMemory, "sys_virtual_memory", VmstatNames()};
  LazyTrack zram_;
  LazyTrack gpu_limit_;
  LazyTrack gpu_used_;
  int32_t configured_pid_ = 0;
  // Of the current message's processes.
  std::vector<Ipid> ipids_;
  std::string scratch_;
};

Schema Tables() {
  return {.tables = {&SmapsTable(), &AshmemTable(), &DmaTable(), &ProcessGpuTable(), &WindowOwnerTable(),
                     &WindowGpuTable(), &ImageTable(), &RenderCpuTable(), &ProfileTable()}};
}

}  // namespace
}  // namespace memory

Plugin MemoryPlugin() {
  return MakePlugin<memory::MemoryWriter>(
      {"memory-plugin", "memory-plugin_config", "/data/local/tmp/libmemdataplugin.z.so"}, memory::Tables());
}

}  // namespace fleetprof
