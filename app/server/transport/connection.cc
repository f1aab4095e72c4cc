#include "app/server/transport/connection.h"

#include <boost/beast/http/status.hpp>

namespace fleetprof {
namespace {

// Closing with unread input resets the connection, and the client would never see why it was refused.
constexpr Nanos kLingerTime = 2 * kSecond;

// `framing` is the header that says where the body ends.
std::string HeadOf(const HttpReply& reply, std::string_view framing, bool keep_alive) {
  const std::string reason = obsolete_reason(static_cast<boost::beast::http::status>(reply.status));
  std::string text =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\n{}\r\n{}", reply.status,
                  reason, reply.content_type, framing, keep_alive ? "" : "Connection: close\r\n");
  for (const auto& [name, value] : reply.headers) text += fmt::format("{}: {}\r\n", name, value);
  return text + "\r\n";
}

Refusal BodyTooLarge() {
  return {refusals::kBodyTooLarge, fmt::format("a request may have {} MiB of body; an upload, {} GiB",
                                               kMaxBodyBytes >> 20, kMaxUploadBytes >> 30)};
}

Refusal OutOfMemory() {
  return {refusals::kMemory, "the server has no memory for more requests now (--max-in-flight-mb)"};
}
Refusal QueueTooLong() { return {refusals::kQueue, "the server has too many requests waiting"}; }

}  // namespace

Connection::Connection(uint64_t id, Socket socket, Connections& shared)
    : id_(id),
      socket_(std::move(socket)),
      executor_(socket_.get_executor()),
      shared_(shared),
      channel_(socket_.native_handle(), shared.tls) {}

void Connection::Enter(Phase phase, Step step) {
  phase_ = phase;
  phase_start_ = last_progress_ = SteadyNow();
  phase_bytes_ = 0;
  ++turn_;
  if (step != nullptr) Continue(step);
}

// Through the queue, so that no client keeps the thread.
void Connection::Continue(Step step) {
  boost::asio::post(executor_, [self = shared_from_this(), step, turn = ++turn_] {
    if (self->turn_ == turn) (self.get()->*step)();
  });
}

void Connection::Await(Channel::State state, Step step) {
  if (state == Channel::State::kTlsFailed) shared_.router.Count(refusals::kTls);
  if (state == Channel::State::kTlsFailed || state == Channel::State::kEnded) return Close();
  socket_.async_wait(state == Channel::State::kAwaitReadable ? Socket::wait_read : Socket::wait_write,
                     [self = shared_from_this(), step, turn = ++turn_](boost::system::error_code error) {
                       if (self->turn_ == turn) (self.get()->*(error ? &Connection::Close : step))();
                     });
}

void Connection::NoteProgress(size_t bytes) {
  last_progress_ = SteadyNow();
  phase_bytes_ += bytes;
}

void Connection::Close() {
  if (phase_ == Phase::kClosed) return;
  // A route that runs still uses the exchange, and Conclude ends it.
  phase_ == Phase::kRunning ? void(exchange_->cancel.request_stop()) : EndExchange();
  Enter(Phase::kClosed, nullptr);
  if (piece_sent_) std::exchange(piece_sent_, nullptr)->set_value(false);
  DropOutput();
  boost::system::error_code ignored;
  ignored = socket_.close(ignored);
  shared_.Remove(id_);
}

Nanos Connection::Deadline() const {
  const Nanos by_pace = phase_start_ + (static_cast<Nanos>(phase_bytes_ / kMinBytesPerSecond) * kSecond);
  switch (phase_) {
    case Phase::kIdle: return phase_start_ + kIdleTimeout;
    case Phase::kHead: return phase_start_ + shared_.limits.request_timeout;
    case Phase::kBody: return std::min(last_progress_, by_pace) + shared_.limits.request_timeout;
    case Phase::kRunning:
      return piece_sent_ ? exchange_->stream_deadline.value_or(phase_start_ + kIdleTimeout) : INT64_MAX;
    case Phase::kReplying: return std::min(last_progress_, by_pace) + kIdleTimeout;
    case Phase::kLingering: return phase_start_ + kLingerTime;
    case Phase::kClosed: break;
  }
  return INT64_MAX;
}

void Connection::CheckTime(Nanos now) {
  const bool can_be_cancelled =
      phase_ == Phase::kRunning && exchange_->lane != Lane::kQuick && exchange_->lane != Lane::kIngest;
  if (can_be_cancelled && channel_.is_abandoned()) exchange_->cancel.request_stop();
  if (now < Deadline()) return;
  const bool is_receiving = phase_ == Phase::kHead || phase_ == Phase::kBody;
  if (is_receiving && exchange_ && after_output_ == nullptr) {
    Refuse({refusals::kSlowRequest, "the request came too slowly (--request-timeout)"});
    return;
  }
  if (is_receiving) shared_.router.Count(refusals::kSlowRequest);
  if (phase_ == Phase::kRunning || phase_ == Phase::kReplying) shared_.router.Count(refusals::kSlowReader);
  Close();
}

double Connection::CostOfSlowness(Connections::Pool pool, Nanos now) const {
  const bool is_body = pool == Connections::Pool::kBodies;
  if (phase_ != (is_body ? Phase::kBody : Phase::kReplying) || now - phase_start_ < kSlowAfter) return 0;
  return static_cast<double>(is_body ? exchange_->charged : reply_charged_) * static_cast<double>(now - phase_start_);
}

void Connection::GiveUpMemory() {
  if (phase_ == Phase::kBody) return void(Refuse(OutOfMemory()));
  shared_.router.Count(refusals::kSlowReader);
  Close();
}

bool Connection::StallsThread(Lane lane, Nanos now) const {
  return piece_sent_ && exchange_->lane == lane && now - phase_start_ > kSlowAfter;
}

void Connection::Receive() {
  const Channel::Step read = channel_.Read(shared_.scratch);
  if (read.state != Channel::State::kMoved) return Await(read.state, &Connection::Receive);
  if (phase_ == Phase::kLingering) return Continue(&Connection::Receive);
  NoteProgress(read.bytes);
  const std::string_view fresh(shared_.scratch.data(), read.bytes);
  input_.empty() ? Parse(fresh) : Parse(input_.append(fresh));
}

void Connection::Resume() { input_.empty() ? Receive() : Parse(input_); }

void Connection::Parse(std::string_view bytes) {
  if (phase_ == Phase::kIdle) Enter(Phase::kHead, nullptr);
  if (!exchange_) exchange_ = std::make_unique<Exchange>();
  const bool goes_on = Consume(bytes);
  // Only a client that sends its next requests without waiting leaves much, and it can send them again.
  if (phase_ == Phase::kRunning && bytes.size() > kMaxHeadBytes) keep_alive_ = false;
  const bool is_needed = phase_ == Phase::kHead || phase_ == Phase::kBody || keep_alive_;
  std::string(is_needed ? bytes : "").swap(input_);
  if (goes_on) Continue(&Connection::Receive);
  if (phase_ == Phase::kRunning) Dispatch();
}

bool Connection::Consume(std::string_view& bytes) {
  if (channel_.lacks_tls())
    return Refuse({refusals::kTls, "this server speaks HTTPS, so its URL starts with https://"});
  RequestParser& parser = exchange_->parser;
  while (!parser.is_done()) {
    const size_t before = bytes.size();
    if (before == 0) return true;
    const absl::StatusOr<std::string_view> piece = parser.Take(bytes);
    if (!piece.ok()) {
      return Refuse({absl::IsResourceExhausted(piece.status()) ? refusals::kHeadersTooLarge : refusals::kMalformed,
                     MessageOf(piece.status())});
    }
    if (phase_ == Phase::kHead && parser.has_head() && !OnHead()) return false;
    if (!piece->empty() && !OnBody(*piece)) return false;
    if (bytes.size() == before && !parser.is_done()) return true;
  }
  Enter(Phase::kRunning, nullptr);
  return false;
}

bool Connection::OnHead() {
  const RequestHead& head = exchange_->parser.head();
  HttpRequest& request = exchange_->request = HttpRequest::Make(head.method, head.target, "");
  request.accepts_only_protobuf = head.accept == kProtobufType;
  request.content_encoding = head.content_encoding;
  // HTTP/1.0 has no chunks, and without them a reply that is cut off would pass for whole.
  if (head.is_http_11) request.stream = this;
  // A reply to HEAD must have no body, and ours do; closing keeps the client from misreading it.
  keep_alive_ = head.keep_alive && head.method != "HEAD";
  if (const std::optional<Refusal> refusal = Admit(head)) return Refuse(*refusal);
  Enter(Phase::kBody, nullptr);
  if (!head.expects_continue || !head.has_body) return true;
  Send("HTTP/1.1 100 Continue\r\n\r\n", "", &Connection::Resume);
  return false;
}

std::optional<Refusal> Connection::Admit(const RequestHead& head) {
  const Route* const route = shared_.router.Find(exchange_->request.path);
  Need need = route == nullptr ? Need::kAnyToken : NeedOf(route->method, route->path);
  // No stranger gets memory for a body.
  if (need == Need::kNothing && head.has_body) need = Need::kAnyToken;
  std::variant<Caller, Refusal> verdict = shared_.gate.Admit(head, need, peer_);
  if (const auto* refusal = std::get_if<Refusal>(&verdict)) return *refusal;
  exchange_->request.caller = std::get<Caller>(std::move(verdict));
  exchange_->is_open_to_all = need == Need::kNothing;
  if (need != Need::kNothing && !shared_.Enrol(id_))
    return Refusal{refusals::kConnections, "the server has too many connections (--max-connections)"};
  if (route != nullptr) exchange_->lane = route->lane;
  const bool takes_upload = route != nullptr && route->takes_upload;
  if (head.content_length > (takes_upload ? kMaxUploadBytes : kMaxBodyBytes)) return BodyTooLarge();
  if (shared_.lanes.IsFull(exchange_->lane)) return QueueTooLong();
  return takes_upload ? PrepareUpload() : std::nullopt;
}

std::optional<Refusal> Connection::PrepareUpload() {
  if (shared_.uploads >= kMaxUploads)
    return Refusal{refusals::kUploads, fmt::format("the server takes {} uploads at a time", kMaxUploads)};
  absl::StatusOr<std::unique_ptr<TemporaryFile>> file = TemporaryFile::Create(/*keeps_name=*/false);
  if (!file.ok()) return Refusal{refusals::kUploadSpace, MessageOf(file.status())};
  exchange_->upload = *std::move(file);
  exchange_->request.upload_path = exchange_->upload->path();
  ++shared_.uploads;
  return std::nullopt;
}

bool Connection::OnBody(std::string_view piece) {
  Exchange& exchange = *exchange_;
  exchange.body_size += piece.size();
  if (exchange.body_size > (exchange.upload ? kMaxUploadBytes : kMaxBodyBytes)) return Refuse(BodyTooLarge());
  if (exchange.upload) {
    const absl::Status kept = exchange.upload->Append(piece);
    return kept.ok() || Refuse({refusals::kUploadSpace, MessageOf(kept)});
  }
  std::string& body = exchange.request.body;
  // Memory follows what has come and not what was announced, so that stalling costs the client as much as us.
  if (exchange.body_size > body.capacity()) {
    const uint64_t announced = exchange.parser.head().content_length;
    const uint64_t capacity = std::min(2 * exchange.body_size, announced == 0 ? kMaxBodyBytes : announced);
    const uint64_t more = capacity > kSmallBodyBytes ? capacity - exchange.charged : 0;
    if (more != 0 && !shared_.MakeRoom(Connections::Pool::kBodies, more, *this)) return Refuse(OutOfMemory());
    shared_.held(Connections::Pool::kBodies) += more;
    exchange.charged += more;
    // A string that grows takes at least twice its size; a new one takes what it is asked to.
    std::string grown;
    grown.reserve(capacity);
    body.swap(grown.append(body));
  }
  body += piece;
  return true;
}

bool Connection::Refuse(const Refusal& refusal) {
  HttpReply reply = shared_.router.Refuse(refusal, exchange_->request.accepts_only_protobuf);
  EndExchange();
  keep_alive_ = false;
  Reply(std::move(reply));
  return false;
}

void Connection::EndExchange() {
  if (!exchange_) return;
  shared_.held(Connections::Pool::kBodies) -= exchange_->charged;
  if (exchange_->upload) --shared_.uploads;
  exchange_.reset();
}

void Connection::Dispatch() {
  // It may have filled while the body came.
  if (shared_.lanes.IsFull(exchange_->lane)) return void(Refuse(QueueTooLong()));
  shared_.lanes.Start(exchange_->lane, [self = shared_from_this(), queued = SteadyNow()]() mutable {
    HttpReply reply = self->Run(queued);
    const auto executor = self->executor_;
    boost::asio::post(
        executor, [self = std::move(self), reply = std::move(reply)]() mutable { self->Conclude(std::move(reply)); });
  });
}

HttpReply Connection::Run(Nanos queued) {
  HttpRequest request = std::move(exchange_->request);
  if (SteadyNow() - queued > shared_.limits.request_timeout)
    return shared_.router.Refuse(QueueTooLong(), request.accepts_only_protobuf);
  request.cancelled = exchange_->cancel.get_token();
  const std::stop_callback on_stop(shared_.stopping.get_token(), [this] { exchange_->cancel.request_stop(); });
  HttpReply reply = shared_.router.Handle(request);
  // The reason names brokers, paths and the like.
  if (reply.status >= 500 && !request.caller.Has(Role::kRead) && exchange_->is_open_to_all)
    return ErrorReply(absl::UnavailableError("not ready; a token with the role read is told why"));
  return reply;
}

void Connection::Conclude(HttpReply reply) {
  shared_.lanes.Finish(exchange_->lane);
  const bool was_streaming = exchange_->is_streaming;
  EndExchange();
  if (phase_ == Phase::kClosed) return;
  if (!was_streaming) return Reply(std::move(reply));
  Enter(Phase::kReplying, nullptr);
  // Without its last chunk, the client can tell that the reply was cut off.
  reply.status == 200 && !piece_sent_ ? Send("0\r\n\r\n", "", &Connection::OnReplied) : Close();
}

absl::Status Connection::Begin(const HttpReply& head, std::optional<Nanos> deadline) {
  exchange_->stream_deadline = deadline;
  exchange_->is_streaming = true;
  return WriteAndWait(HeadOf(head, "Transfer-Encoding: chunked", keep_alive_));
}

absl::Status Connection::Write(std::string_view bytes) {
  return bytes.empty() ? absl::OkStatus() : WriteAndWait(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
}

absl::Status Connection::WriteAndWait(std::string bytes) {
  const auto sent = std::make_shared<std::promise<bool>>();
  std::future<bool> outcome = sent->get_future();
  boost::asio::post(executor_, [self = shared_from_this(), sent, bytes = std::move(bytes)]() mutable {
    if (self->phase_ != Phase::kRunning) return sent->set_value(false);
    self->piece_sent_ = sent;
    self->Enter(Phase::kRunning, nullptr);
    self->Send(std::move(bytes), "", &Connection::OnPieceSent);
  });
  while (outcome.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) {
    if (shared_.stopping.stop_requested()) return absl::CancelledError("the server is stopping");
  }
  return outcome.get() ? absl::OkStatus() : absl::CancelledError("the client has gone, or has stopped reading");
}

void Connection::OnPieceSent() { std::exchange(piece_sent_, nullptr)->set_value(true); }

void Connection::Reply(HttpReply reply) {
  Enter(Phase::kReplying, nullptr);
  std::string head = HeadOf(reply, fmt::format("Content-Length: {}", reply.body.size()), keep_alive_);
  if (reply.body.size() <= kSmallBodyBytes) return Send(head + reply.body, "", &Connection::OnReplied);
  // The reply exists already, so it is sent even if no room can be made.
  shared_.MakeRoom(Connections::Pool::kReplies, reply.body.size(), *this);
  shared_.held(Connections::Pool::kReplies) += reply_charged_ = reply.body.size();
  Send(std::move(head), std::move(reply.body), &Connection::OnReplied);
}

void Connection::Send(std::string first, std::string second, Step then) {
  output_ = {std::move(first), std::move(second)};
  sent_ = 0;
  after_output_ = then;
  Continue(&Connection::Transmit);
}

void Connection::Transmit() {
  const Channel::Step written = channel_.Write(std::string_view(output_[0]).substr(sent_));
  if (written.state != Channel::State::kMoved) return Await(written.state, &Connection::Transmit);
  NoteProgress(written.bytes);
  sent_ += written.bytes;
  if (sent_ == output_[0].size()) {
    output_[0] = std::exchange(output_[1], {});
    sent_ = 0;
  }
  if (!output_[0].empty()) return Continue(&Connection::Transmit);
  const Step then = after_output_;
  DropOutput();
  (this->*then)();
}

void Connection::DropOutput() {
  // Assigning would keep their memory.
  for (std::string& bytes : output_) std::string().swap(bytes);
  after_output_ = nullptr;
  shared_.held(Connections::Pool::kReplies) -= std::exchange(reply_charged_, 0);
}

void Connection::OnReplied() {
  if (keep_alive_) return Enter(Phase::kIdle, &Connection::Resume);
  channel_.EndWriting();
  Enter(Phase::kLingering, &Connection::Receive);
}

}  // namespace fleetprof
