// For the profiles that running programs give, again and again.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

struct PprofOrigin {
  // Its stacks lie below this name.
  std::string process;
  // Added to each sample's own.
  std::map<std::string, std::string> labels;
  // Without it, the profile's own time counts, or else the present.
  std::optional<Nanos> boot_time;
  // What to call a type of the profile; empty leaves it out.
  std::function<std::string(std::string_view type)> name_of_type;
};

// What is left for the profiles of one request, since a few packed bytes can stand for very many frames.
struct PprofAllowance {
  int64_t bytes = int64_t{64} << 20;
  int64_t frames = 5'000'000;
};

// Takes a pprof profile, with gzip or without, and gives ProfileData messages that each stand alone. kInvalidArgument
// if any of it cannot be read, and kResourceExhausted once the allowance is used up.
absl::StatusOr<std::vector<std::string>> PprofToMessages(std::string_view bytes, const PprofOrigin& origin,
                                                         PprofAllowance& allowance);

// The bytes themselves unless they start as gzip does.
absl::StatusOr<std::string> Gunzip(std::string_view bytes);

}  // namespace fleetprof
