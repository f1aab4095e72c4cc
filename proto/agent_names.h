// The names that go with agent.proto.
#pragma once

#include <array>
#include <string_view>

#include "proto/agent.pb.h"

namespace fleetprof {

inline constexpr std::string_view kAgentStatusPlugin = "fleetprof.agent";
inline constexpr std::string_view kProcessListPlugin = "fleetprof.processes";
inline constexpr std::string_view kGpuReportPlugin = "fleetprof.gpu";

inline std::string_view NameOfState(pb::SourceState::State state) {
  constexpr std::array<std::string_view, pb::SourceState::State_ARRAYSIZE> kNames = {"starting", "on", "off", "failed",
                                                                                     "hung"};
  return static_cast<size_t>(state) < kNames.size() ? kNames[state] : "unknown";
}

}  // namespace fleetprof
