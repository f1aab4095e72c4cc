// ProfilerPluginData, the wrapper that makes a plugin's payload a segment.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

// The plugin name under which the lines of a text trace travel.
inline constexpr std::string_view kTextTracePlugin = "fleetprof.text-trace";

// The plugin name of a pb::ClockSnapshot that holds from there on, where captures were concatenated.
inline constexpr std::string_view kClocksPlugin = "fleetprof.clocks";

// The plugin name of the pb::ContentMarks of a file whose events were put in order, so that its segments do not begin
// as those of a cut copy do.
inline constexpr std::string_view kContentPlugin = "fleetprof.content";

// Points into the segment.
struct Envelope {
  std::string_view plugin;
  std::string_view payload;
  int32_t posix_clock = 0;
  Nanos time = 0;
  uint32_t sample_interval_ms = 0;

  // Whether the payload is the configuration that the plugin was started with.
  bool is_config() const { return plugin.ends_with("_config"); }
};

// Fails if the segment is empty, is not protobuf, or names no plugin.
absl::StatusOr<Envelope> ParseEnvelope(std::string_view segment);

// Makes `segment` an envelope without a time.
void WrapPayload(std::string_view plugin, std::string_view payload, std::string& segment);

}  // namespace fleetprof
