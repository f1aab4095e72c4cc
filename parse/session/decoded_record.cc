#include "parse/session/decoded_record.h"

#include "base/wire.h"
#include "parse/plugins/registry.h"

namespace fleetprof {

namespace {

void ReadPayload(const Plugin& plugin, const Envelope& envelope, DecodedSegment& segment) {
  const Loss* loss = &losses::kMalformedSegments;
  const absl::Status read = ReadWire([&] {
    try {
      segment.message = plugin.decode(envelope);
    } catch (const OverLimit&) {
      loss = &losses::kSegmentsOverLimit;
      throw;
    }
  });
  if (read.ok()) return;
  segment.reason = (loss == &losses::kMalformedSegments ? "malformed payload: " : "") + MessageOf(read);
  segment.loss = loss;
}

template <typename Message>
std::unique_ptr<Message> ReadWhole(std::string_view payload) {
  auto message = std::make_unique<Message>();
  return message->ParseFromArray(payload.data(), static_cast<int>(payload.size())) ? std::move(message) : nullptr;
}

}  // namespace

DecodedSegment DecodeSegment(const SegmentView& source, const SharedBytes& owner) {
  if (source.is_fragment()) return {.source = source};
  if (!source.damage.empty())
    return {.source = source, .reason = std::string(source.damage), .loss = &losses::kCaptureDamage};
  const absl::StatusOr<Envelope> envelope = ParseEnvelope(source.data);
  if (!envelope.ok())
    return {.source = source, .reason = MessageOf(envelope.status()), .loss = &losses::kMalformedSegments};

  DecodedSegment segment{.source = source, .plugin_name = envelope->plugin};
  if (envelope->plugin == kClocksPlugin) segment.clocks = ReadWhole<pb::ClockSnapshot>(envelope->payload);
  // It goes into the catalog. No file has more marks.
  constexpr size_t kMaxContentBytes = 4096;
  if (envelope->plugin == kContentPlugin && envelope->payload.size() <= kMaxContentBytes)
    segment.content = ReadWhole<pb::ContentMarks>(envelope->payload);
  if (segment.clocks || segment.content) return segment;
  const Plugin* plugin = FindPlugin(envelope->plugin);
  if (plugin == nullptr) {
    segment.reason = envelope->is_config() ? "a configuration, which no table shows" : "no decoder for this plugin";
    segment.loss = envelope->is_config() ? nullptr : &losses::kUnknownPluginSegments;
  } else if (!IsPossibleTime(envelope->time)) {
    segment.reason = "no clock can have its time";
    segment.loss = &losses::kInvalidSamples;
  } else {
    ReadPayload(*plugin, *envelope, segment);
  }
  if (!segment.message) return segment;
  segment.plugin = plugin;
  segment.message->bytes = owner;
  segment.message->offset = source.offset;
  return segment;
}

absl::StatusOr<DecodedRecord> DecodeRecord(const SharedBytes& bytes) {
  DecodedRecord record{.bytes = bytes};
  FP_ASSIGN_OR_RETURN(record.view, ParseRecord(*bytes));
  record.segments.reserve(record.view.segments.size());
  for (const SegmentView& segment : record.view.segments) record.segments.push_back(DecodeSegment(segment, bytes));
  return record;
}

}  // namespace fleetprof
