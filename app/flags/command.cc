#include "app/flags/command.h"

#include "base/text.h"

namespace fleetprof {

Flags Join(std::initializer_list<Flags> groups) {
  Flags all;
  for (const Flags& group : groups) all.insert(all.end(), group.begin(), group.end());
  return all;
}

// No library or server of ours returns kOutOfRange, so it is free to mean this.
absl::Status UsageError(const absl::Status& cause) {
  return cause.ok() ? cause : absl::OutOfRangeError(cause.message());
}
bool IsUsageError(const absl::Status& status) { return absl::IsOutOfRange(status); }

void Arguments::Set(const std::string& name, std::vector<std::string> values, Origin origin) {
  values_[name][origin] = std::move(values);
}

Arguments::Origin Arguments::OriginOf(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? Origin::kNone : found->second.rbegin()->first;
}

std::vector<std::string> Arguments::All(std::string_view name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>() : found->second.rbegin()->second;
}

std::vector<std::string> Arguments::OfEveryOrigin(std::string_view name) const {
  std::vector<std::string> all;
  if (const auto found = values_.find(name); found != values_.end()) {
    for (const auto& [origin, values] : found->second) all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

std::string Arguments::Text(std::string_view name) const {
  const std::vector<std::string> values = All(name);
  return values.empty() ? "" : values.back();
}

absl::StatusOr<std::string> Arguments::Required(std::string_view name) const {
  if (Text(name).empty()) return UsageError(fmt::format("--{} is required", name));
  return Text(name);
}

absl::StatusOr<int64_t> Arguments::Int(std::string_view name, int64_t least, int64_t most) const {
  const std::optional<int64_t> value = ParseInt(Text(name));
  if (value && *value >= least && *value <= most) return *value;
  return UsageError(fmt::format("--{} is '{}'; use a whole number from {} to {}", name, Text(name), least, most));
}

absl::StatusOr<Nanos> Arguments::Duration(std::string_view name) const {
  const absl::StatusOr<Nanos> duration = ParseDuration(Text(name));
  FP_RETURN_IF_ERROR(UsageError(Within(fmt::format("--{}", name), duration.status())));
  if (*duration == 0) return UsageError(fmt::format("--{} may not be 0", name));
  return *duration;
}

absl::StatusOr<Nanos> Arguments::DurationWithUnit(std::string_view name) const {
  FP_ASSIGN_OR_RETURN(const Nanos duration, Duration(name));
  if (Text(name).find_first_not_of("0123456789.") != std::string::npos) return duration;
  return UsageError(fmt::format("--{0} needs a unit, as in {1}d or {1}h", name, Text(name)));
}

absl::StatusOr<std::string> Arguments::OneOf(const std::vector<std::string>& names) const {
  std::string chosen;
  for (const std::string& name : names) {
    if (OriginOf(name) > OriginOf(chosen)) chosen = name;
  }
  for (const std::string& name : names) {
    if (Has(name) && name != chosen && OriginOf(name) == OriginOf(chosen))
      return UsageError(fmt::format("give --{} or --{}, not both", chosen, name));
  }
  return chosen;
}

}  // namespace fleetprof
