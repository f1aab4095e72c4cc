#pragma once

#include <future>
#include <memory>
#include <optional>
#include <string>

#include "app/server/transport/channel.h"
#include "app/server/transport/connections.h"
#include "app/server/transport/request_parser.h"
#include "base/temporary_file.h"

namespace fleetprof {

// Takes one client's requests, one at a time: admits the head, reads the body, has the route run, and sends the reply.
// All runs on the I/O thread, but for Run and the route's calls of the ReplyStream. Whoever calls it holds a reference,
// since closing drops that of Connections.
class Connection final : public std::enable_shared_from_this<Connection>, private ReplyStream {
 public:
  Connection(uint64_t id, Socket socket, Connections& shared);

  void Start() { Enter(Phase::kHead, &Connection::Receive); }
  // At once, and cancels its route.
  void Close();
  void CheckTime(Nanos now);

  // The bytes that it holds in the pool, by how long it has; 0 unless its client is slow to move them.
  double CostOfSlowness(Connections::Pool pool, Nanos now) const;
  void GiveUpMemory();
  bool StallsThread(Lane lane, Nanos now) const;

 private:
  enum class Phase : uint8_t { kIdle, kHead, kBody, kRunning, kReplying, kLingering, kClosed };
  using Step = void (Connection::*)();

  // From a request's first byte until its route has finished.
  struct Exchange {
    RequestParser parser;
    HttpRequest request;
    Lane lane = Lane::kQuick;
    bool is_open_to_all = false;
    std::unique_ptr<TemporaryFile> upload;
    uint64_t body_size = 0;
    // Of Pool::kBodies.
    uint64_t charged = 0;
    std::stop_source cancel;
    // Set by the route's thread.
    bool is_streaming = false;
    std::optional<Nanos> stream_deadline;
  };

  // Starts the phase's clock, and then the step, if there is one.
  void Enter(Phase phase, Step step);
  // Each supersedes whatever step was waiting.
  void Continue(Step step);
  void Await(Channel::State state, Step step);
  void NoteProgress(size_t bytes);
  Nanos Deadline() const;

  void Receive();
  // Starts with what was received before.
  void Resume();
  void Parse(std::string_view bytes);
  // These return whether reading goes on. If not, they have arranged what follows.
  bool Consume(std::string_view& bytes);
  bool OnHead();
  bool OnBody(std::string_view piece);
  bool Refuse(const Refusal& refusal);
  std::optional<Refusal> Admit(const RequestHead& head);
  std::optional<Refusal> PrepareUpload();
  void EndExchange();

  void Dispatch();
  HttpReply Run(Nanos queued);
  void Conclude(HttpReply reply);
  absl::Status Begin(const HttpReply& head, std::optional<Nanos> deadline) override;
  absl::Status Write(std::string_view bytes) override;
  absl::Status WriteAndWait(std::string bytes);
  void OnPieceSent();

  void Reply(HttpReply reply);
  void Send(std::string first, std::string second, Step then);
  void Transmit();
  void DropOutput();
  void OnReplied();

  const uint64_t id_;
  Socket socket_;
  // The socket's, for the route's thread.
  const Socket::executor_type executor_;
  Connections& shared_;
  Channel channel_;
  Gate::Peer peer_{socket_.native_handle()};

  Phase phase_ = Phase::kHead;
  // Tells the step that is waiting from those that it has superseded.
  uint64_t turn_ = 0;
  Nanos phase_start_ = 0;
  Nanos last_progress_ = 0;
  uint64_t phase_bytes_ = 0;

  // Received, and not yet taken by a parser.
  std::string input_;
  std::unique_ptr<Exchange> exchange_;
  bool keep_alive_ = false;

  // Two, so that a large body need not be copied behind its head.
  std::array<std::string, 2> output_;
  size_t sent_ = 0;
  Step after_output_ = nullptr;
  // Of Pool::kReplies.
  uint64_t reply_charged_ = 0;
  // Set while the route's thread waits for a piece to be sent.
  std::shared_ptr<std::promise<bool>> piece_sent_;
};

}  // namespace fleetprof
