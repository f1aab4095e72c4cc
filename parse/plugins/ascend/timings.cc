#include "parse/plugins/ascend/timings.h"

#include <cstring>

namespace fleetprof::ascend {
namespace {

constexpr Nanos kTick = 10;

template <typename Number>
Number At(std::string_view record, size_t offset) {
  Number number = 0;
  std::memcpy(&number, record.data() + offset, sizeof(number));
  return number;
}

// The accelerator's clock is tied to no other, so it stands in for the boot clock.
Nanos StampTicks(Session& session, int64_t ticks) {
  return session.clocks.Stamp(Clock::kBoot, WrappingMul(ticks, kTick));
}

class HwtsWriter final : public RecordWriter {
 public:
  HwtsWriter(Session& session, TaskKeys& keys, uint32_t device)
      : session_(session), table_(session.part.table(TaskRunTable())), keys_(keys), device_(device) {}

  void Write(std::string_view record) override {
    constexpr int kTaskStart = 0;
    constexpr int kTaskEnd = 1;
    const int type = At<uint8_t>(record, 0) & 7;
    if (type != kTaskStart && type != kTaskEnd) return session_.stats.Lose(losses::kUnsupportedEvents);
    const auto task = At<uint16_t>(record, 6);
    const auto stream = At<uint32_t>(record, 16);
    if (!session_.clocks.Admits(FromUnits(At<int64_t>(record, 8), kTick))) return;
    const Nanos ts = StampTicks(session_, At<int64_t>(record, 8));
    if (type == kTaskStart) {
      open_[{stream, task}] = {table_.Append(ts, kNull, device_, stream, task, keys_.RowOf(device_, stream, task)), ts};
      return;
    }
    const auto run = open_.extract({stream, task});
    if (run && ts >= run.mapped().ts) {
      table_.Set(run.mapped().row, dur_slot_, WrappingSub(ts, run.mapped().ts));
    } else {
      session_.stats.Lose(losses::kUnmatchedTaskEnds);
    }
  }

  void Break() override { open_.clear(); }
  size_t memory_bytes() const override { return open_.capacity() * 32; }

 private:
  struct OpenRun {
    RowId row;
    Nanos ts;
  };

  Session& session_;
  TableWriter& table_;
  const size_t dur_slot_ = TaskRunTable().SlotOf("dur");
  TaskKeys& keys_;
  const uint32_t device_;
  absl::flat_hash_map<std::pair<uint32_t, uint16_t>, OpenRun> open_;
};

// The end of a step is point 255 up to MindSpore 1.1, and 65535 after, where 255 is a point like any other. The stream
// does not say which, so a step is written when the next one opens.
class StepWriter final : public RecordWriter {
 public:
  StepWriter(Session& session, uint32_t device)
      : session_(session),
        device_(device),
        group_(session.part.NewGroup(TrackGroup::Kind::kChanges)),
        track_(session.part.DefineTrack(
            group_, {.name = "ascend.step.time", .unit = "ns", .labels = {{"device_id", std::to_string(device)}}})) {}

  void Write(std::string_view record) override {
    const auto point = At<uint64_t>(record, 0);
    const auto ticks = At<int64_t>(record, 12);
    if (!session_.clocks.Admits(FromUnits(ticks, kTick))) return;
    if (step_number_ == 0 && point > kOldEnd && point != kNewEnd) job_ = point;
    const bool is_job = point == 0 || point == job_ || point > kNewEnd;
    if (is_job || (point == kForwardStart && forward_ != kNull)) EndStep();
    if (!std::exchange(is_open_, true)) ++step_number_;
    session_.part.table(StepPointTable())
        .Append(StampTicks(session_, ticks), device_, step_number_, point, At<uint16_t>(record, 10),
                At<uint16_t>(record, 8));
    has_new_end_ |= point == kNewEnd;
    if (point == kForwardStart) forward_ = ticks;
    if (point == kBackwardEnd) backward_ = ticks;
    if (point == (has_new_end_ ? kNewEnd : kOldEnd)) end_ = ticks;
  }

  void Break() override {
    EndStep();
    previous_end_ = kNull;
  }

 private:
  static constexpr uint64_t kForwardStart = 1;
  static constexpr uint64_t kBackwardEnd = 2;
  static constexpr uint64_t kOldEnd = 255;
  static constexpr uint64_t kNewEnd = 65535;

  void EndStep() {
    if (!std::exchange(is_open_, false)) return;
    const Cell start = previous_end_ != kNull ? previous_end_ : forward_;
    const auto span = [](Cell from, Cell to) { return from == kNull || to == kNull ? kNull : WrappingSub(to, from); };
    // Without these it stays in ascend_step_point alone.
    if (start != kNull && end_ != kNull) {
      const Nanos dur = WrappingMul(span(start, end_), kTick);
      session_.part.table(StepTable())
          .Append(StampTicks(session_, start), dur, device_, step_number_, start, end_, span(start, end_), forward_,
                  backward_, span(start, forward_), span(forward_, backward_), span(backward_, end_));
      group_.BeginFrame(StampTicks(session_, end_));
      group_.Add(track_, dur);
    }
    previous_end_ = end_;
    forward_ = backward_ = end_ = kNull;
  }

  Session& session_;
  const uint32_t device_;
  TrackGroup& group_;
  const TrackSlot track_;
  uint64_t job_ = 0;
  bool has_new_end_ = false;
  bool is_open_ = false;
  int64_t step_number_ = 0;
  Cell previous_end_ = kNull;
  Cell forward_ = kNull;
  Cell backward_ = kNull;
  Cell end_ = kNull;
};

}  // namespace

std::unique_ptr<RecordWriter> MakeHwtsWriter(Session& session, TaskKeys& keys, uint32_t device) {
  return std::make_unique<HwtsWriter>(session, keys, device);
}

std::unique_ptr<RecordWriter> MakeStepWriter(Session& session, uint32_t device) {
  return std::make_unique<StepWriter>(session, device);
}

}  // namespace fleetprof::ascend
