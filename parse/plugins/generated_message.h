#pragma once

#include "parse/plugins/plugin.h"
#include "proto/support/wire.h"

namespace fleetprof {

// For our own messages that come about once a second, where reading in place would gain nothing.
template <typename Generated>
struct GeneratedMessage : Decoded {
  Generated data;

  void Read() {
    const google::protobuf::LogSilencer quiet;
    if (!data.ParseFromArray(envelope.payload.data(), static_cast<int>(envelope.payload.size())))
      throw Wire::Malformed("the bytes are not the plugin's message");
  }
};

}  // namespace fleetprof
