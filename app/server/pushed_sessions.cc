#include "app/server/pushed_sessions.h"

#include "base/text.h"
#include "proto/envelope.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

constexpr Nanos kPushedSessionLength = 15 * kMinute;
constexpr Nanos kLongestPushPause = 2 * kMinute;
constexpr size_t kMaxPushingClients = 10'000;

}  // namespace

PushedSessions::PushedSessions(LogWriter& log) : log_(log) {
  closer_ = std::jthread([this](const std::stop_token& stop) {
    std::mutex sleeping;
    std::unique_lock lock(sleeping);
    while (!std::condition_variable_any().wait_for(lock, stop, std::chrono::seconds(10),
                                                   [&] { return stop.stop_requested(); }))
      CloseIdle(SteadyNow() - kLongestPushPause);
  });
}

PushedSessions::~PushedSessions() {
  closer_ = {};
  CloseIdle(TimeRange().to);
}

absl::Status PushedSessions::Add(const pb::SessionHeader& client, const std::vector<std::string>& messages) {
  if (messages.empty()) return absl::OkStatus();
  std::unique_lock all(mutex_);
  const std::string key = client.SerializeAsString();
  if (streams_.size() == kMaxPushingClients && !streams_.contains(key))
    return Error(Code::kUnavailable, "profiles with {} sets of labels are being pushed already", kMaxPushingClients);
  const std::shared_ptr<Stream> stream = streams_.try_emplace(key, std::make_shared<Stream>()).first->second;
  stream->last_push = SteadyNow();
  all.unlock();

  const std::lock_guard lock(stream->mutex);
  if (SteadyNow() - stream->began >= kPushedSessionLength) Close(*stream);
  if (!stream->packer) FP_RETURN_IF_ERROR(Begin(client, *stream));
  absl::Status sent;
  std::string segment;
  for (size_t i = 0; sent.ok() && i < messages.size(); ++i) {
    WrapPayload(kProfilePlugin, messages[i], segment);
    sent = stream->packer->Add({.data = segment});
  }
  if (sent.ok()) sent = stream->packer->Flush();
  // The log may or may not have that record, so no other can follow it. A seal ends the session.
  if (!sent.ok()) stream->packer.reset();
  return sent;
}

absl::Status PushedSessions::Begin(pb::SessionHeader header, Stream& stream) {
  header.set_id(fmt::format("{}-{}-{}", header.id(), UnixNow() / kSecond, RandomHex(4)));
  header.set_instance(RandomHex(24));
  FP_RETURN_IF_ERROR(ValidateHeader(header));
  stream.packer.emplace(header, [this, key = PartitionKey(header)](std::string record) {
    return log_.Append({{{key, std::move(record)}}});
  });
  stream.began = SteadyNow();
  return absl::OkStatus();
}

void PushedSessions::Close(Stream& stream) {
  // Failing that, a seal ends it.
  if (stream.packer) stream.packer->Close(0).IgnoreError();
  stream.packer.reset();
}

void PushedSessions::CloseIdle(Nanos before) {
  std::vector<std::shared_ptr<Stream>> idle;
  std::unique_lock all(mutex_);
  std::erase_if(streams_,
                [&](const auto& entry) { return entry.second->last_push < before && idle.emplace_back(entry.second); });
  all.unlock();
  for (const std::shared_ptr<Stream>& stream : idle) {
    const std::lock_guard lock(stream->mutex);
    // A log that is down takes long to say so, and would hold up a stop for each client.
    if (stream->packer && !stream->packer->Close(0).ok()) return;
    stream->packer.reset();
  }
}

}  // namespace fleetprof
