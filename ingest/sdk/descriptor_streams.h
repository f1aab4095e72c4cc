#pragma once

#include <deque>
#include <functional>
#include <map>

#include "proto/app.pb.h"
#include "proto/ascend_types.h"

namespace fleetprof::sdk {

// Puts reports in their streams, and keeps those that describe the model, since each session must decode alone. For one
// thread at a time.
class DescriptorStreams {
 public:
  // Takes the payload of a segment.
  using Emit = std::function<void(std::string)>;
  // Past this, the oldest reports are forgotten.
  static constexpr size_t kMaxKeptBytes = size_t{16} << 20;

  // A base of 0 is inferred.
  DescriptorStreams(uint32_t type_base, Emit emit) : type_base_(type_base), emit_(std::move(emit)) {}

  // `report` is from MakeChunks, and not empty.
  void Add(const pb::AscendData& report);
  void NoteNewSession() { is_repeat_due_ = true; }
  // Call it before a session gets other data. A session without any stays empty.
  void RepeatIfDue(const pb::AscendData* but = nullptr);

 private:
  void Send(const pb::AscendData& report);

  const uint32_t type_base_;
  const Emit emit_;
  AscendTypeNumbers numbers_;
  std::map<std::pair<uint32_t, std::string>, uint64_t> offsets_;
  // Serialised, oldest first.
  std::deque<std::string> kept_;
  size_t kept_bytes_ = 0;
  bool is_repeat_due_ = false;
};

}  // namespace fleetprof::sdk
