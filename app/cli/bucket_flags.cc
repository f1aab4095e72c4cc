#include "app/cli/bucket_flags.h"

namespace fleetprof {

Flags BucketFlags(bool has_store) {
  if (!has_store) return {{"bucket", "URL", "That of the workers. Those that fall silent then need no drain."}};
  const ArchiveOptions defaults;
  return {{"bucket", "URL", "Keeps finished sessions in s3://NAME/PREFIX or file://DIR, and answers from there."},
          {"upload-interval", "TIME", "With --bucket: the sessions that end within this time are uploaded together.",
           fmt::format("{}s", defaults.upload_interval / kSecond)},
          {"cache-mb", "N", "With --bucket: how many MiB of uploaded sessions stay on the disk too.",
           std::to_string(defaults.cache_bytes >> 20)}};
}

absl::Status ReadBucketFlags(const Arguments& arguments, ServiceSpec& spec) {
  if (arguments.Text("bucket").empty()) return absl::OkStatus();
  const absl::StatusOr<std::unique_ptr<Bucket>> bucket = Bucket::Open(arguments.Text("bucket"));
  if (!bucket.ok()) return UsageError(Within("--bucket", bucket.status()));
  spec.store.bucket_url = (*bucket)->url();
  if (!arguments.Has("upload-interval")) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(spec.archive.upload_interval, arguments.Duration("upload-interval"));
  if (spec.archive.upload_interval < 100 * kMillisecond || spec.archive.upload_interval > kHour)
    return UsageError("--upload-interval is from 100ms to 1h");
  FP_ASSIGN_OR_RETURN(const int64_t megabytes, arguments.Int("cache-mb", 0, int64_t{1} << 40));
  spec.archive.cache_bytes = static_cast<uint64_t>(megabytes) << 20;
  return absl::OkStatus();
}

}  // namespace fleetprof
