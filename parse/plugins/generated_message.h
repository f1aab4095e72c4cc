#pragma once

#include "base/wire.h"
#include "parse/plugins/plugin.h"

namespace fleetprof {

// For our own messages that come about once a second, where reading in place would gain nothing.
template <typename Generated, size_t kMaxEntries = kMaxListedSeries>
struct GeneratedMessage : Decoded {
  Generated data;

  void Read() {
    size_t entries = 0;
    CountEntries(envelope.payload, *Generated::descriptor(), entries);
    const google::protobuf::LogSilencer quiet;
    if (!data.ParseFromArray(envelope.payload.data(), static_cast<int>(envelope.payload.size())))
      throw Wire::Malformed("the bytes are not the plugin's message");
  }

 private:
  // Before the parser spends memory on them. None of our messages contains itself.
  static void CountEntries(std::string_view bytes, const google::protobuf::Descriptor& type, size_t& entries) {
    for (Wire wire(bytes); wire.Next();) {
      const auto* field = wire.is_bytes() ? type.FindFieldByNumber(static_cast<int>(wire.field())) : nullptr;
      if (field == nullptr || field->message_type() == nullptr) {
        wire.Skip();
        continue;
      }
      if (++entries > kMaxEntries) throw OverLimit("its lists have too many entries");
      CountEntries(wire.Bytes(), *field->message_type(), entries);
    }
  }
};

}  // namespace fleetprof
