// gpu-plugin: the load of the whole GPU, one sample at a time or in arrays.
#include "base/wire.h"
#include "parse/plugins/plugin.h"

namespace fleetprof {
namespace {

struct LoadSample {
  int64_t boot_ms = 0;
  int64_t percent = 0;

  // Returns false for a field that is not a sample's.
  bool ReadField(Wire& wire) {
    if (wire.field() > 2) return false;
    (wire.field() == 1 ? boot_ms : percent) = wire.Int();
    return true;
  }
};

struct GpuMessage : Decoded {
  std::vector<LoadSample> samples;

  void Read() {
    LoadSample single;
    samples.reserve(envelope.payload.size() / 8);
    for (Wire wire(envelope.payload); wire.Next();) {
      if (wire.field() == 3) {
        LoadSample& sample = AddEntry(samples, 8 * kMaxListEntries);
        for (Wire fields = wire.Message(); fields.Next();) {
          if (!sample.ReadField(fields)) fields.Skip();
        }
      } else if (!single.ReadField(wire)) {
        wire.Skip();
      }
    }
    // Beside an array, the single sample is zeros that mean nothing.
    if (single.boot_ms != 0 || samples.empty()) samples.push_back(single);
  }
};

class GpuWriter final : public ApplierOf<GpuMessage> {
 public:
  explicit GpuWriter(Session& session)
      : session_(session),
        group_(session.part.NewGroup(TrackGroup::Kind::kSnapshots)),
        load_(session.part.DefineTrack(group_, {tracks::kGpuUtilisation, tracks::kPercent})) {}

 private:
  void Write(GpuMessage& message) override {
    for (const LoadSample& sample : message.samples) {
      if (sample.boot_ms == 0) {
        session_.stats.Lose(losses::kEmptySamples);
      } else if (sample.percent < 0 || sample.percent >= UINT32_MAX) {
        // A failed read, printed as an unsigned -1.
        session_.stats.Lose(losses::kInvalidSamples);
      } else if (const Nanos time = FromUnits(sample.boot_ms, kMillisecond); session_.clocks.Admits(time)) {
        group_.BeginFrame(session_.clocks.Stamp(Clock::kBoot, time));
        group_.Add(load_, sample.percent);
      }
    }
  }

  Session& session_;
  TrackGroup& group_;
  const TrackSlot load_;
};

}  // namespace

Plugin GpuPlugin() {
  return MakePlugin<GpuWriter>(
      {"gpu-plugin"},
      {.views = {{"gpu_utilisation", "GPU load, in percent. `gpu` is NULL for hiprofiler's message, which has no id.",
                  fmt::format("SELECT ts, value, (SELECT l.value FROM track_label l WHERE l.track_id = s.track_id AND "
                              "key = '{}') AS gpu FROM track_sample s WHERE track_id IN "
                              "(SELECT id FROM track WHERE name = '{}' AND unit = '{}')",
                              tracks::kGpuLabel, tracks::kGpuUtilisation, tracks::kPercent)}}});
}

}  // namespace fleetprof
