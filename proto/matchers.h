// Choosing by name: globs, exclusions, and several values of one key.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/status.h"
#include "proto/cluster.pb.h"

namespace fleetprof {

using Matchers = google::protobuf::RepeatedPtrField<pb::Matcher>;

inline bool IsGlob(std::string_view pattern) { return pattern.find_first_of("*?[\\") != std::string_view::npos; }

// A pattern that starts with ! or != excludes.
void AddPattern(std::string_view pattern, pb::Matcher& matcher);
pb::Matcher& MatcherOf(std::string_view key, Matchers& matchers);
// Adds each KEY=PATTERN or KEY!=PATTERN.
absl::Status ParseMatchers(const std::vector<std::string>& pairs, Matchers& matchers);

// A pattern also fits its own text. An absent value passes only where there is nothing but exclusions.
bool Accepts(const pb::Matcher& matcher, std::optional<std::string_view> value);
bool Accepts(const Matchers& matchers, const google::protobuf::RepeatedPtrField<pb::Label>& labels);

// Set if no other value can pass.
std::optional<std::string> OnlyValueOf(const pb::Matcher& matcher);

}  // namespace fleetprof
