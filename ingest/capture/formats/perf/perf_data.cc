// perf.data, from Linux's perf and from hiperf.
#include "ingest/capture/formats/formats.h"
#include "ingest/capture/formats/perf/event_types.h"
#include "ingest/capture/formats/perf/perf_symbols.h"
#include "ingest/symbols/demangle.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

// With --dedup_stack, hiperf's samples name a frame of a table, which names the one before it.
class HiperfStacks {
 public:
  explicit HiperfStacks(std::string_view feature) {
    PerfFields fields(feature);
    for (auto tables = fields.Take<uint32_t>(); tables != 0 && fields.is_whole(); --tables) {
      const auto [pid, unused, count] = fields.Take<std::array<uint32_t, 3>>();
      for (uint32_t i = 0; i < count && fields.is_whole(); ++i) {
        const auto index = fields.Take<uint32_t>();
        nodes_[{pid, index}] = fields.Word();
      }
    }
  }

  // Adds nothing unless it has that stack.
  void Find(int32_t pid, uint64_t id, std::vector<uint64_t>& ips) const {
    constexpr int kAddressBits = 40;
    constexpr int kIndexBits = 23;
    constexpr uint64_t kAddress = (uint64_t{1} << kAddressBits) - 1;
    constexpr uint32_t kIndex = (1U << kIndexBits) - 1;
    uint64_t left = std::min<uint64_t>(id >> kIndexBits, kMaxStackFrames + 1);
    for (uint32_t index = id & kIndex; left != 0 && index != 0; --left) {
      const auto node = nodes_.find({pid, index});
      if (node == nodes_.end()) return;
      ips.push_back((node->second & kAddress) | ((node->second >> 63) != 0 ? ~kAddress : 0));
      index = (node->second >> kAddressBits) & kIndex;
    }
  }

 private:
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint64_t> nodes_;
};

class PerfDataReader final : public ConvertingReader {
 public:
  PerfDataReader(Lookahead& input, bool reads_local_symbols, const pb::ClockSnapshot& clocks)
      : file_(input, out_),
        reads_local_symbols_(reads_local_symbols),
        monotonic_to_boot_(clocks.monotonic() == 0 ? 0 : WrappingSub(clocks.boottime(), clocks.monotonic())) {}

  absl::Status Start() {
    out_.AddProfile(encoder_);
    return file_.ReadHeader();
  }

 private:
  void ReadAll() {
    file_.ReadRest();
    symbols_.emplace(file_, reads_local_symbols_);
    stacks_.emplace(file_.TakeFeature(PerfFile::kHiperfStacks));
    types_.resize(file_.events().size());
    encoder_.CountLost(file_.lost_samples(), 0);
    const std::string clock = file_.TakeFeature(PerfFile::kWallClock);
    const auto [unused, unix_ns, own_ns] = PerfFields(clock).Take<std::array<Nanos, 3>>();
    if (unix_ns != 0) out_.SetWallTime(own_ns, unix_ns);
  }

  bool Step() override {
    if (!symbols_) ReadAll();
    std::optional<PerfFile::Record> record;
    do {
      record = file_.Next();
      if (record) Apply(*record);
    } while (record && !encoder_.is_large());
    const uint64_t scope = encoder_.scope();
    out_.AddProfile(encoder_);
    if (encoder_.scope() != scope) known_frames_.clear();
    if (!record && has_too_many_events_) out_.AddDamage("the file has samples of over 64 events", 0);
    return record.has_value();
  }

  void Apply(const PerfFile::Record& record) {
    if (record.header.type == PERF_RECORD_SAMPLE) return AddSample(record);
    if (!known_frames_.empty()) known_frames_ = {};
    PerfFields fields(record.body);
    if (record.header.type == PERF_RECORD_COMM) {
      const auto [pid, tid] = fields.Take<std::array<int32_t, 2>>();
      Name(tid, std::string(fields.PaddedText()));
      if ((record.header.misc & PERF_RECORD_MISC_COMM_EXEC) != 0) symbols_->Exec(pid);
    } else if (record.header.type == PERF_RECORD_FORK) {
      const auto [pid, parent_pid, tid, parent_tid] = fields.Take<std::array<int32_t, 4>>();
      Name(tid, std::string(NameOf(parent_tid)));
      // perf marks the forks that it makes up for processes that were already running.
      if (pid != parent_pid && (record.header.misc & PERF_RECORD_MISC_FORK_EXEC) == 0) symbols_->Fork(parent_pid, pid);
    } else {
      symbols_->Map(record);
    }
  }

  void Name(int32_t tid, const std::string& name) {
    constexpr size_t kMaxNames = 1'000'000;
    constexpr size_t kMaxNameBytes = 256;
    if (names_.size() < kMaxNames || names_.contains(tid)) names_[tid] = name.substr(0, kMaxNameBytes);
  }

  std::string_view NameOf(int32_t tid) const {
    const auto found = names_.find(tid);
    return found == names_.end() ? std::string_view() : found->second;
  }

  void AddSample(const PerfFile::Record& record) {
    PerfFields fields(record.body);
    const auto sample = fields.Take<PerfFile::Sample>();
    const PerfFile::Event& event = file_.events()[sample.event];
    std::optional<uint32_t>& type = types_[sample.event];
    if (!type) {
      type = TypeOfPerfEvent(encoder_, event.name,
                             event.attr.freq == 0 || (event.attr.sample_type & PERF_SAMPLE_PERIOD) != 0);
    }
    has_too_many_events_ |= !type;
    if (!type) return;
    ips_.clear();
    stacks_->Find(sample.pid, sample.stack_id, ips_);
    for (const bool is_found = !ips_.empty(); !is_found && !fields.rest().empty();) ips_.push_back(fields.Word());
    frames_.clear();
    bool is_in_kernel = (record.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
    for (const uint64_t ip : ips_) {
      // The highest addresses only say whose frames follow.
      if (ip >= PERF_CONTEXT_MAX) is_in_kernel = ip == PERF_CONTEXT_KERNEL;
      if (ip >= PERF_CONTEXT_MAX || frames_.size() > kMaxStackFrames) continue;
      uint32_t& frame = known_frames_[{is_in_kernel ? -1 : sample.pid, ip}];
      if (frame == 0) frame = encoder_.Frame(symbols_->FrameAt(sample.pid, ip, is_in_kernel));
      frames_.push_back(frame);
    }
    const bool is_boot_time = event.attr.use_clockid != 0 && event.attr.clockid == CLOCK_BOOTTIME;
    encoder_.Add({.frames = frames_,
                  .values = {&sample.period, 1},
                  .time = WrappingAdd(record.time, is_boot_time ? 0 : monotonic_to_boot_),
                  .thread = encoder_.Thread(sample.pid, sample.tid, NameOf(sample.tid), NameOf(sample.pid)),
                  .cpu = sample.cpu < 0 ? std::nullopt : std::optional<uint32_t>(sample.cpu),
                  .only_type = type});
  }

  PerfFile file_;
  const bool reads_local_symbols_;
  const Nanos monotonic_to_boot_;
  std::optional<PerfSymbols> symbols_;
  std::optional<HiperfStacks> stacks_;
  absl::flat_hash_map<int32_t, std::string> names_ = {{0, "swapper"}};
  // By event.
  std::vector<std::optional<uint32_t>> types_;
  bool has_too_many_events_ = false;
  // By pid and address, since the last change of a mapping.
  absl::flat_hash_map<std::pair<int32_t, uint64_t>, uint32_t> known_frames_;
  std::vector<uint64_t> ips_;
  std::vector<uint32_t> frames_;
  ProfileEncoder encoder_{pb::ProfileData::BOOT, Demangle};
};

MaybeReader StartPerfData(Lookahead& input, bool reads_local_symbols, const pb::ClockSnapshot& clocks) {
  if (input.Peek(8) == "2ELIFREP")
    return absl::InvalidArgumentError("the perf.data file is of a big-endian machine; give the text of `perf script`");
  if (input.Peek(8) != "PERFILE2") return nullptr;
  auto reader = std::make_unique<PerfDataReader>(input, reads_local_symbols, clocks);
  FP_RETURN_IF_ERROR(reader->Start());
  return reader;
}

}  // namespace

MaybeReader MakePerfDataReader(Lookahead& input, const ReadOptions& options) {
  return StartPerfData(input, options.reads_local_symbols, {});
}

MaybeReader MakeInnerPerfDataReader(Lookahead& input, const pb::ClockSnapshot& clocks) {
  return StartPerfData(input, /*reads_local_symbols=*/false, clocks);
}

}  // namespace fleetprof
