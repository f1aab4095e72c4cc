#pragma once

#include <google/protobuf/message_lite.h>

#include "base/descriptor.h"

namespace fleetprof {

// The engine has its channels from this descriptor on: one for the query, and then one for each thread to fetch by.
inline constexpr int kFirstEngineChannel = 3;

// Messages over a local socket. Both calls block, and return false once the other end has gone. For one thread.
class EngineChannel {
 public:
  explicit EngineChannel(Descriptor socket) : socket_(std::move(socket)) {}

  bool Send(const google::protobuf::MessageLite& message) const;
  bool Receive(google::protobuf::MessageLite& message) const;

 private:
  Descriptor socket_;
};

}  // namespace fleetprof
