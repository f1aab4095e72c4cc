#include "parse/worker/worker.h"

#include "parse/worker/rebuilder.h"

namespace fleetprof {
namespace {

constexpr Nanos kProbation = 3 * kSecond;
constexpr auto kPauseAfterFailure = std::chrono::seconds(2);

}  // namespace

Worker::Worker(Log& log, Store& store, WorkerOptions options)
    : log_(log),
      store_(store),
      options_(std::move(options)),
      pipeline_(options_.threads),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Worker::Run(const std::stop_token& stop) {
  while (!stop.stop_requested() && !leaving_) {
    const absl::Status failure = Stay(stop);
    if (failure.ok()) continue;
    LogWarning(fmt::format("the worker starts over: {}", MessageOf(failure)));
    std::unique_lock lock(mutex_);
    last_failure_ = failure;
    changed_.wait_for(lock, stop, kPauseAfterFailure, [] { return false; });
  }
  const std::lock_guard lock(mutex_);
  has_left_ = true;
  changed_.notify_all();
}

absl::Status Worker::Stay(const std::stop_token& stop) {
  Membership membership({log_, store_, pipeline_, options_.seals, std::bind_front(&Worker::AddCounters, this),
                         options_.on_assigned, options_.check_room, leaving_, options_.fatal_records});
  const auto show = [&](Membership* shown) {
    const std::lock_guard lock(membership_mutex_);
    membership_ = shown;
  };
  show(&membership);
  absl::Status ended = membership.Consume(stop);
  show(nullptr);
  return ended;
}

void Worker::AddCounters(const pb::WorkerCounters& added) {
  const std::lock_guard lock(mutex_);
  counters_.set_records(counters_.records() + added.records());
  counters_.set_record_bytes(counters_.record_bytes() + added.record_bytes());
  counters_.set_duplicate_records(counters_.duplicate_records() + added.duplicate_records());
  counters_.set_deleted_records(counters_.deleted_records() + added.deleted_records());
  counters_.set_deleted_sessions(counters_.deleted_sessions() + added.deleted_sessions());
  counters_.set_expired_sessions(counters_.expired_sessions() + added.expired_sessions());
  for (const auto& [plugin, count] : added.segments_by_plugin())
    (*counters_.mutable_segments_by_plugin())[plugin] += count;
  for (const auto& [reason, count] : added.errors_by_reason()) (*counters_.mutable_errors_by_reason())[reason] += count;
}

pb::Progress Worker::progress() const {
  const std::shared_lock lock(membership_mutex_);
  return membership_ == nullptr ? pb::Progress() : membership_->progress();
}

pb::WorkerCounters Worker::counters() const {
  const std::lock_guard lock(mutex_);
  pb::WorkerCounters counters = counters_;
  // Present from the start, so that Prometheus sees the first increase.
  for (const Loss* loss : losses::kAll) (*counters.mutable_errors_by_reason())[std::string(loss->name)] += 0;
  return counters;
}

absl::Status Worker::health() const {
  const std::shared_lock membership_lock(membership_mutex_);
  const std::optional<Nanos> joined = membership_ == nullptr ? std::nullopt : membership_->joined_at();
  const std::lock_guard lock(mutex_);
  return joined && SteadyNow() - *joined > kProbation ? absl::OkStatus() : last_failure_;
}

absl::Status Worker::readiness() const {
  if (leaving_) return absl::UnavailableError("it was told to drain, and reads no more until it is restarted");
  FP_RETURN_IF_ERROR(store_.CheckWritable());
  FP_RETURN_IF_ERROR(health());
  const std::shared_lock lock(membership_mutex_);
  if (membership_ != nullptr && membership_->joined_at()) return absl::OkStatus();
  return absl::UnavailableError("it has not joined its group yet");
}

absl::Status Worker::AcknowledgeLosses() {
  const std::shared_lock lock(membership_mutex_);
  return membership_ == nullptr ? absl::OkStatus() : membership_->AcknowledgeLosses();
}

absl::StatusOr<pb::RebuildReply> Worker::Rebuild(const pb::RebuildRequest& request) {
  const std::lock_guard lock(rebuild_mutex_);
  if (leaving_) return absl::UnavailableError("it is draining");
  return RebuildListedParts(log_, request, store_, options_.threads);
}

absl::Status Worker::Leave(Nanos timeout) {
  leaving_ = true;
  const std::lock_guard no_rebuild(rebuild_mutex_);
  std::unique_lock lock(mutex_);
  if (changed_.wait_for(lock, std::chrono::nanoseconds(timeout), [&] { return has_left_; })) return absl::OkStatus();
  return absl::UnavailableError("it has not left its group yet; is Kafka reachable?");
}

}  // namespace fleetprof
