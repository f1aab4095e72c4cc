#pragma once

#include "ingest/capture/convert/converting_reader.h"
#include "ingest/capture/formats/perfetto/sequence.h"
#include "ingest/symbols/demangle.h"
#include "proto/profile_names.h"

namespace fleetprof {

// The stacks that Perfetto's traced_perf samples. Each bears the names that its thread and process had so far.
class StackSamples {
 public:
  explicit StackSamples(SegmentQueue& out) : out_(out) {}

  void Name(int32_t id, std::string_view name, bool is_process) {
    if (!name.empty() && names_.size() < kMaxProfileIds) names_[{id, is_process}] = name.substr(0, 256);
  }

  void Add(const perfetto::StackSample& sample, Nanos time, PerfettoSequence& sequence) {
    encoder_.CountLost(sample.lost(), 0);
    const int64_t counted =
        sample.has_count()
            ? WrappingSub(sample.count(), std::exchange(sequence.timebase_totals[sample.cpu() % 4096], sample.count()))
            : 0;
    const auto stack = sequence.stacks.find(sample.stack_iid());
    if (stack == sequence.stacks.end()) return;
    frames_.clear();
    const auto& iids = stack->second.frame_iids();
    for (auto iid = iids.rbegin(); iid != iids.rend() && frames_.size() <= kMaxStackFrames; ++iid)
      frames_.push_back(FrameOf(*iid, sequence));
    const uint32_t thread =
        encoder_.Thread(sample.pid(), sample.tid(), NameOf(sample.tid(), false), NameOf(sample.pid(), true));
    const auto add = [&](std::optional<uint32_t> type, int64_t value) {
      if (type) {
        encoder_.Add({.frames = frames_,
                      .values = {&value, 1},
                      .time = time,
                      .thread = thread,
                      .cpu = sample.cpu(),
                      .only_type = type});
      }
    };
    const perfetto::Defaults::Timebase& timebase = sequence.defaults.samples().timebase();
    const bool is_clock = timebase.counter() == 1 || timebase.name().find("-clock") != std::string::npos;
    // The count also has what was spent in processes that were not sampled.
    const int64_t value = timebase.period() > 0
                              ? timebase.period()
                              : (is_clock && timebase.frequency() > 0 ? kSecond / timebase.frequency() : counted);
    const std::string_view event =
        timebase.has_name() ? std::string_view(timebase.name()) : (is_clock ? "sw-cpu-clock" : "events");
    if (event != "samples") add(encoder_.TypeNamed("samples", "count", ""), 1);
    add(encoder_.TypeNamed(event == "sw-cpu-clock" ? "cpu" : event, is_clock ? "nanoseconds" : "count", event), value);
    if (encoder_.is_large()) Send();
  }

  void Send() {
    if (!encoder_.is_empty()) out_.AddProfile(encoder_);
  }

 private:
  std::string_view NameOf(int32_t id, bool is_process) const {
    const auto found = names_.find({id, is_process});
    return found == names_.end() ? std::string_view() : found->second;
  }

  // The decoder counts one that is not defined.
  uint32_t FrameOf(uint64_t iid, const PerfettoSequence& sequence) {
    const auto found = sequence.frames.find(iid);
    if (found == sequence.frames.end()) return 0;
    const perfetto::Interned::Frame& frame = found->second;
    const auto path = sequence.paths.find(frame.mapping_iid());
    return encoder_.Frame({.function = sequence.Text(PerfettoSequence::Texts::kFunctions, frame.function_iid()),
                           .file = path == sequence.paths.end() ? std::string_view() : path->second,
                           .address = frame.has_address() ? std::optional(frame.address()) : std::nullopt});
  }

  SegmentQueue& out_;
  absl::flat_hash_map<std::pair<int32_t, bool>, std::string> names_;
  std::vector<uint32_t> frames_;
  ProfileEncoder encoder_{pb::ProfileData::BOOT, Demangle};
};

}  // namespace fleetprof
