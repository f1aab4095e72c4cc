// An .htrace file is a run of sections. Most have a body of segments, each after its length; the others are raw.
#include <algorithm>

#include "ingest/capture/formats/formats.h"
#include "ingest/capture/section_header.h"
#include "proto/envelope.h"

namespace fleetprof {
namespace {

constexpr size_t kLengthBytes = 4;
constexpr size_t kMaxPluginNameBytes = 256;
// How far a frame that is no envelope is believed: its size, and how many such frames may precede a good one.
constexpr size_t kMaxForeignFrameBytes = size_t{16} << 20;
constexpr int kMaxForeignFrames = 16;
constexpr size_t kDamagePieceBytes = size_t{4} << 20;
constexpr size_t kRawPieceBytes = size_t{64} << 20;

std::string ExplainSkip(std::string_view skipped, std::optional<size_t> length, bool at_end) {
  if (skipped.starts_with(SectionHeader::kMagic)) return "the capture ends inside a section header";
  if (length > kMaxSegmentBytes) {
    return fmt::format("a segment's length, {}, is over the limit of {} MiB", *length, kMaxSegmentBytes >> 20);
  }
  if (!length || (at_end && kLengthBytes + *length > skipped.size())) return "the capture ends inside a segment";
  return fmt::format("a segment's length, {}, does not fit what follows", *length);
}

// The input, up to a position.
class SectionSource final : public ByteSource {
 public:
  SectionSource(Lookahead& input, uint64_t end) : input_(input), end_(end) {}

  absl::StatusOr<size_t> Read(std::span<char> buffer) override {
    const size_t size = input_.Peek(std::min<uint64_t>(buffer.size(), end_ - input_.position())).size();
    return input_.Take(size).copy(buffer.data(), size);
  }

 private:
  Lookahead& input_;
  const uint64_t end_;
};

class HtraceReader final : public SegmentReader {
 public:
  HtraceReader(Lookahead& input, bool growing) : input_(input), growing_(growing) {
    const std::optional<SectionHeader> first = SectionHeader::Parse(input.Peek(SectionHeader::kSize));
    if (first && first->clocks.boottime() != 0) clocks_ = first->clocks;
    constexpr size_t kMaxOriginSections = 64;
    for (size_t at = 0; at < kMaxOriginSections * SectionHeader::kSize; at += SectionHeader::kSize) {
      const SectionHeader header = SectionHeader::Parse(PeekAt(at, SectionHeader::kSize)).value_or(SectionHeader());
      origin_ += header.origin;
      if (header.origin.size() < SectionHeader::kMaxOriginBytes) break;
    }
  }

  const pb::ClockSnapshot& clocks() const override { return clocks_; }

  pb::SessionHeader origin() const override {
    const google::protobuf::LogSilencer quiet;
    pb::SessionHeader header;
    return header.ParseFromString(origin_) ? header : pb::SessionHeader();
  }

  std::optional<SegmentView> Next() override {
    while (true) {
      if (std::optional<SegmentView> segment = NextOfPerfData()) return segment;
      if (input_.position() < raw_end_) return NextRawPiece();
      if (input_.Peek(1).empty()) return ReportShortSection();
      if (IsSectionAt(0)) {
        if (auto damage = ReportShortSection()) return damage;
        BeginSection();
      } else if (!skipping_ && IsFrame()) {
        const uint64_t offset = input_.position();
        const size_t size = LoadNumber<uint32_t>(input_.Take(kLengthBytes), 0);
        return SegmentView{.data = input_.Take(size), .offset = offset};
      } else if (auto damage = Skip()) {
        return damage;
      }
    }
  }

  absl::Status status() const override { return status_; }

 private:
  // Positions are counted from the input's.
  std::string_view PeekAt(size_t at, size_t size) {
    const std::string_view bytes = input_.Peek(at + size);
    return bytes.substr(std::min(at, bytes.size()));
  }

  std::optional<size_t> LengthAt(size_t at) {
    const std::string_view bytes = PeekAt(at, kLengthBytes);
    if (bytes.size() < kLengthBytes) return std::nullopt;
    return LoadNumber<uint32_t>(bytes, 0);
  }

  bool IsSectionAt(size_t at) {
    return PeekAt(at, 1) == SectionHeader::kMagic.substr(0, 1) &&
           PeekAt(at, SectionHeader::kMagic.size()) == SectionHeader::kMagic &&
           PeekAt(at, SectionHeader::kSize).size() == SectionHeader::kSize;
  }

  std::optional<uint64_t> VarintAt(size_t& at, size_t end) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && at < end; shift += 7) {
      const std::string_view byte = PeekAt(at++, 1);
      if (byte.empty()) break;
      value |= uint64_t{byte[0] & 127U} << shift;
      if ((byte[0] & 128) == 0) return value;
    }
    return std::nullopt;
  }

  // Walks the fields one by one, so that a wrong length shows before much is read on its word.
  bool IsEnvelopeAt(size_t at) {
    constexpr uint64_t kLastField = 15;  // The envelope has 8, and may grow.
    const size_t size = LengthAt(at).value_or(0);
    if (size > kMaxSegmentBytes) return false;
    at += kLengthBytes;
    const size_t end = at + size;
    bool named = false;
    while (at < end) {
      const uint64_t tag = VarintAt(at, end).value_or(0);
      const uint64_t field = tag >> 3;
      const bool has_bytes = (tag & 7) == 2;
      if (field == 0 || field > kLastField || (!has_bytes && (tag & 7) != 0)) return false;
      if (field <= 8 && has_bytes != (field == 1 || field == 3 || field == 7)) return false;
      const std::optional<uint64_t> value = VarintAt(at, end);
      if (!value || (has_bytes && *value > end - at)) return false;
      if (field == 1) {
        if (*value == 0 || *value > kMaxPluginNameBytes) return false;
        const std::string_view name = PeekAt(at, *value);
        named = std::all_of(name.begin(), name.end(), [](char c) { return c >= ' ' && c <= '~'; });
      }
      if (has_bytes) at += *value;
    }
    return named && input_.Peek(end).size() == end;
  }

  // Whether the length at the input's position can be believed.
  bool IsFrame() {
    if (IsEnvelopeAt(0)) return growing_ || !SwallowsSection();
    // An empty or garbled segment has a true length if it leads to something good.
    size_t at = 0;
    bool only_zeros = true;
    for (int frames = 0; frames < kMaxForeignFrames; ++frames) {
      const std::optional<size_t> size = LengthAt(at);
      if (!size || *size > kMaxForeignFrameBytes) return false;
      only_zeros &= *size == 0;
      at += kLengthBytes + *size;
      if (input_.Peek(at).size() < at) return false;
      if (IsEnvelopeAt(at)) return true;
      if (PeekAt(at, 1).empty() || IsSectionAt(at)) return !only_zeros || input_.position() + at == section_end_;
    }
    return false;
  }

  // Where a cut capture and another were concatenated, the cut segment looks whole, with the next header inside it.
  bool SwallowsSection() {
    const size_t end = kLengthBytes + LengthAt(0).value_or(0);
    if (PeekAt(end, 1).empty() || IsSectionAt(end) || IsEnvelopeAt(end)) return false;
    const size_t magic = input_.Peek(end + SectionHeader::kMagic.size()).find(SectionHeader::kMagic);
    return magic < end && IsSectionAt(magic);
  }

  // Goes on to the next good frame or section. Zeros alone are no damage: writers reserve space ahead.
  std::optional<SegmentView> Skip() {
    const std::optional<size_t> length = LengthAt(0);
    const bool continued = skipping_;
    size_t size = skipping_ ? 0 : 1;
    bool found = false;
    for (; size < kDamagePieceBytes && !PeekAt(size, 1).empty(); ++size) {
      found = IsSectionAt(size) || IsEnvelopeAt(size);
      if (found) break;
    }
    skipping_ = size == kDamagePieceBytes;
    const uint64_t offset = input_.position();
    const std::string_view skipped = input_.Take(size);
    // Inside the length that the header vouches for, zeros stand where data was.
    const bool only_zeros = skipped.find_first_not_of('\0') == std::string_view::npos;
    if (skipped.empty() || (only_zeros && offset >= section_end_)) return std::nullopt;
    const bool at_end = !found && !skipping_;
    if (only_zeros) {
      reason_ = "zeros stand where segments should be";
    } else if (!continued) {
      reason_ = ExplainSkip(skipped, length, at_end);
    }
    if (at_end) section_end_ = 0;  // One report of a cut is enough.
    return SegmentView{.data = skipped, .offset = offset, .damage = reason_};
  }

  void BeginSection() {
    const uint64_t start = input_.position();
    const SectionHeader header = SectionHeader::Parse(input_.Take(SectionHeader::kSize)).value_or(SectionHeader());
    section_end_ = start + std::min(header.length, uint64_t{1} << 62);
    skipping_ = false;
    if (header.type == SectionHeader::kSegments && header.clocks.boottime() != 0) clocks_ = header.clocks;
    if (header.type == SectionHeader::kSegments) return;
    raw_end_ = section_end_;
    raw_plugin_ = header.type == SectionHeader::kPerfData ? "hiperf-plugin" : header.plugin;
    if (raw_plugin_.empty()) raw_plugin_ = fmt::format("section-type-{}", header.type);
    if (header.type == SectionHeader::kPerfData && raw_end_ > input_.position()) BeginPerfData();
  }

  // It is tried on a copy of its start, so that a section that is no perf.data stays whole, and is kept raw.
  void BeginPerfData() {
    Lookahead start(std::make_unique<BytesInMemory>(
        std::string(input_.Peek(std::min<uint64_t>(raw_end_ - input_.position(), kDamagePieceBytes)))));
    if (!MakeInnerPerfDataReader(start, clocks_).value_or(nullptr)) return;
    section_ = std::make_unique<Lookahead>(std::make_unique<SectionSource>(input_, raw_end_));
    perf_data_ = MakeInnerPerfDataReader(*section_, clocks_).value_or(nullptr);
  }

  std::optional<SegmentView> NextOfPerfData() {
    if (!perf_data_) return std::nullopt;
    std::optional<SegmentView> segment = perf_data_->Next();
    status_.Update(perf_data_->status());
    if (segment) segment->offset = input_.position();
    if (!segment) perf_data_.reset();
    return segment;
  }

  std::optional<SegmentView> NextRawPiece() {
    const uint64_t offset = input_.position();
    const size_t size = input_.Peek(std::min<uint64_t>(raw_end_ - offset, kRawPieceBytes)).size();
    if (size == 0) {
      raw_end_ = 0;
      return ReportShortSection();
    }
    WrapPayload(raw_plugin_, input_.Take(size), wrapped_);
    return SegmentView{.data = wrapped_, .offset = offset};
  }

  // A cut that falls between two segments shows only against the header.
  std::optional<SegmentView> ReportShortSection() {
    const uint64_t expected = std::exchange(section_end_, 0);
    if (input_.position() >= expected) return std::nullopt;
    reason_ = fmt::format("the capture ends {} bytes before the length in its header", expected - input_.position());
    return SegmentView{.offset = input_.position(), .damage = reason_};
  }

  Lookahead& input_;
  const bool growing_;
  pb::ClockSnapshot clocks_;
  std::string origin_;
  uint64_t section_end_ = 0;
  uint64_t raw_end_ = 0;
  std::string raw_plugin_;
  std::string wrapped_;
  std::unique_ptr<Lookahead> section_;
  std::unique_ptr<SegmentReader> perf_data_;
  absl::Status status_;
  // In the middle of a damaged stretch that is too long for one piece.
  bool skipping_ = false;
  std::string reason_;
};

}  // namespace

MaybeReader MakeHtraceReader(Lookahead& input, const ReadOptions& options) {
  if (input.Peek(SectionHeader::kMagic.size()) != SectionHeader::kMagic) return nullptr;
  if (const size_t size = input.Peek(SectionHeader::kSize).size(); size < SectionHeader::kSize) {
    return Error(Code::kInvalidArgument, "the capture ends at byte {}, inside its {}-byte header", size,
                 SectionHeader::kSize);
  }
  return std::make_unique<HtraceReader>(input, options.growing);
}

}  // namespace fleetprof
