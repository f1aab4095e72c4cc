// The format of the spool's files; docs/formats.md describes it.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "proto/support/status.h"
#include "proto/time.h"

namespace fleetprof::spool_file {

inline constexpr size_t kMaxHeaderBytes = 256;

std::string MakeHeader(std::string_view session_id);

struct Header {
  std::string session_id;
  size_t size = 0;
};
// kFailedPrecondition for a newer format, and kDataLoss if it is no header.
absl::StatusOr<Header> ParseHeader(std::string_view bytes);

std::string MakeFrame(std::string_view record, Nanos unix_ns);

struct Frame {
  std::string_view packed;
  Nanos unix_ns = 0;
};
// Takes the next whole frame off the front. `damaged` says whether bytes before it, or before the end, were no frame.
std::optional<Frame> TakeFrame(std::string_view& bytes, bool& damaged);

}  // namespace fleetprof::spool_file
