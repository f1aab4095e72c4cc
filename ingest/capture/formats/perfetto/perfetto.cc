// Perfetto's traces: packets of protobuf, one after the other.
#include "base/wire.h"
#include "ingest/capture/formats/formats.h"
#include "ingest/capture/formats/perfetto/clock_offsets.h"
#include "ingest/capture/formats/perfetto/kernel_events.h"
#include "ingest/capture/formats/perfetto/stack_samples.h"
#include "ingest/capture/formats/perfetto/track_events.h"
#include "ingest/capture/unpack.h"
#include "proto/log.pb.h"
#include "proto/track_names.h"

namespace fleetprof {
namespace {

using perfetto::Packet;

constexpr size_t kMaxPacketBytes = size_t{32} << 20;
constexpr size_t kMaxInternedBytes = size_t{128} << 20;

// Where the bytes of the packet at `at` begin and end; nothing if no packet begins there.
std::optional<std::pair<size_t, size_t>> PacketAt(Lookahead& input, size_t at) {
  constexpr char kTag = 0x0A;
  constexpr size_t kLongestLength = 5;
  if (!input.Peek(at + 1).ends_with(kTag) || input.Buffered().size() <= at) return std::nullopt;
  size_t size = 0;
  for (size_t i = 1; i <= kLongestLength && input.Peek(at + i + 1).size() > at + i; ++i) {
    const auto byte = static_cast<uint8_t>(input.Buffered()[at + i]);
    size |= size_t{byte & 127U} << (7 * (i - 1));
    if (byte < 128) return std::pair(at + i + 1, at + i + 1 + size);
  }
  return std::nullopt;
}

// It has no magic number, and begins with a line end as texts may, and with field 1 as pprof's files do.
bool StartsAsPerfetto(Lookahead& input) {
  // By field number: n for a number, and b for bytes.
  constexpr std::string_view kWireTypes = "-bbnbbbbnbnbbn";
  constexpr int kLookedAt = 3;
  bool has_message = false;
  size_t at = 0;
  for (int i = 0; i < kLookedAt; ++i) {
    const auto [begin, end] = PacketAt(input, at).value_or(std::pair(0, SIZE_MAX));
    if (end > kMaxPacketBytes || input.Peek(end).size() < end)
      return has_message && (input.Peek(at + 1).size() == at || input.Buffered()[at] == '\n');
    const auto check = [&] {
      for (Wire wire(input.Buffered().substr(begin, end - begin)); wire.Next(); wire.Skip()) {
        const char expected = wire.field() < kWireTypes.size() ? kWireTypes[wire.field()] : '-';
        if ((!wire.is_bytes() || expected == 'n') && (!wire.is_varint() || expected == 'b')) throw Wire::Malformed("");
        has_message |= wire.is_bytes();
      }
    };
    if (!ReadWire(check).ok()) return false;
    at = end;
  }
  return has_message || std::ranges::any_of(input.Peek(at), [](char c) { return c >= 0 && c < '\t'; });
}

class PerfettoReader final : public ConvertingReader {
 public:
  explicit PerfettoReader(Lookahead& input) : input_(input) { out_.Add(kTimelinePlugin, ""); }

 private:
  enum class Stage : uint8_t { kReading, kSendingTimeline, kSendingKernelEvents };

  bool Step() override {
    // The timeline has the names of the threads, so it goes first.
    if (stage_ == Stage::kSendingKernelEvents) return kernel_.Send();
    if (stage_ == Stage::kSendingTimeline) {
      if (!timeline_.Send()) stage_ = Stage::kSendingKernelEvents;
    } else if (unpacked_) {
      if (!ReadPacket(*unpacked_)) unpacked_bytes_ += std::exchange(unpacked_, nullptr)->position();
    } else if (out_.Reach(input_.position()); !ReadPacket(input_)) {
      input_.Skip(UINT64_MAX);
      track_events_.Finish();
      stacks_.Send();
      SendLog();
      stage_ = Stage::kSendingTimeline;
    }
    return true;
  }

  // False at the end of that input, or of what can be read of it.
  bool ReadPacket(Lookahead& input) {
    if (input.Peek(1).empty() && (&input == &input_ || input.status().ok())) return false;
    const auto [begin, end] = PacketAt(input, 0).value_or(std::pair(0, 0));
    if (end == 0 || end > kMaxPacketBytes || input.Peek(end).size() < end) {
      const std::string_view why = end > kMaxPacketBytes ? "a packet is over the limit of 32 MiB"
                                                         : (end == 0 && input.Peek(6).size() == 6
                                                                ? "no packet begins here, so the rest is not read"
                                                                : "the trace is cut inside a packet");
      out_.AddDamage(std::string(why), 0, input.Peek(std::clamp<size_t>(end, 64, 1 << 20)));
      return end > kMaxPacketBytes && input.Skip(end);
    }
    const std::string_view bytes = input.Take(end).substr(begin);
    const absl::Status read = ReadWire([&] {
      if (!packet_.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())))
        throw Wire::Malformed("the bytes are not protobuf");
      packet_.has_zlib_packets() || packet_.has_zstd_packets() ? BeginPacked() : AddPacket();
    });
    if (!read.ok()) out_.AddDamage(MessageOf(Within("a packet cannot be read", read)), 0, bytes);
    return true;
  }

  void BeginPacked() {
    if (unpacked_ || IsPackedTooWell(unpacked_bytes_, input_.position()))
      throw Wire::Malformed("it is packed as no trace is");
    std::string& packed =
        packet_.has_zlib_packets() ? *packet_.mutable_zlib_packets() : *packet_.mutable_zstd_packets();
    unpacked_ = Unpack(std::make_unique<BytesInMemory>(std::move(packed))).value_or(nullptr);
    if (!unpacked_) throw Wire::Malformed("it is packed as no trace is");
  }

  PerfettoSequence& UpdateSequence() {
    const bool clears = packet_.clears_state() || (packet_.flags() & Packet::CLEARS_STATE) != 0;
    if (interned_bytes_ > kMaxInternedBytes) {
      // Their packets count as lost until they start afresh, which writers do now and then.
      sequences_.clear();
      interned_bytes_ = 0;
    }
    const auto [entry, is_new] = sequences_.try_emplace(packet_.sequence());
    PerfettoSequence& sequence = entry->second;
    if (!is_new) interned_bytes_ -= sequence.bytes();
    if (clears) sequence = {};
    if (clears || packet_.follows_loss() != 0) sequence.is_whole = clears;
    if (packet_.has_defaults()) sequence.defaults = packet_.defaults();
    if (packet_.has_thread()) sequence.thread = packet_.thread();
    if (packet_.has_interned()) sequence.Intern(packet_.interned());
    interned_bytes_ += sequence.bytes();
    return sequence;
  }

  void AddPacket() {
    PerfettoSequence& sequence = UpdateSequence();
    AddDescriptions();
    if (packet_.has_kernel_events()) kernel_.Add(packet_.kernel_events());
    for (const perfetto::Log::Line& line : packet_.log().lines()) AddLogLine(line);
    if (packet_.unsupported_case() != Packet::UNSUPPORTED_NOT_SET) timeline_.CountUnsupported();
    const uint32_t clock = packet_.has_clock() ? packet_.clock()
                                               : (sequence.defaults.has_clock() ? sequence.defaults.clock()
                                                                                : uint32_t{perfetto::Clocks::BOOTTIME});
    const std::optional<Nanos> time = packet_.has_time() ? clocks_.ToBoot(packet_.sequence(), clock, packet_.time())
                                                         : OldTimeOf(packet_.track_event(), sequence);
    if (!time || (!sequence.is_whole && (packet_.flags() & Packet::NEEDS_STATE) != 0)) {
      if (packet_.has_track_event() || packet_.has_stack_sample()) timeline_.CountUndefined();
      return;
    }
    if (packet_.has_track_event()) AddTrackEvent(packet_.track_event(), *time, sequence);
    if (packet_.has_stack_sample()) stacks_.Add(packet_.stack_sample(), *time, sequence);
    if (packet_.has_gpu_mem_total()) kernel_.AddGpuMemory(*time, packet_.gpu_mem_total());
    AddMemory(*time);
    AddGpuCounters(packet_.gpu_counters(), *time);
  }

  std::optional<Nanos> OldTimeOf(const perfetto::TrackEvent& event, PerfettoSequence& sequence) {
    if (!event.has_time_us() && !event.has_time_delta_us())
      return packet_.has_track_event() ? std::nullopt : std::optional(0);
    sequence.thread.set_reference_time_us(WrappingAdd(sequence.thread.reference_time_us(), event.time_delta_us()));
    return clocks_.ToBoot(
        0, perfetto::Clocks::MONOTONIC,
        WrappingMul(event.has_time_us() ? event.time_us() : sequence.thread.reference_time_us(), 1000));
  }

  void Name(int32_t pid, int32_t tid, std::string_view name) {
    timeline_.Name(pid, tid, name);
    stacks_.Name(tid == 0 ? pid : tid, name, tid == 0);
  }

  void AddDescriptions() {
    if (packet_.has_clocks()) {
      clocks_.Add(packet_.sequence(), packet_.clocks());
      const auto& readings = packet_.clocks().readings();
      const auto wall =
          std::ranges::find(readings, uint32_t{perfetto::Clocks::REALTIME}, &perfetto::Clocks::Reading::id);
      if (wall != readings.end())
        out_.SetWallTime(clocks_.ToBoot(0, wall->id(), wall->time()).value_or(-1), wall->time());
    }
    if (packet_.has_system_info()) kernel_.SetKernelRelease(packet_.system_info().kernel().release());
    if (packet_.has_track()) track_events_.Describe(packet_.track());
    for (const perfetto::Track::Process* process : {&packet_.process(), &packet_.track().process()}) {
      if (process->has_pid()) Name(process->pid(), 0, process->name());
    }
    for (const perfetto::Track::Thread* thread : {&packet_.thread(), &packet_.track().thread()}) {
      if (thread->tid() != 0) Name(thread->pid(), thread->tid(), thread->name());
    }
    for (const perfetto::ProcessTree::Process& process : packet_.process_tree().processes())
      Name(process.pid(), 0, process.command_line().empty() ? std::string_view() : process.command_line(0));
    for (const perfetto::ProcessTree::Thread& thread : packet_.process_tree().threads()) {
      if (thread.tid() != 0) Name(thread.pid(), thread.tid(), thread.name());
    }
  }

  void AddTrackEvent(const perfetto::TrackEvent& event, Nanos time, PerfettoSequence& sequence) {
    track_events_.Add(event, time, sequence);
    if (!event.has_log_line()) return;
    perfetto::Log::Line line;
    const auto [pid, tid] = track_events_.OwnerOf(event, sequence);
    line.set_pid(pid);
    line.set_tid(tid);
    line.set_unix_ns(WrappingAdd(time, WrappingSub(clocks().realtime(), clocks().boottime())));
    line.set_priority(event.log_line().priority());
    line.set_text(std::string(sequence.Text(PerfettoSequence::Texts::kLogTexts, event.log_line().text_iid())));
    AddLogLine(line);
  }

  void AddLogLine(const perfetto::Log::Line& line) {
    constexpr std::string_view kLevels("\0\0VDIWEF", 8);
    pb::LogData::Line& added = *log_.add_lines();
    added.set_unix_ns(line.unix_ns());
    added.set_pid(line.pid());
    added.set_tid(line.tid());
    added.set_level(line.priority() < kLevels.size() ? kLevels[line.priority()] : 0);
    added.set_tag(line.tag());
    added.set_text(line.text());
    log_bytes_ += added.ByteSizeLong() + 2;
    if (log_bytes_ >= size_t{128} << 10) SendLog();
  }

  void SendLog() {
    if (std::exchange(log_bytes_, 0) != 0) out_.Add(kLogPlugin, std::exchange(log_, {}).SerializeAsString());
  }

  // Under the names that memory-plugin's have.
  void AddMemory(Nanos time) {
    const auto add = [&](bool is_there, std::string_view name, int32_t pid, int64_t kb) {
      if (!is_there) return;
      timeline_.AddSample(timeline_.CounterOf({.name = name,
                                               .unit = tracks::kKibibytes,
                                               .family = pid != 0 ? kProcessFamily : kSystemMemoryFamily,
                                               .pid = pid}),
                          time, kb);
    };
    for (const perfetto::ProcessStats::Process& process : packet_.process_stats().processes()) {
      add(process.has_size_kb(), "mem.vm.size", process.pid(), process.size_kb());
      add(process.has_rss_kb(), tracks::kProcessMemory, process.pid(), process.rss_kb());
      add(process.has_rss_anon_kb(), "mem.rss.anon", process.pid(), process.rss_anon_kb());
      add(process.has_rss_file_kb(), "mem.rss.file", process.pid(), process.rss_file_kb());
      add(process.has_swap_kb(), "mem.swap", process.pid(), process.swap_kb());
    }
    constexpr std::array<std::string_view, 5> kMeminfo = {
        tracks::kMemoryTotal, tracks::kMemoryFree, tracks::kMemoryAvailable, "sys.mem.buffers", "sys.mem.cached"};
    for (const perfetto::SystemStats::Memory& memory : packet_.system_stats().memory())
      add(memory.key() - 1 < kMeminfo.size(), kMeminfo[(memory.key() - 1) % kMeminfo.size()], 0, memory.kb());
  }

  void AddGpuCounters(const perfetto::GpuCounters& counters, Nanos time) {
    constexpr size_t kMaxGpuCounters = 65536;
    for (const perfetto::GpuCounters::Name& name : counters.names().names()) {
      if (gpu_counters_.size() < kMaxGpuCounters) gpu_counters_[name.id()] = name.name().substr(0, 256);
    }
    for (const perfetto::GpuCounters::Sample& sample : counters.samples()) {
      const auto known = gpu_counters_.find(sample.id());
      const std::string name =
          known != gpu_counters_.end() ? known->second : fmt::format("gpu_counter.{}", sample.id());
      timeline_.AddSample(timeline_.CounterOf({.name = name, .gpu = std::to_string(counters.gpu())}), time,
                          sample.has_real() ? CounterValue(sample.real()) : CounterValue(sample.number()));
    }
  }

  Lookahead& input_;
  // The packets of a compressed one.
  std::unique_ptr<Lookahead> unpacked_;
  uint64_t unpacked_bytes_ = 0;
  Stage stage_ = Stage::kReading;
  Packet packet_;
  std::map<uint32_t, PerfettoSequence> sequences_;
  size_t interned_bytes_ = 0;
  ClockOffsets clocks_;
  TimelineWriter timeline_{out_};
  TrackEvents track_events_{timeline_};
  KernelEvents kernel_{out_};
  StackSamples stacks_{out_};
  absl::flat_hash_map<uint32_t, std::string> gpu_counters_;
  pb::LogData log_;
  size_t log_bytes_ = 0;
};

}  // namespace

MaybeReader MakePerfettoReader(Lookahead& input, const ReadOptions& /*options*/) {
  return StartsAsPerfetto(input) ? std::make_unique<PerfettoReader>(input) : nullptr;
}

}  // namespace fleetprof
