#include "ingest/delivery/session_sink.h"

#include <absl/time/time.h>

#include <algorithm>

#include "base/text.h"
#include "ingest/capture/section_header.h"

namespace fleetprof {
namespace {

// Slewing moves both clocks alike, so any difference is a step. Smaller ones are not worth a session.
constexpr Nanos kLargestIgnoredStep = 250 * kMillisecond;

Nanos WallMinusBoot(const pb::ClockSnapshot& clocks) {
  return static_cast<Nanos>(clocks.realtime() - clocks.boottime());
}

}  // namespace

absl::StatusOr<std::unique_ptr<SessionSink>> SessionSink::Open(SessionOptions options, Emit emit) {
  std::string& stem = *options.header.mutable_id();
  stem.resize(std::min<size_t>(stem.size(), 100));
  std::ranges::replace_if(stem, [](unsigned char c) { return c > 127 || (std::isalnum(c) == 0 && c != '.'); }, '-');
  std::unique_ptr<SessionSink> sink(new SessionSink(std::move(options), std::move(emit)));
  FP_RETURN_IF_ERROR(ValidateHeader(sink->header_));
  return sink;
}

void SessionSink::Begin() {
  header_ = options_.header;
  *header_.mutable_clocks() = options_.read_clocks();
  header_.set_instance(RandomHex(16));
  const absl::Time now = absl::FromUnixNanos(static_cast<Nanos>(header_.clocks().realtime()));
  header_.set_id(fmt::format("{}-{}-{}", header_.id(), absl::FormatTime("%Y%m%d-%H%M%S", now, absl::UTCTimeZone()),
                             header_.instance().substr(0, 6)));
  bytes_ = 0;
  packer_.emplace(header_, [this](std::string record) { return emit_({header_.id(), std::move(record)}); });
}

absl::Status SessionSink::Add(const LiveSegment& segment) {
  const std::string bytes = WrapSegment(segment, header_.clocks());
  // Offsets and sizes are as in an .htrace file, so that a replay to one imports to the same rows.
  return packer_->Add(
      {.data = bytes, .offset = SectionHeader::kSize + std::exchange(bytes_, bytes_ + 4 + bytes.size())});
}

bool SessionSink::WantsRoll() {
  const pb::ClockSnapshot now = options_.read_clocks();
  return bytes_ >= options_.max_bytes ||
         static_cast<Nanos>(now.boottime() - header_.clocks().boottime()) >= options_.max_length ||
         std::abs(WallMinusBoot(now) - WallMinusBoot(header_.clocks())) > kLargestIgnoredStep;
}

absl::Status SessionSink::Roll() {
  absl::Status closed = Close();
  Begin();
  return closed;
}

absl::Status SessionSink::Close() {
  return bytes_ == 0 ? absl::OkStatus() : packer_->Close(SectionHeader::kSize + bytes_);
}

}  // namespace fleetprof
