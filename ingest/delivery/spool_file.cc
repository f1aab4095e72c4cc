#include "ingest/delivery/spool_file.h"

#include <xxhash.h>

#include "base/big_endian.h"
#include "base/compression.h"
#include "base/text.h"
#include "proto/record_view.h"

namespace fleetprof::spool_file {
namespace {

constexpr std::string_view kMagic = "fleetprof-spool ";
constexpr int64_t kVersion = 2;
// Starts the data of a frame that has a base, whose checksum follows. No zstd frame starts so.
constexpr char kHasBase = 'B';
// A checksum of all that follows it, the size of the packed record, and the time.
constexpr size_t kFrameHeadBytes = 8 + 4 + 8;

uint64_t Checksum(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace

std::string MakeHeader(std::string_view session_id) { return fmt::format("{}{} {}\n", kMagic, kVersion, session_id); }

absl::StatusOr<Header> ParseHeader(std::string_view bytes) {
  const size_t end = bytes.find('\n');
  if (!bytes.starts_with(kMagic) || end == std::string_view::npos) return absl::DataLossError("it has no header");
  std::string_view line = bytes.substr(kMagic.size(), end - kMagic.size());
  const int64_t version = ParseInt(TakeUntil(line, ' ')).value_or(0);
  if (version > kVersion) {
    return Error(Code::kFailedPrecondition, "it has format {}, and this agent reads up to {}; upgrade it", version,
                 kVersion);
  }
  if (version < 1 || line.empty()) return absl::DataLossError("its header is damaged");
  return Header{std::string(line), end + 1};
}

std::string FrameMaker::Make(std::string_view record, Nanos unix_ns) {
  // Such as a session's first record, which may hold little but the agent's state.
  const bool is_base = records_ == kRecordsOfABase || base_.size() < record.size() / 4 || base_.empty();
  const std::string packed = is_base ? CompressRecords(record) : kHasBase + checksum_ + CompressRecords(record, base_);
  const std::string checked = BigEndian(packed.size(), 4) + BigEndian(unix_ns) + packed;
  const std::string checksum = BigEndian(Checksum(checked));
  records_ = is_base ? 1 : records_ + 1;
  if (is_base) {
    base_ = record;
    checksum_ = checksum;
  }
  return checksum + checked;
}

std::optional<Frame> TakeFrame(std::string_view& bytes, bool& damaged) {
  for (damaged = false; !bytes.empty(); bytes.remove_prefix(1), damaged = true) {
    if (bytes.size() < kFrameHeadBytes) continue;
    const size_t size = kFrameHeadBytes + FromBigEndian(bytes.substr(8, 4));
    if (size > bytes.size() || Checksum(bytes.substr(8, size - 8)) != FromBigEndian(bytes.substr(0, 8))) continue;
    Frame frame{.checksum = bytes.substr(0, 8),
                .packed = bytes.substr(kFrameHeadBytes, size - kFrameHeadBytes),
                .unix_ns = static_cast<Nanos>(FromBigEndian(bytes.substr(12, 8)))};
    if (frame.packed.starts_with(kHasBase)) {
      frame.base = frame.packed.substr(1, 8);
      frame.packed.remove_prefix(1 + frame.base.size());
    }
    bytes.remove_prefix(size);
    return frame;
  }
  return std::nullopt;
}

void FrameUnpacker::Note(const Frame& frame) {
  if (!frame.base.empty()) return;
  base_frame_ = frame;
  base_.reset();
}

std::string FrameUnpacker::Unpack(const Frame& frame) {
  if (!frame.base.empty() && frame.base != base_frame_.checksum) return "";
  if (!base_) base_ = DecompressRecords(base_frame_.packed, kMaxRecordBytes).value_or("");
  return frame.base.empty() ? *base_ : DecompressRecords(frame.packed, kMaxRecordBytes, *base_).value_or("");
}

}  // namespace fleetprof::spool_file
