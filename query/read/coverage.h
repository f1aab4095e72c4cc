#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "proto/ids.h"

namespace fleetprof {

// What an answer lacks, and what else its reader should know.
struct Coverage {
  struct Missing {
    // "log", "partition", "worker", "part", "records" or "rows".
    std::string kind;
    std::string message;
    // Set if only sessions of this partition are affected.
    std::optional<Partition> partition;
    // The log has dropped it.
    bool is_for_good = false;
    // Set if only this device is affected.
    std::string device;
    // Set if this worker's absence is the cause.
    std::string source;
  };

  // Everything that the log had acknowledged by then is in the answer, unless it is listed as missing.
  Nanos as_of_ns = 0;
  std::vector<Missing> missing;
  std::vector<std::string> warnings;

  bool complete() const { return missing.empty(); }
  // For an answer that is made of a later reading too.
  void Add(const Coverage& later) {
    for (const Missing& each : later.missing) {
      if (std::ranges::count(missing, each.message, &Missing::message) == 0) missing.push_back(each);
    }
    for (const std::string& each : later.warnings) {
      if (std::ranges::count(warnings, each) == 0) warnings.push_back(each);
    }
  }
  void NoteFailure(const std::string& source, const absl::Status& failure) {
    std::string message = fmt::format("{} failed: {}", source, MessageOf(failure));
    if (std::ranges::count(missing, message, &Missing::message) == 0)
      missing.push_back({.kind = "worker", .message = std::move(message), .source = source});
  }
};

template <typename Data>
struct Answer {
  Data data;
  Coverage coverage;
};

}  // namespace fleetprof
