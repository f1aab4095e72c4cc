#include "proto/envelope.h"

#include <protozero/pbf_writer.hpp>

#include "base/wire.h"

namespace fleetprof {

absl::StatusOr<Envelope> ParseEnvelope(std::string_view segment) {
  if (segment.empty()) return absl::InvalidArgumentError("the segment is empty");
  Envelope envelope;
  int64_t seconds = 0;
  int64_t nanos = 0;
  FP_RETURN_IF_ERROR(ReadWire([&] {
    for (Wire wire(segment); wire.Next();) {
      switch (wire.field()) {
        case 1: envelope.plugin = wire.Bytes(); break;
        case 3: envelope.payload = wire.Bytes(); break;
        case 4: envelope.posix_clock = wire.Int32(); break;
        case 5: seconds = wire.Int(); break;
        case 6: nanos = wire.Int(); break;
        case 8: envelope.sample_interval_ms = wire.Uint32(); break;
        default: wire.Skip();
      }
    }
  }));
  if (envelope.plugin.empty()) return absl::InvalidArgumentError("the segment names no plugin");
  envelope.time = FromTimespec(seconds, nanos);
  return envelope;
}

void WrapPayload(std::string_view plugin, std::string_view payload, std::string& segment) {
  segment.clear();
  protozero::pbf_writer writer(segment);
  writer.add_bytes(1, plugin.data(), plugin.size());
  writer.add_bytes(3, payload.data(), payload.size());
}

}  // namespace fleetprof
