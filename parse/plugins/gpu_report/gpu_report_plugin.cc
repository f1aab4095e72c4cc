// fleetprof.gpu: what an agent knows of each GPU, apart from the memory in use.
#include "parse/plugins/generated_message.h"
#include "proto/agent_names.h"

namespace fleetprof {
namespace {

const Table& GpuTable() {
  static const Table table(
      "gpu", "The GPUs that an agent reported. Their readings are the tracks `gpu.*`.",
      {Column::Symbol("id", "The label `gpu` of its tracks, and its name in memory_process_gpu.").Joined(OnJoin::kKey),
       Column::Symbol("model", "Its product name, or else its PCI ids."),
       Column::Symbol("driver", "Its kernel driver."),
       Column::Int("capacity", "Bytes of memory: its own, or else the machine's.")});
  return table;
}

class GpuReportWriter final : public ApplierOf<GeneratedMessage<pb::GpuReport>> {
 public:
  explicit GpuReportWriter(Session& session)
      : session_(session), part_(session.part), group_(part_.NewGroup(TrackGroup::Kind::kSnapshots)) {}

  size_t memory_bytes() const override { return (tracks_.capacity() + rows_.capacity()) * 128; }

 private:
  using Gpu = pb::GpuReport::Gpu;
  using Label = std::pair<std::string_view, std::string_view>;

  void Write(Message& message) override {
    session_.stats.Lose(losses::kInvalidSamples, message.data.bad_samples());
    session_.stats.Lose(losses::kRefusedGpuReadings, message.data.refusals());
    group_.BeginFrame(session_.clocks.StampAside(ClockOf(message.envelope), message.envelope.time));
    for (Gpu& gpu : *message.data.mutable_gpus()) {
      gpu.mutable_id()->resize(part_.Name(gpu.id()).size());
      Describe(gpu);
      WriteReadings(gpu);
      WriteLists(gpu);
    }
  }

  void Describe(const Gpu& gpu) {
    TableWriter& table = part_.table(GpuTable());
    const auto [row, is_new] = rows_.try_emplace(gpu.id());
    if (is_new) row->second = table.Append(part_.Intern(gpu.id()), Symbol{}, Symbol{}, kNull);
    if (!gpu.model().empty()) table.Set(row->second, GpuTable().SlotOf("model"), part_.Intern(gpu.model()).id);
    if (!gpu.driver().empty()) table.Set(row->second, GpuTable().SlotOf("driver"), part_.Intern(gpu.driver()).id);
    if (gpu.has_capacity_bytes() && tracks::IsPossibleSize(static_cast<int64_t>(gpu.capacity_bytes())))
      table.Set(row->second, GpuTable().SlotOf("capacity"), static_cast<Cell>(gpu.capacity_bytes()));
  }

  void WriteReadings(const Gpu& gpu) {
    using namespace tracks;  // NOLINT(google-build-using-namespace): this is a list of them.
    Add(gpu, kGpuUp, kFlag, uint64_t{gpu.lost() ? 0U : 1U});
    if (gpu.has_capacity_bytes()) Add(gpu, kGpuCapacity, kBytes, gpu.capacity_bytes());
    if (gpu.has_reserved_bytes()) Add(gpu, kGpuReserved, kBytes, gpu.reserved_bytes());
    if (gpu.has_load_percent()) Add(gpu, kGpuUtilisation, kPercent, gpu.load_percent());
    if (gpu.has_memory_busy_percent()) Add(gpu, "gpu.memory.busy", kPercent, gpu.memory_busy_percent());
    if (gpu.has_temperature_celsius()) Add(gpu, kGpuTemperature, kCelsius, gpu.temperature_celsius());
    if (gpu.has_power_watts()) Add(gpu, kGpuPower, kWatts, gpu.power_watts());
    if (gpu.has_power_limit_watts()) Add(gpu, kGpuPowerLimit, kWatts, gpu.power_limit_watts());
    if (gpu.has_clock_hz()) Add(gpu, kGpuClock, kHertz, gpu.clock_hz());
    if (gpu.has_memory_clock_hz()) Add(gpu, kGpuMemoryClock, kHertz, gpu.memory_clock_hz());
    if (gpu.has_ecc_corrected()) Add(gpu, kGpuEccErrors, kCount, gpu.ecc_corrected(), {"kind", "corrected"});
    if (gpu.has_ecc_uncorrected()) Add(gpu, kGpuEccErrors, kCount, gpu.ecc_uncorrected(), {"kind", "uncorrected"});
  }

  void WriteLists(const Gpu& gpu) {
    for (const pb::GpuReport::Throttle& throttle : gpu.throttles()) {
      Add(gpu, tracks::kGpuThrottled, tracks::kFlag, uint64_t{throttle.active() ? 1U : 0U},
          {"reason", throttle.reason()});
    }
    for (const pb::GpuReport::Region& region : gpu.regions()) {
      const Label label("region", region.name());
      if (region.has_used_bytes()) Add(gpu, tracks::kGpuRegionMemory, tracks::kBytes, region.used_bytes(), label);
      if (region.has_capacity_bytes())
        Add(gpu, tracks::kGpuRegionCapacity, tracks::kBytes, region.capacity_bytes(), label);
    }
    for (const pb::GpuReport::ProcessLoad& load : gpu.process_loads()) {
      Add(gpu, tracks::kGpuProcessUtilisation, tracks::kPercent, load.percent(), {},
          session_.processes.Process(load.pid()));
    }
  }

  template <typename Value>
  void Add(const Gpu& gpu, std::string_view name, std::string_view unit, Value value, Label label = {},
           Ipid ipid = kNull) {
    constexpr bool kIsReal = std::is_same_v<Value, double>;
    label.second = part_.Name(label.second);
    key_.clear();
    fmt::format_to(std::back_inserter(key_), "{} {} {} {}", name, rows_[gpu.id()], ipid, label.second);
    LazyTrack& track = tracks_[key_];
    if (!track) {
      TrackSpec spec{
          .name = name, .unit = unit, .ipid = ipid, .labels = {{tracks::kGpuLabel, gpu.id()}}, .is_real = kIsReal};
      if (!label.first.empty()) spec.labels.push_back(label);
      track = part_.DefineTrack(group_, spec);
    }
    if constexpr (kIsReal) {
      if (!group_.AddReal(*track, value)) session_.stats.Lose(losses::kInvalidSamples);
    } else if (value > INT64_MAX) {
      session_.stats.Lose(losses::kInvalidSamples);
    } else {
      group_.Add(*track, static_cast<int64_t>(value));
    }
  }

  Session& session_;
  PartWriter& part_;
  TrackGroup& group_;
  TextMap<RowId> rows_;
  TextMap<LazyTrack> tracks_;
  std::string key_;
};

}  // namespace

Plugin GpuReportPlugin() { return MakePlugin<GpuReportWriter>({kGpuReportPlugin}, {.tables = {&GpuTable()}}); }

}  // namespace fleetprof
