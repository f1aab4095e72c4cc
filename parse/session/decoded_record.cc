#include "parse/session/decoded_record.h"

#include "parse/plugins/registry.h"
#include "proto/support/wire.h"

namespace fleetprof {

DecodedSegment DecodeSegment(const SegmentView& source, const SharedBytes& owner) {
  if (source.is_fragment()) return {.source = source};
  if (!source.damage.empty())
    return {.source = source, .reason = std::string(source.damage), .loss = &losses::kCaptureDamage};
  const absl::StatusOr<Envelope> envelope = ParseEnvelope(source.data);
  if (!envelope.ok())
    return {.source = source, .reason = MessageOf(envelope.status()), .loss = &losses::kMalformedSegments};

  DecodedSegment segment{.source = source, .plugin_name = envelope->plugin};
  const Plugin* plugin = FindPlugin(envelope->plugin);
  if (plugin == nullptr) {
    segment.reason = envelope->is_config() ? "a configuration, which no table shows" : "no decoder for this plugin";
    segment.loss = envelope->is_config() ? nullptr : &losses::kUnknownPluginSegments;
  } else if (const absl::Status read = ReadWire([&] { segment.message = plugin->decode(*envelope); }); read.ok()) {
    segment.plugin = plugin;
    segment.message->bytes = owner;
    segment.message->offset = source.offset;
  } else {
    segment.reason = "malformed payload: " + MessageOf(read);
    segment.loss = &losses::kMalformedSegments;
  }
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
