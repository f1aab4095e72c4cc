#include "ingest/capture/formats/perf/perf_file.h"

#include <bit>

#include "ingest/capture/unpack.h"

namespace fleetprof {
namespace {

// Those that perf itself adds to the kernel's.
enum ToolRecord : uint8_t {
  kAttr = 64,
  kTracingData = 66,
  kBuildId = 67,
  kAuxTrace = 71,
  kEventUpdate = 78,
  kFeature = 80,
  kPacked = 81,
  kPackedWithSize = 83
};

constexpr size_t kPipeHeaderBytes = 16;
constexpr size_t kMaxPerfHeaderBytes = size_t{64} << 20;
constexpr size_t kMaxFeatureBytes = size_t{128} << 20;
constexpr size_t kMaxPerfEvents = 4096;
constexpr size_t kMaxEventIds = size_t{1} << 20;

bool IsWanted(uint64_t feature) {
  using enum PerfFile::Feature;
  return std::ranges::count(std::array{kBuildIds, kEventNames, kWallClock, kHiperfSymbols, kHiperfStacks}, feature) !=
         0;
}

// For a file that does not name its events.
std::string NameOfEvent(const perf_event_attr& attr) {
  constexpr std::array kHardware = {"cycles",       "instructions", "cache-references",
                                    "cache-misses", "branches",     "branch-misses"};
  constexpr std::array kSoftware = {"cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations"};
  if (attr.type == PERF_TYPE_HARDWARE && attr.config < kHardware.size()) return kHardware[attr.config];
  if (attr.type == PERF_TYPE_SOFTWARE && attr.config < kSoftware.size()) return kSoftware[attr.config];
  return fmt::format("event-{}-{:#x}", attr.type, attr.config);
}

void SkipReadings(uint64_t format, PerfFields& fields) {
  constexpr uint64_t kHasLost = 1U << 4;
  const uint64_t count = (format & PERF_FORMAT_GROUP) != 0 ? fields.Word() : 1;
  fields.Words(std::popcount(format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING)));
  fields.Words(std::min<uint64_t>(count, UINT16_MAX) * (1 + std::popcount(format & (PERF_FORMAT_ID | kHasLost))));
}

template <typename Value>
void AppendBytesOf(const Value& value, std::string& bytes) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof(value));
}

}  // namespace

absl::Status PerfFile::ReadHeader() {
  constexpr size_t kHeaderBytes = 104;
  constexpr size_t kSectionBytes = 16;
  PerfFields header(input_.Peek(kHeaderBytes));
  header.Word();
  if (header.Word() == kPipeHeaderBytes) {
    input_.Take(kPipeHeaderBytes);
    return absl::OkStatus();
  }
  const auto [attr_bytes, attrs_at, attrs_bytes, records_at, records_bytes] = header.Take<std::array<uint64_t, 5>>();
  header.Bytes(kSectionBytes);
  feature_bits_ = header.Take<std::array<uint64_t, 4>>();
  const std::string_view start = input_.Peek(std::min(records_at, kMaxPerfHeaderBytes));
  if (!header.is_whole() || start.size() != records_at || attrs_at > records_at || attr_bytes <= kSectionBytes)
    return absl::InvalidArgumentError("the perf.data file is cut or damaged in its header");
  for (PerfFields attrs(start.substr(attrs_at, attrs_bytes)); attrs.rest().size() >= attr_bytes;) {
    const std::string_view attr = attrs.Bytes(attr_bytes - kSectionBytes);
    const auto [ids_at, ids_bytes] = attrs.Take<std::array<uint64_t, 2>>();
    AddEvent(attr, start.substr(std::min(ids_at, start.size()), ids_bytes));
  }
  if (events_.empty()) return absl::InvalidArgumentError("the perf.data file has no event before its records");
  input_.Take(records_at);
  // perf writes the size when it stops.
  if (records_bytes != 0) records_end_ = records_at + std::min(records_bytes, uint64_t{1} << 62);
  return absl::OkStatus();
}

void PerfFile::AddEvent(std::string_view attr, std::string_view ids) {
  if (events_.size() == kMaxPerfEvents) return;
  Event& event = events_.emplace_back();
  attr.copy(reinterpret_cast<char*>(&event.attr), sizeof(event.attr));
  event.name = NameOfEvent(event.attr);
  for (PerfFields rest(ids.substr(0, kMaxEventIds)); !rest.rest().empty() && event_by_id_.size() < kMaxEventIds;)
    event_by_id_[rest.Word()] = events_.size() - 1;
}

void PerfFile::ReadRest() {
  if (ReadRecords() && records_end_) ReadFeatures();
  NameEvents();
  if (has_bad_packing_ || !unpacked_.empty())
    out_.AddDamage("its compressed records are cut or damaged", input_.position());
  if (unreadable_ != 0)
    out_.AddDamage(fmt::format("{} samples do not fit their event", unreadable_), input_.position());
  input_.Skip(UINT64_MAX);
  out_.Reach(input_.position());
}

bool PerfFile::ReadRecords() {
  while (records_end_ ? input_.position() < *records_end_ : !input_.Peek(1).empty()) {
    const size_t size = PerfFields(input_.Peek(sizeof(perf_event_header))).Take<perf_event_header>().size;
    const uint64_t offset = input_.position();
    const bool is_there =
        input_.Peek(std::max(size, sizeof(perf_event_header))).size() >= std::max(size, sizeof(perf_event_header));
    if (is_there && size >= sizeof(perf_event_header) && input_.Skip(AddRecord(input_.Take(size)))) continue;
    out_.AddDamage(is_there && size < sizeof(perf_event_header)
                       ? "a record has no size, so the rest of the records is not read"
                       : "the perf.data file is cut",
                   offset, input_.Peek(size));
    return records_end_ && *records_end_ > input_.position() && input_.Skip(*records_end_ - input_.position());
  }
  return true;
}

uint64_t PerfFile::AddRecord(std::string_view record) {
  PerfFields fields(record);
  const auto header = fields.Take<perf_event_header>();
  switch (header.type) {
    case PERF_RECORD_SAMPLE: AddSample(header, fields.rest()); break;
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
    case PERF_RECORD_COMM:
    case PERF_RECORD_FORK: AddNote(header, record); break;
    case PERF_RECORD_LOST: lost_records_ += fields.Take<std::array<uint64_t, 2>>()[1]; break;
    case PERF_RECORD_LOST_SAMPLES: lost_samples_ += fields.Word(); break;
    case kAttr: {
      const std::string_view attr = fields.Bytes(PerfFields(fields.rest()).Take<std::array<uint32_t, 2>>()[1]);
      AddEvent(attr, fields.rest());
      break;
    }
    case kTracingData: return (uint64_t{fields.Take<uint32_t>()} + 7) / 8 * 8;
    case kAuxTrace: return fields.Word();
    case kBuildId:
      if (features_[kBuildIds].size() < kMaxFeatureBytes) features_[kBuildIds] += record;
      break;
    case kEventUpdate: {
      constexpr uint64_t kName = 2;
      const auto [what, id] = fields.Take<std::array<uint64_t, 2>>();
      if (what == kName && event_by_id_.contains(id)) events_[event_by_id_[id]].name = fields.PaddedText();
      break;
    }
    case kFeature:
      if (const uint64_t feature = fields.Word(); IsWanted(feature)) features_[feature] = fields.rest();
      break;
    case kPacked: AddPacked(fields.rest()); break;
    case kPackedWithSize: AddPacked(fields.Bytes(fields.Word())); break;
    default: break;
  }
  return 0;
}

// All of them are one stream, so a record may lie in two.
void PerfFile::AddPacked(std::string_view packed) {
  if (has_bad_packing_ || std::exchange(is_unpacking_, true)) return;
  if (!zstd_) zstd_.reset(ZSTD_createDCtx());
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  for (bool is_full = true; !has_bad_packing_ && (is_full || in.pos < in.size);) {
    const size_t had = unpacked_.size();
    unpacked_.resize(had + ZSTD_DStreamOutSize());
    ZSTD_outBuffer out{unpacked_.data(), unpacked_.size(), had};
    has_bad_packing_ = ZSTD_isError(ZSTD_decompressStream(zstd_.get(), &out, &in)) != 0;
    is_full = out.pos == out.size;
    unpacked_bytes_ += out.pos - had;
    // Copies of user stacks are mostly zeros, so it may be packed far better than other files.
    has_bad_packing_ |= IsPackedTooWell(unpacked_bytes_ / 50, input_.position());
    std::string_view rest(unpacked_.data(), out.pos);
    while (rest.size() >= sizeof(perf_event_header)) {
      const size_t size = LoadNumber<perf_event_header>(rest, 0).size;
      has_bad_packing_ |= size < sizeof(perf_event_header);
      if (size > rest.size() || size < sizeof(perf_event_header)) break;
      AddRecord(rest.substr(0, size));
      rest.remove_prefix(size);
    }
    unpacked_ = std::string(rest);
  }
  is_unpacking_ = false;
}

std::optional<uint32_t> PerfFile::EventOfSample(std::string_view body) const {
  if (events_.size() <= 1) return events_.empty() ? std::nullopt : std::optional(0);
  const uint64_t has = events_[0].attr.sample_type;
  if ((has & (PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_ID)) == 0) return 0;
  PerfFields fields(body);
  if ((has & PERF_SAMPLE_IDENTIFIER) == 0)
    fields.Words(std::popcount(has & (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR)));
  const auto found = event_by_id_.find(fields.Word());
  return found == event_by_id_.end() ? std::nullopt : std::optional(found->second);
}

void PerfFile::AddSample(const perf_event_header& header, std::string_view body) {
  const std::optional<uint32_t> event = EventOfSample(body);
  if (!event) return void(++unreadable_);
  const perf_event_attr& attr = events_[*event].attr;
  const auto has = [&](uint64_t field) { return (attr.sample_type & field) != 0; };
  PerfFields fields(body);
  Sample sample{.event = *event};
  fields.WordIf(has(PERF_SAMPLE_IDENTIFIER));
  const uint64_t ip = fields.WordIf(has(PERF_SAMPLE_IP));
  if (has(PERF_SAMPLE_TID)) sample.pid = fields.Take<int32_t>(), sample.tid = fields.Take<int32_t>();
  const auto time = static_cast<Nanos>(fields.WordIf(has(PERF_SAMPLE_TIME)));
  fields.Words(std::popcount(attr.sample_type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)));
  if (has(PERF_SAMPLE_CPU)) sample.cpu = static_cast<int32_t>(fields.Word());
  sample.period =
      static_cast<int64_t>(has(PERF_SAMPLE_PERIOD) ? fields.Word() : (attr.freq != 0 ? 1 : attr.sample_period));
  if (has(PERF_SAMPLE_READ)) SkipReadings(attr.read_format, fields);
  const std::string_view chain = fields.Words(fields.WordIf(has(PERF_SAMPLE_CALLCHAIN)));
  if (!fields.is_whole()) return void(++unreadable_);
  if (chain.empty() && body.size() >= sizeof(uint64_t))
    sample.stack_id = LoadNumber<uint64_t>(body, body.size() - sizeof(uint64_t));
  scratch_.clear();
  AppendBytesOf(header, scratch_);
  AppendBytesOf(sample, scratch_);
  // A chain of one word has only the mark that says whose it is.
  const bool has_frames =
      chain.size() > sizeof(uint64_t) || (!chain.empty() && LoadNumber<uint64_t>(chain, 0) < PERF_CONTEXT_MAX);
  has_frames ? void(scratch_ += chain) : AppendBytesOf(ip, scratch_);
  records_.Add({time, 0}, scratch_);
}

// Its time is in the ids at its end. Those that the tool made up for what was there before have none, and come first.
void PerfFile::AddNote(const perf_event_header& header, std::string_view record) {
  constexpr uint64_t kAfterTime = PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
  PerfFields fields(record.substr(sizeof(header)));
  fields.Words(header.type == PERF_RECORD_MMAP2
                   ? 8
                   : (header.type == PERF_RECORD_MMAP ? 4 : (header.type == PERF_RECORD_FORK ? 3 : 1)));
  if (header.type != PERF_RECORD_FORK) fields.PaddedText();
  uint64_t has = events_.empty() || events_[0].attr.sample_id_all == 0 ? 0 : events_[0].attr.sample_type;
  const std::string_view ids = fields.rest();
  if ((has & PERF_SAMPLE_IDENTIFIER) != 0 && ids.size() >= sizeof(uint64_t)) {
    const auto found = event_by_id_.find(LoadNumber<uint64_t>(ids, ids.size() - sizeof(uint64_t)));
    if (found != event_by_id_.end()) has = events_[found->second].attr.sample_type;
  }
  const size_t from_end = (1 + std::popcount(has & kAfterTime)) * sizeof(uint64_t);
  const bool has_time = (has & PERF_SAMPLE_TIME) != 0 && ids.size() >= from_end;
  records_.Add({has_time ? LoadNumber<Nanos>(ids, ids.size() - from_end) : 0, 0}, record);
}

void PerfFile::ReadFeatures() {
  // By their place in the file.
  std::map<uint64_t, std::pair<uint64_t, uint64_t>> wanted;
  bool is_whole = true;
  for (uint64_t feature = 0; feature < 64 * feature_bits_.size(); ++feature) {
    if (((feature_bits_[feature / 64] >> (feature % 64)) & 1) == 0) continue;
    PerfFields section(input_.Take(input_.Peek(2 * sizeof(uint64_t)).size()));
    const auto [offset, size] = section.Take<std::array<uint64_t, 2>>();
    is_whole &= section.is_whole();
    if (IsWanted(feature) && size != 0) wanted[offset] = {feature, size};
  }
  for (const auto& [offset, section] : wanted) {
    const auto [feature, size] = section;
    const bool is_there = offset >= input_.position() && size <= kMaxFeatureBytes &&
                          input_.Skip(offset - input_.position()) && input_.Peek(size).size() == size;
    if (is_there) features_[feature] = input_.Take(size);
    is_whole &= is_there;
  }
  if (!is_whole) {
    out_.AddDamage("the names at the end of the perf.data file are cut, or over the limit of 128 MiB",
                   input_.position());
  }
}

void PerfFile::NameEvents() {
  PerfFields fields(features_[kEventNames]);
  const auto [count, attr_bytes] = fields.Take<std::array<uint32_t, 2>>();
  for (size_t i = 0; i < std::min<size_t>(count, events_.size()); ++i) {
    fields.Bytes(attr_bytes);
    const auto ids = fields.Take<uint32_t>();
    const std::string_view name = fields.CountedText();
    fields.Words(ids);
    if (fields.is_whole() && !name.empty()) events_[i].name = name;
  }
}

std::optional<PerfFile::Record> PerfFile::Next() {
  const std::optional<EventSorter::Event> event = records_.Next();
  out_.Fail(records_.status());
  if (!event) return std::nullopt;
  return Record{event->key.first, LoadNumber<perf_event_header>(event->bytes, 0),
                event->bytes.substr(sizeof(perf_event_header))};
}

}  // namespace fleetprof
