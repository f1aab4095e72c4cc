#include "app/cli/retention_flags.h"

namespace fleetprof {
namespace {

constexpr int64_t kMostMegabytes = int64_t{1} << 40;

std::string InDays(Nanos time) { return fmt::format("{}d", time / (1440 * kMinute)); }

absl::StatusOr<RetentionLimits> ReadLimits(const Arguments& arguments, const std::string& name) {
  FP_ASSIGN_OR_RETURN(const Nanos age, arguments.Text(name) == "0" ? 0 : arguments.DurationWithUnit(name));
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int(name + "-mb", 0, kMostMegabytes));
  return RetentionLimits{age, static_cast<uint64_t>(megabytes) << 20};
}

}  // namespace

Flags RetentionFlags() {
  const RetentionOptions defaults;
  return {{"retain", "TIME",
           "Deletes a session this long after its last record was received; 0 is never. In a cluster, the loosest "
           "holds for all.",
           "0"},
          {"retain-mb", "N", "Deletes the oldest sessions while the store has more MiB than this; 0 is no limit.", "0"},
          {"min-free-mb", "N", "Takes no data while fewer MiB than this are free on the disk of --data.",
           std::to_string(defaults.min_free_bytes >> 20)},
          {"longest-outage", "TIME", "How long a worker may be away and still learn which sessions have expired.",
           InDays(defaults.longest_outage)}};
}

Flags LogRetentionFlags() {
  const RetentionLimits defaults = RetentionOptions().embedded_log;
  return {
      {"log-retain", "TIME", "How long the embedded log keeps records for replay; 0 is for ever.",
       InDays(defaults.age)},
      {"log-retain-mb", "N", "How many MiB of them it keeps; 0 is no limit.", std::to_string(defaults.bytes >> 20)}};
}

absl::StatusOr<RetentionOptions> ReadRetentionOptions(const Arguments& arguments) {
  RetentionOptions options;
  FP_ASSIGN_OR_RETURN(options.sessions, ReadLimits(arguments, "retain"));
  if (arguments.Has("log-retain")) {
    FP_ASSIGN_OR_RETURN(options.embedded_log, ReadLimits(arguments, "log-retain"));
  }
  FP_ASSIGN_OR_RETURN(options.longest_outage, arguments.Duration("longest-outage"));
  FP_ASSIGN_OR_RETURN(const int64_t min_free, arguments.Int("min-free-mb", 0, kMostMegabytes));
  options.min_free_bytes = static_cast<uint64_t>(min_free) << 20;
  return options;
}

}  // namespace fleetprof
