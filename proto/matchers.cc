#include "proto/matchers.h"

#include <fnmatch.h>

#include <algorithm>

namespace fleetprof {
void AddPattern(std::string_view pattern, pb::Matcher& matcher) {
  if (!pattern.starts_with('!')) return matcher.add_patterns(std::string(pattern));
  matcher.add_excluded(std::string(pattern.substr(pattern.starts_with("!=") ? 2 : 1)));
}

pb::Matcher& MatcherOf(std::string_view key, Matchers& matchers) {
  if (const auto found = std::ranges::find(matchers, key, &pb::Matcher::key); found != matchers.end()) return *found;
  pb::Matcher& matcher = *matchers.Add();
  matcher.set_key(std::string(key));
  return matcher;
}

absl::Status ParseMatchers(const std::vector<std::string>& pairs, Matchers& matchers) {
  for (const std::string& pair : pairs) {
    const size_t equals = pair.find('=');
    if (equals == std::string::npos || equals == 0 || pair.starts_with("!="))
      return Error(Code::kInvalidArgument, "'{}' is no label; write KEY=VALUE or KEY!=VALUE", pair);
    const bool excludes = pair[equals - 1] == '!';
    pb::Matcher& matcher = MatcherOf(pair.substr(0, equals - (excludes ? 1 : 0)), matchers);
    *(excludes ? matcher.add_excluded() : matcher.add_patterns()) = pair.substr(equals + 1);
  }
  return absl::OkStatus();
}

bool Accepts(const pb::Matcher& matcher, std::optional<std::string_view> value) {
  const auto fits = [&](const std::string& pattern) {
    return value &&
           (pattern == *value || (IsGlob(pattern) && fnmatch(pattern.c_str(), std::string(*value).c_str(), 0) == 0));
  };
  return (matcher.patterns().empty() || std::ranges::any_of(matcher.patterns(), fits)) &&
         std::ranges::none_of(matcher.excluded(), fits);
}

bool Accepts(const Matchers& matchers, const google::protobuf::RepeatedPtrField<pb::Label>& labels) {
  return std::ranges::all_of(matchers, [&](const pb::Matcher& matcher) {
    const auto label = std::ranges::find(labels, matcher.key(), &pb::Label::key);
    return Accepts(matcher, label == labels.end() ? std::nullopt : std::optional<std::string_view>(label->value()));
  });
}

std::optional<std::string> OnlyValueOf(const pb::Matcher& matcher) {
  if (matcher.patterns_size() != 1 || IsGlob(matcher.patterns(0))) return std::nullopt;
  return matcher.patterns(0);
}

}  // namespace fleetprof
