#include "ingest/delivery/spool_file.h"

#include <xxhash.h>

#include "ingest/log/compression.h"
#include "proto/support/big_endian.h"
#include "proto/support/text.h"

namespace fleetprof::spool_file {
namespace {

constexpr std::string_view kMagic = "fleetprof-spool ";
constexpr int64_t kVersion = 1;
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

std::string MakeFrame(std::string_view record, Nanos unix_ns) {
  const std::string packed = CompressRecords(record);
  const std::string checked = BigEndian(packed.size(), 4) + BigEndian(unix_ns) + packed;
  return BigEndian(Checksum(checked)) + checked;
}

std::optional<Frame> TakeFrame(std::string_view& bytes, bool& damaged) {
  for (damaged = false; !bytes.empty(); bytes.remove_prefix(1), damaged = true) {
    if (bytes.size() < kFrameHeadBytes) continue;
    const size_t size = kFrameHeadBytes + FromBigEndian(bytes.substr(8, 4));
    if (size > bytes.size() || Checksum(bytes.substr(8, size - 8)) != FromBigEndian(bytes.substr(0, 8))) continue;
    const Frame frame{bytes.substr(kFrameHeadBytes, size - kFrameHeadBytes),
                      static_cast<Nanos>(FromBigEndian(bytes.substr(12, 8)))};
    bytes.remove_prefix(size);
    return frame;
  }
  return std::nullopt;
}

}  // namespace fleetprof::spool_file
