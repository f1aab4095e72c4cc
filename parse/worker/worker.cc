#include "parse/worker/worker.h"

#include "parse/worker/record_job.h"

namespace fleetprof {
namespace {

constexpr Nanos kPollTimeout = 50 * kMillisecond;
constexpr Nanos kUpkeepInterval = 500 * kMillisecond;
constexpr Nanos kProbation = 3 * kSecond;
constexpr auto kPauseAfterFailure = std::chrono::seconds(2);

}  // namespace

// One stay in the group, from joining to the first failure.
class Worker::Membership final : public LogConsumer::Listener {
 public:
  explicit Membership(Worker& worker) : worker_(worker) {}
  ~Membership() override { Membership::OnRevoked(); }

  absl::Status Consume(const std::stop_token& stop) {
    FP_ASSIGN_OR_RETURN(const std::unique_ptr<LogConsumer> consumer, worker_.log_.Join(*this));
    const Nanos joined = SteadyNow();
    for (Nanos next_upkeep = 0; !stop.stop_requested();) {
      FP_RETURN_IF_ERROR(consumer->Poll(kPollTimeout));
      FP_RETURN_IF_ERROR(failure_.status());
      if (SteadyNow() < next_upkeep) continue;
      next_upkeep = SteadyNow() + kUpkeepInterval;
      FP_RETURN_IF_ERROR(Commit(*consumer));
      for (const auto& [partition, reader] : worker_.readers_) {
        const auto seal = [this, &owned = *reader] { return owned.SealStaleParts(worker_.options_.seals); };
        worker_.pipeline_.Submit(partition, {.apply = [this, seal] { failure_.Attempt(seal); }});
      }
      if (SteadyNow() - joined > kProbation) worker_.SetHealth(absl::OkStatus());
    }
    worker_.pipeline_.Drain();
    return Commit(*consumer);
  }

 private:
  absl::Status OnAssigned(Partition partition, std::optional<Offset> committed, Offset oldest) override {
    auto reader = std::make_unique<PartitionReader>(partition, worker_.log_, worker_.store_);
    FP_RETURN_IF_ERROR(reader->Start(committed, oldest));
    const std::lock_guard lock(worker_.mutex_);
    FP_CHECK(worker_.readers_.emplace(partition, std::move(reader)).second);
    return absl::OkStatus();
  }

  void OnRevoked() override {
    worker_.pipeline_.Drain();
    committed_.clear();
    // Progress goes before the open parts do, so that no query takes a listing without them for complete.
    decltype(worker_.readers_) dropped;
    const std::lock_guard lock(worker_.mutex_);
    dropped.swap(worker_.readers_);
  }

  absl::Status OnMessage(LogMessage message) override {
    const auto owned = worker_.readers_.find(message.partition);
    if (owned == worker_.readers_.end()) return absl::OkStatus();
    const RecordPlace place{message.partition, message.offset, message.receipt_ns};
    const auto apply = [this, place, &reader = *owned->second](absl::StatusOr<DecodedRecord>& record,
                                                               const SharedBytes& bytes) {
      pb::WorkerCounters added;
      absl::Status applied = reader.Apply(place, record, *bytes, added);
      worker_.AddCounters(added);
      return applied;
    };
    worker_.pipeline_.Submit(message.partition, MakeRecordJob(std::move(message.bytes), failure_, apply));
    return absl::OkStatus();
  }

  absl::Status Commit(LogConsumer& consumer) {
    for (const auto& [partition, reader] : worker_.readers_) {
      const Offset offset = reader->committable();
      const auto [last, is_first] = committed_.try_emplace(partition, offset);
      if (std::exchange(last->second, offset) != offset || is_first)
        FP_RETURN_IF_ERROR(consumer.Commit(partition, offset));
    }
    return absl::OkStatus();
  }

  Worker& worker_;
  FirstFailure failure_;
  std::map<Partition, Offset> committed_;
};

Worker::Worker(Log& log, Store& store, const WorkerOptions& options)
    : log_(log),
      store_(store),
      options_(options),
      pipeline_(options.threads),
      thread_([this](const std::stop_token& stop) { Run(stop); }) {}

void Worker::Run(const std::stop_token& stop) {
  while (true) {
    const absl::Status failure = Membership(*this).Consume(stop);
    if (stop.stop_requested()) return;
    LogWarning(fmt::format("the worker starts over: {}", MessageOf(failure)));
    SetHealth(failure);
    std::mutex unshared;
    std::unique_lock lock(unshared);
    std::condition_variable_any().wait_for(lock, stop, kPauseAfterFailure, [] { return false; });
  }
}

void Worker::SetHealth(absl::Status health) {
  const std::lock_guard lock(mutex_);
  health_ = std::move(health);
}

void Worker::AddCounters(const pb::WorkerCounters& added) {
  const std::lock_guard lock(mutex_);
  counters_.set_records(counters_.records() + added.records());
  counters_.set_record_bytes(counters_.record_bytes() + added.record_bytes());
  counters_.set_duplicate_records(counters_.duplicate_records() + added.duplicate_records());
  for (const auto& [plugin, count] : added.segments_by_plugin())
    (*counters_.mutable_segments_by_plugin())[plugin] += count;
  for (const auto& [reason, count] : added.errors_by_reason()) (*counters_.mutable_errors_by_reason())[reason] += count;
}

pb::Progress Worker::progress() const {
  const std::lock_guard lock(mutex_);
  pb::Progress progress;
  for (const auto& [partition, reader] : readers_) *progress.add_partitions() = reader->progress();
  return progress;
}

pb::WorkerCounters Worker::counters() const {
  const std::lock_guard lock(mutex_);
  pb::WorkerCounters counters = counters_;
  // Present from the start, so that Prometheus sees the first increase.
  for (const Loss* loss : losses::kAll) (*counters.mutable_errors_by_reason())[std::string(loss->name)] += 0;
  return counters;
}

absl::Status Worker::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

}  // namespace fleetprof
