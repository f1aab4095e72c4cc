#include "ingest/delivery/sender.h"

#include <condition_variable>

#include "base/http/http_client.h"
#include "ingest/delivery/backoff.h"

namespace fleetprof {
namespace {

// Current data waits for at most one batch of backlog.
constexpr size_t kBatchBytes = size_t{512} << 10;

}  // namespace

struct Sender::State {
  struct Flow {
    Spool::Flow which;
    Backoff backoff{500 * kMillisecond, 20 * kSecond};
    Nanos not_before = 0;
    absl::Status failure;
  };

  std::shared_ptr<Spool> spool;
  std::shared_ptr<LogWriter> log;

  std::mutex mutex;
  std::condition_variable changed;
  // Each has its own pauses, so that a backlog that the log refuses does not hold up current data.
  Flow current{Spool::Flow::kCurrent};
  Flow backlog{Spool::Flow::kBacklog};
  bool woken = false;
  bool stopping = false;
  bool ended = false;
  bool connected = false;
  bool fell_behind = false;
  uint64_t failures = 0;

  // Returns whether a batch was sent.
  bool Serve(Flow& flow, std::unique_lock<std::mutex>& lock) {
    if (stopping || SteadyNow() < flow.not_before) return false;
    const bool is_retry = !flow.failure.ok();
    lock.unlock();
    // After a failure, one record is enough to find out.
    const std::optional<Spool::Batch> batch = spool->Peek(flow.which, is_retry ? 1 : kBatchBytes);
    const bool attempted = batch && !batch->records.empty();
    const absl::Status sent = attempted ? log->Append(batch->records) : absl::OkStatus();
    if (batch) sent.ok() ? spool->Acknowledge(*batch) : spool->KeepSynced();
    // Such as a session from before the device was renamed, which its token does not cover.
    if (absl::IsPermissionDenied(sent) && &flow == &backlog) spool->Postpone(*batch);
    lock.lock();
    if (attempted) Note(flow, sent);
    if (!batch) flow.failure = absl::OkStatus();
    changed.notify_all();
    return batch && sent.ok();
  }

  void Note(Flow& flow, const absl::Status& sent) {
    const bool recovered = sent.ok() && !flow.failure.ok();
    // An outage that turns into a refusal needs someone's attention anew.
    const bool is_news = flow.failure.ok() ? current.failure.ok() : flow.failure.code() != sent.code();
    if (!sent.ok() && is_news) LogWarning(MessageOf(sent) + "; records are spooled");
    flow.failure = sent;
    if (sent.ok() || &flow == &current) connected = sent.ok();
    if (sent.ok()) {
      flow.backoff.Reset();
    } else {
      flow.not_before = SteadyNow() + RetryAfterOf(sent) + flow.backoff.Next();
      ++failures;
    }
    if (!recovered || &flow != &current) return;
    LogInfo("records are being delivered again");
    fell_behind = spool->waiting_bytes(Spool::Flow::kCurrent) != 0;
    backlog.not_before = 0;
  }

  void Run() {
    std::unique_lock lock(mutex);
    while (!stopping) {
      woken = false;
      bool sent = Serve(current, lock);
      if (current.failure.ok()) sent |= Serve(backlog, lock);
      if (sent) continue;
      const Flow& failing = current.failure.ok() ? backlog : current;
      const Nanos pause = failing.failure.ok() ? kMinute : failing.not_before - SteadyNow();
      changed.wait_for(lock, std::chrono::nanoseconds(pause), [&] { return woken || stopping; });
    }
    ended = true;
    changed.notify_all();
  }
};

Sender::Sender(std::shared_ptr<Spool> spool, std::shared_ptr<LogWriter> log)
    : state_(new State{std::move(spool), std::move(log)}), thread_([state = state_] { state->Run(); }) {}

Sender::~Sender() {
  std::unique_lock lock(state_->mutex);
  state_->stopping = true;
  state_->changed.notify_all();
  const bool ended = state_->changed.wait_for(lock, std::chrono::milliseconds(500), [&] { return state_->ended; });
  lock.unlock();
  ended ? thread_.join() : thread_.detach();
}

void Sender::Wake() {
  const std::lock_guard lock(state_->mutex);
  state_->woken = true;
  state_->changed.notify_all();
}

bool Sender::is_connected() const {
  const std::lock_guard lock(state_->mutex);
  return state_->connected;
}

bool Sender::TakeFellBehind() {
  const std::lock_guard lock(state_->mutex);
  return std::exchange(state_->fell_behind, false);
}

absl::Status Sender::Drain(Nanos timeout, bool is_patient) {
  State& state = *state_;
  std::unique_lock lock(state.mutex);
  const Spool::Position end = state.spool->end();
  for (State::Flow* flow : {&state.current, &state.backlog}) {
    flow->not_before = 0;
    flow->backoff.Reset();
  }
  state.woken = true;
  state.changed.notify_all();
  const uint64_t failures = state.failures;
  state.changed.wait_for(lock, std::chrono::nanoseconds(timeout), [&] {
    return state.spool->IsEmptyBefore(end) || (!is_patient && state.failures != failures);
  });
  if (state.spool->IsEmptyBefore(end)) return absl::OkStatus();
  state.spool->KeepSynced();
  FP_RETURN_IF_ERROR(state.current.failure);
  FP_RETURN_IF_ERROR(state.backlog.failure);
  return absl::DeadlineExceededError("there was not time to send them all");
}

}  // namespace fleetprof
