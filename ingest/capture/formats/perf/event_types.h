#pragma once

#include "ingest/profile/profile_encoder.h"
#include "proto/profile_names.h"

namespace fleetprof {

// The value type of one of perf's events. Modifiers that only say how precisely it was sampled are left out, so that
// `cycles:ppp` of one machine adds to `cycles` of another.
inline std::optional<uint32_t> TypeOfPerfEvent(ProfileEncoder& encoder, std::string_view event, bool has_period) {
  std::string name(event);
  const size_t colon = name.rfind(':');
  if (colon != std::string::npos && name.find_first_not_of("ukhIGHpPSDWe", colon + 1) == std::string::npos) {
    const auto is_left_out = [](char c) { return c == 'p' || c == 'P' || c == 'H'; };
    name.erase(std::remove_if(name.begin() + colon, name.end(), is_left_out), name.end());
    if (name.ends_with(':')) name.pop_back();
  }
  const bool is_clock = name.find("cpu-clock") != std::string::npos || name.find("task-clock") != std::string::npos;
  if (!encoder.has_types()) encoder.AddSetting(kDefaultTypeSetting, name);
  return encoder.TypeNamed(name, is_clock && has_period ? "nanoseconds" : "count", name);
}

}  // namespace fleetprof
