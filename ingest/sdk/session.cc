#include <absl/cleanup/cleanup.h>
#include <pthread.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <thread>

#include "ingest/machine/process_identity.h"
#include "ingest/profile/profile_encoder.h"
#include "ingest/sdk/descriptor_lines.h"
#include "ingest/sdk/descriptor_streams.h"
#include "ingest/sdk/event_encoder.h"
#include "ingest/sdk/open_sink.h"
#include "proto/agent_names.h"
#include "proto/app_names.h"
#include "proto/profile_names.h"

namespace fleetprof::sdk {
namespace {

constexpr Nanos kLongestPause = 20 * kMillisecond;
constexpr Nanos kShortestPause = kMillisecond;
constexpr Nanos kFlushInterval = kSecond;

Status Failure(Status::Code code, const absl::Status& cause) {
  if (cause.ok()) return {};
  return {absl::IsInvalidArgument(cause) ? Status::Code::kInvalid : code, MessageOf(cause)};
}

Status NotRunning() { return {Status::Code::kInvalid, "the session is not running in this process"}; }

absl::Status CheckLimits(const Options& options) {
  constexpr int64_t kDayMs = int64_t{24} * 3600 * 1000;
  if (options.buffer_events < 1 || options.buffer_events > size_t{1} << 22)
    return absl::InvalidArgumentError("buffer_events is from 1 to 4,194,304");
  if (options.spool_bytes < size_t{1} << 20) return absl::InvalidArgumentError("spool_bytes is at least 1 MiB");
  if (options.timeout_ms < 0 || options.timeout_ms > kDayMs || options.session_length_ms < 1 ||
      options.session_length_ms > kDayMs)
    return absl::InvalidArgumentError("timeout_ms is from 0, and session_length_ms from 1, to a day");
  return absl::OkStatus();
}

// Ties the counters to the same process as the agent's series.
std::string DescribeOwnProcess() {
  FileReader reader;
  pb::ProcessList list;
  if (const auto stat = ProcessStat::Parse(reader.ReadPiece("/proc/self/stat").value_or("")))
    ProcessIdentifier("").Update(getpid(), *stat, /*is_thorough=*/true, *list.add_processes());
  return list.SerializeAsString();
}

std::vector<std::string> EncodeStacks(std::string_view type, std::string_view unit,
                                      const std::vector<StackAmount>& stacks) {
  ProfileEncoder encoder(pb::ProfileData::BOOT);
  encoder.StandAlone();
  encoder.AddValueType(type, unit, "");
  const std::string process = ReadText("/proc/self/comm").value_or("");
  const Nanos now = BootNow();
  std::vector<std::string> messages;
  for (const StackAmount& stack : stacks) {
    std::vector<uint32_t> frames;
    frames.reserve(stack.frames.size());
    for (const auto& [function, file, line] : stack.frames) {
      frames.push_back(encoder.Frame(
          {.function = PythonFrameName(function, file, line), .file = file, .source_file = file, .line = line}));
    }
    encoder.Add({.frames = frames,
                 .values = {&stack.value, 1},
                 .time = now,
                 .thread = encoder.Thread(getpid(), getpid(), process, process)});
    if (encoder.is_large() || &stack == &stacks.back()) messages.push_back(encoder.TakeMessage());
  }
  return messages;
}

}  // namespace

class Session::Running {
 public:
  Running(const Options& options, std::unique_ptr<SegmentSink> sink)
      : timeout_(options.timeout_ms * kMillisecond),
        keeps_undelivered_(!options.spool.empty()),
        sink_(std::move(sink)),
        descriptors_(options.ascend_type_base, [this](std::string payload) { Add(kAscendPlugin, std::move(payload)); }),
        thread_(&Running::Run, this) {}

  // Stops the session that was started last, if it is still running.
  static void StopAtExit(const std::shared_ptr<Running>& running) {
    static auto* const latest = new std::weak_ptr<Running>();
    [[maybe_unused]] static const int registered = std::atexit([] {
      if (const auto alive = latest->lock(); alive && alive->is_in_this_process()) static_cast<void>(alive->Stop());
    });
    *latest = running;
  }

  bool is_in_this_process() const { return pid_ == getpid(); }

  // With descriptors, it adds those first.
  Status Flush(const pb::AscendData& descriptors = {}) {
    std::unique_lock lock(mutex_);
    if (stopping_) return NotRunning();
    if (!descriptors.chunks().empty()) descriptors_.Add(descriptors);
    Collect();
    failure_.Update(sink_->Flush());
    if (!failure_.ok()) return Failure(Status::Code::kFailed, failure_);
    lock.unlock();
    return AwaitLog();
  }

  Status AddProfile(std::vector<std::string> messages) {
    const std::lock_guard lock(mutex_);
    if (stopping_) return NotRunning();
    for (std::string& message : messages) Add(kProfilePlugin, std::move(message));
    return Failure(Status::Code::kFailed, failure_);
  }

  Status Stop() {
    std::unique_lock lock(mutex_);
    if (std::exchange(stopping_, true)) return {};
    stop_requested_.notify_all();
    lock.unlock();
    thread_.join();
    Collect();
    StopRecording();
    failure_.Update(sink_->Close());
    if (!failure_.ok()) return Failure(Status::Code::kFailed, failure_);
    Status status = AwaitLog();
    if (status.code == Status::Code::kDelayed && !keeps_undelivered_) status.code = Status::Code::kFailed;
    return status;
  }

 private:
  void Run() {
    pthread_setname_np(pthread_self(), "fleetprof-sdk");
    std::unique_lock lock(mutex_);
    Nanos pause = kShortestPause;
    Nanos flushed = SteadyNow();
    while (!stop_requested_.wait_for(lock, std::chrono::nanoseconds(pause), [&] { return stopping_; })) {
      pause = Collect() > 0.125 ? kShortestPause : std::min(2 * pause, kLongestPause);
      if (SteadyNow() - flushed < kFlushInterval) continue;
      flushed = SteadyNow();
      const bool rolls = sink_->WantsRoll();
      failure_.Update(rolls ? sink_->Roll() : sink_->Flush());
      if (rolls) descriptors_.NoteNewSession();
      // Also now and then, for the part of a session that follows a seal or a gap.
      if (rolls || flushed - described_at_ > kMinute) described_at_ = 0;
    }
  }

  // These two need mutex_. Returns how full the fullest buffer was.
  double Collect() {
    EventEncoder::Batch batch = encoder_.Take();
    if (batch.payload.empty()) return 0;
    descriptors_.RepeatIfDue();
    if (described_at_ == 0) {
      Add(kProcessListPlugin, DescribeOwnProcess());
      described_at_ = SteadyNow();
    }
    Add(kAppPlugin, std::move(batch.payload));
    return batch.fullness;
  }
  void Add(std::string_view plugin, std::string payload) {
    // A file that has failed would only gather what it cannot write.
    if (failure_.ok()) failure_ = sink_->Add({std::string(plugin), std::move(payload), BootNow()});
  }

  Status AwaitLog() {
    const absl::Status drained = sink_->Drain(timeout_, /*is_patient=*/true);
    if (drained.ok()) return {};
    return {absl::IsDataLoss(drained) ? Status::Code::kFailed : Status::Code::kDelayed, MessageOf(drained)};
  }

  const pid_t pid_ = getpid();
  const Nanos timeout_;
  const bool keeps_undelivered_;

  std::mutex mutex_;
  std::condition_variable stop_requested_;
  bool stopping_ = false;
  const std::unique_ptr<SegmentSink> sink_;
  absl::Status failure_;
  EventEncoder encoder_;
  Nanos described_at_ = 0;
  DescriptorStreams descriptors_;
  std::thread thread_;
};

Session::Session() = default;
Session::~Session() { static_cast<void>(Stop()); }

Status Session::Start(const Options& options) {
  if (const absl::Status checked = CheckLimits(options); !checked.ok()) return Failure(Status::Code::kInvalid, checked);
  if (running_ && !running_->is_in_this_process()) static_cast<void>(Stop());
  if (running_ || !StartRecording(options.buffer_events))
    return {Status::Code::kInvalid, "a session is already running"};
  // Threads inherit the mask, and signals are the application's business.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const absl::Cleanup restore = [&] {
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (!running_) StopRecording();
  };
  try {
    absl::StatusOr<std::unique_ptr<SegmentSink>> sink = OpenSink(options);
    if (!sink.ok()) return Failure(Status::Code::kFailed, sink.status());
    std::atomic_store(&running_, std::make_shared<Running>(options, *std::move(sink)));
    Running::StopAtExit(running_);
    return {};
  } catch (const std::system_error& error) {
    return {Status::Code::kFailed, fmt::format("cannot start a thread: {}", error.what())};
  }
}

Status Session::Flush() {
  const std::shared_ptr<Running> running = std::atomic_load(&running_);
  return running && running->is_in_this_process() ? running->Flush() : NotRunning();
}

Status Session::Report(uint32_t device_id, std::string_view tag, const std::vector<Descriptor>& descriptors) {
  const absl::StatusOr<pb::AscendData> chunks = MakeChunks(device_id, tag, descriptors);
  if (!chunks.ok()) return Failure(Status::Code::kInvalid, chunks.status());
  const std::shared_ptr<Running> running = std::atomic_load(&running_);
  return running && running->is_in_this_process() ? running->Flush(*chunks) : NotRunning();
}

Status Session::ReportStacks(std::string_view type, std::string_view unit, const std::vector<StackAmount>& stacks) {
  if (type.empty()) return {Status::Code::kInvalid, "the stacks' type has no name"};
  const std::shared_ptr<Running> running = std::atomic_load(&running_);
  return running && running->is_in_this_process() ? running->AddProfile(EncodeStacks(type, unit, stacks))
                                                  : NotRunning();
}

Status Session::Stop() {
  const std::shared_ptr<Running> running = std::atomic_exchange(&running_, {});
  if (!running) return {};
  if (running->is_in_this_process()) return running->Stop();
  // After fork() its threads are gone, and its locks in any state, so it must never be destroyed.
  static auto* const inherited = new std::vector<std::shared_ptr<Running>>();
  inherited->push_back(running);
  return {};
}

}  // namespace fleetprof::sdk
