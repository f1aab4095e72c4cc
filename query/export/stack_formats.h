#pragma once

#include <string>

#include "proto/cluster.pb.h"
#include "proto/support/json_writer.h"
#include "proto/support/status.h"

namespace fleetprof {

// For stacks that are empty.
std::string ExplainNoStacks(const pb::Stacks& stacks);

// `type` is the one that the stacks are of.

// The members type, unit, total, types, frames and stacks.
void WriteStacks(const pb::Stacks& stacks, const std::string& type, JsonWriter& json);
// Lines of "outer;inner VALUE". In a name, a semicolon becomes a colon, and control characters are spelled out.
std::string FoldStacks(const pb::Stacks& stacks);
// Gzipped. The process is a label, and not a frame.
absl::StatusOr<std::string> EncodePprof(const pb::Stacks& stacks, const std::string& type);

}  // namespace fleetprof
