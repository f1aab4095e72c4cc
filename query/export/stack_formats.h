#pragma once

#include <string>

#include "base/json_writer.h"
#include "base/status.h"
#include "proto/answers.pb.h"

namespace fleetprof {

// For stacks that are empty.
std::string ExplainNoStacks(const pb::Stacks& stacks);

// `type` is the one that the stacks are of.

// The members type, unit, total, types, frames and stacks.
void WriteStacks(const pb::Stacks& stacks, const std::string& type, JsonWriter& json);
// Lines of "outer;inner VALUE". In a name, a semicolon becomes a colon, and control characters are spelled out.
std::string FoldStacks(const pb::Stacks& stacks, const std::string& type);
// Gzipped. The process is a label, and not a frame.
absl::StatusOr<std::string> EncodePprof(const pb::Stacks& stacks, const std::string& type);

}  // namespace fleetprof
