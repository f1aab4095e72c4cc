#include "parse/retention/janitor.h"

#include <condition_variable>
#include <mutex>

#include "parse/retention/deletion_feed.h"

namespace fleetprof {
namespace {

constexpr auto kTick = std::chrono::seconds(1);
constexpr int kTicksBetweenFollows = 10;
constexpr int kTicksBetweenAnnouncements = 2;
// Reclaiming rewrites files, so it waits for this share of the store to be garbage, or for this long.
constexpr uint64_t kGarbageShare = 20;
constexpr Nanos kLongestUnreclaimed = 60 * kMinute;
constexpr Nanos kPauseAfterFailedReclaim = 15 * kSecond;

}  // namespace

Janitor::Janitor(Log& log, EmbeddedLog* embedded, Store& store, DiskSpace disk, const RetentionOptions& options,
                 ClusterChores cluster)
    : log_(log),
      embedded_(embedded),
      store_(store),
      disk_(std::move(disk)),
      options_(options),
      cluster_(std::move(cluster)),
      expiry_(log, store, cluster_.history) {
  bool has_parts = false;
  store_.catalog().ForEachPart([&](const pb::CatalogEntry&) { return !(has_parts = true); }).IgnoreError();
  if (embedded_ == nullptr && has_parts) Report("following deletions", FollowDeletions(log_, store_));
  thread_ = std::jthread([this](const std::stop_token& stop) { Run(stop); });
}

void Janitor::Run(const std::stop_token& stop) {
  std::mutex mutex;
  std::condition_variable_any stopped;
  std::unique_lock lock(mutex);
  for (uint64_t tick = 1; !stopped.wait_for(lock, stop, kTick, [&] { return stop.stop_requested(); }); ++tick) {
    const absl::Status room = disk_.CheckRoom();
    Report("ingest", room);
    // What frees space without the log's help comes first.
    if (embedded_ != nullptr) Report("trimming the log", embedded_->Trim(options_.embedded_log));
    Report("freeing space", ReclaimIfWorthIt(!room.ok()));
    Report("retention", Expire(/*is_disk_full=*/!room.ok() && embedded_ == nullptr));
    if (tick % kTicksBetweenAnnouncements == 0) Report("announcing the worker", cluster_.stay_announced());
    if (tick % kTicksBetweenFollows != 0) continue;
    if (embedded_ != nullptr) Report("erasing deleted sessions", embedded_->EraseDeleted());
    // The embedded log has no other reader.
    if (embedded_ == nullptr) Report("following deletions", FollowDeletions(log_, store_));
    Report("forgetting deletions", ForgetOldExpiries(log_, store_, embedded_ == nullptr ? options_.longest_outage : 0));
  }
}

absl::Status Janitor::Expire(bool is_disk_full) {
  if (options_.sessions == RetentionLimits()) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const RetentionLimits limits, cluster_.agree_on_limits(options_.sessions));
  FP_RETURN_IF_ERROR(expiry_.Run(limits, is_disk_full));
  if (limits == options_.sessions) return absl::OkStatus();
  return absl::FailedPreconditionError("another worker has a looser --retain or --retain-mb, which holds for all");
}

absl::Status Janitor::ReclaimIfWorthIt(bool is_disk_full) {
  if (SteadyNow() < reclaim_not_before_) return outcomes_["freeing space"];
  FP_ASSIGN_OR_RETURN(const Store::Space space, store_.MeasureSpace());
  const bool is_pressed = is_disk_full || (options_.sessions.bytes != 0 && space.bytes > options_.sessions.bytes);
  const bool is_due =
      space.garbage_bytes >= space.bytes / kGarbageShare || SteadyNow() - last_reclaim_ > kLongestUnreclaimed;
  if (!space.is_reclaimable) return absl::OkStatus();
  if (!is_pressed && !is_due) return outcomes_["freeing space"];
  absl::Status reclaimed = store_.ReclaimSpace();
  last_reclaim_ = SteadyNow();
  if (!reclaimed.ok()) reclaim_not_before_ = SteadyNow() + kPauseAfterFailedReclaim;
  return reclaimed;
}

void Janitor::Report(std::string_view chore, const absl::Status& outcome) {
  if (std::exchange(outcomes_[chore], outcome).code() == outcome.code()) return;
  outcome.ok() ? LogInfo(fmt::format("{} goes on", chore))
               : LogWarning(fmt::format("{} is held up: {}", chore, MessageOf(outcome)));
}

}  // namespace fleetprof
