// The only file that includes Beast, which is slow to compile.
#include "app/server/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <future>
#include <thread>

#include "app/server/temporary_file.h"
#include "proto/support/text.h"
#include "query/cluster/sql_fan_out.h"

namespace fleetprof {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr uint32_t kMaxHeaderBytes = 32 << 10;
constexpr auto kTimeout = std::chrono::minutes(2);
// Routes mostly wait, for a sync or for a worker.
constexpr size_t kThreadsInLane = 24;

// What the connections share.
struct Context {
  Router* router = nullptr;
  std::map<Lane, asio::thread_pool> lanes;
  std::stop_source stopping;

  // For the I/O thread. Each of a query service's queries may read several parts from one worker.
  asio::thread_pool& PoolOf(Lane lane) {
    return lanes.try_emplace(lane, kThreadsInLane * (lane == Lane::kRows ? kPartsAtOnce : 1)).first->second;
  }
};

// Keeps itself alive while an operation is pending. Each step runs on the one I/O thread, but for a route and its
// calls of the ReplyStream.
class Connection final : public std::enable_shared_from_this<Connection>, private ReplyStream {
 public:
  Connection(tcp::socket socket, Context& context) : stream_(std::move(socket)), context_(context) {}

  void ReadHeader(error_code error) {
    if (error) return;
    http::request_parser<http::string_body>& parser = parser_.emplace();
    parser.body_limit(kMaxUploadBytes);
    parser.header_limit(kMaxHeaderBytes);
    stream_.expires_after(kTimeout);
    http::async_read_header(stream_, buffer_, parser, Then(&Connection::OnHeader));
  }

 private:
  // One type for all continuations, so that Beast's operations are instantiated once each.
  struct Continuation {
    std::shared_ptr<Connection> self;
    void (Connection::*step)(error_code);
    void operator()(error_code error, size_t /*bytes*/) const { (self.get()->*step)(error); }
  };
  Continuation Then(void (Connection::*step)(error_code)) { return {shared_from_this(), step}; }

  void OnHeader(error_code error) {
    if (error || !parser_) return Refuse(error);
    const auto& message = parser_->get();
    request_ = HttpRequest::Make(message.method_string(), message.target(), "");
    route_ = context_.router->Find(request_.path);
    if (route_ != nullptr && route_->takes_upload) {
      absl::StatusOr<std::unique_ptr<TemporaryFile>> file = TemporaryFile::Create(/*keeps_name=*/false);
      if (!file.ok()) return Send(ErrorReply(file.status()), false);
      upload_ = *std::move(file);
      request_.upload_path = upload_->path();
      // Beast reads no more at once than there is room for.
      buffer_.reserve(size_t{64} << 10);
    } else if (parser_->content_length().value_or(0) > kMaxBodyBytes) {
      return Refuse(http::error::body_limit);
    } else {
      parser_->body_limit(kMaxBodyBytes);
    }
    if (!boost::beast::iequals(message[http::field::expect], "100-continue")) return ReadBody({});
    response_ = {http::status::continue_, 11};
    http::async_write(stream_, response_, Then(&Connection::ReadBody));
  }

  void ReadBody(error_code error) {
    if (error || !parser_) return;
    if (upload_) return ReadUpload({});
    http::async_read(stream_, buffer_, *parser_, Then(&Connection::OnRequest));
  }

  // A parser whose body is a string would reserve the whole length, so this one hands over piece by piece.
  void ReadUpload(error_code error) {
    if (error && error != http::error::need_buffer) return Refuse(error);
    if (!upload_parser_ && parser_) {
      upload_header_ = parser_->get().base();
      upload_parser_.emplace(std::move(*parser_));
    } else if (upload_parser_) {
      piece_.resize(piece_.size() - upload_parser_->get().body().size);
      if (const absl::Status kept = upload_->Append(piece_); !kept.ok()) return Send(ErrorReply(kept), false);
    }
    if (!upload_parser_ || upload_parser_->is_done()) {
      upload_parser_.reset();
      return Dispatch(http::request<http::string_body>(std::move(upload_header_)));
    }
    piece_.resize(size_t{256} << 10);
    upload_parser_->get().body() = {.data = piece_.data(), .size = piece_.size()};
    stream_.expires_after(kTimeout);
    http::async_read(stream_, buffer_, *upload_parser_, Then(&Connection::ReadUpload));
  }

  void OnRequest(error_code error) {
    if (error || !parser_) return Refuse(error);
    Dispatch(parser_->release());
  }

  void Dispatch(http::request<http::string_body> message) {
    request_.body = std::move(message.body());
    request_.accepts_only_protobuf = message[http::field::accept] == kProtobufType;
    request_.content_encoding = message[http::field::content_encoding];
    // A reply to HEAD must have no body, and ours do; closing keeps the client from misreading it.
    keep_alive_ = message.keep_alive() && message.method() != http::verb::head;
    // HTTP/1.0 has no chunks, and without them a reply that is cut off would pass for whole.
    if (message.version() >= 11) request_.stream = this;
    const Lane lane = route_ == nullptr ? Lane::kQuick : route_->lane;
    std::stop_source cancel = lane == Lane::kQuick ? std::stop_source(std::nostopstate) : WatchForClose();
    request_.cancelled = cancel.get_token();
    asio::post(context_.PoolOf(lane), [self = shared_from_this(), cancel]() mutable {
      const std::stop_callback on_stop(self->context_.stopping.get_token(), [&] { cancel.request_stop(); });
      HttpReply reply = self->context_.router->Handle(std::exchange(self->request_, {}));
      self->upload_.reset();
      const auto executor = self->stream_.get_executor();
      asio::post(executor,
                 [self = std::move(self), reply = std::move(reply)]() mutable { self->Conclude(std::move(reply)); });
    });
  }

  std::stop_source WatchForClose() {
    std::stop_source cancel;
    stream_.socket().async_wait(tcp::socket::wait_read, [weak = weak_from_this(), cancel](error_code error) mutable {
      const std::shared_ptr<Connection> self = weak.lock();
      char next = 0;
      const ssize_t size =
          self && !error ? recv(self->stream_.socket().native_handle(), &next, 1, MSG_PEEK | MSG_DONTWAIT) : 0;
      if (size == 0 || (size < 0 && errno != EAGAIN)) cancel.request_stop();
    });
    return cancel;
  }

  void Conclude(HttpReply reply) {
    if (!std::exchange(is_streaming_, false)) return Send(std::move(reply), keep_alive_);
    if (reply.status != 200) return stream_.close();
    piece_ = "0\r\n\r\n";
    WritePiece(&Connection::OnSent);
  }

  absl::Status Begin(const HttpReply& head, std::optional<Nanos> deadline) override {
    deadline_ = deadline;
    is_streaming_ = true;
    std::string text = fmt::format(
        "HTTP/1.1 200 OK\r\nContent-Type: {}\r\nX-Content-Type-Options: nosniff\r\nTransfer-Encoding: chunked\r\n{}",
        head.content_type, keep_alive_ ? "" : "Connection: close\r\n");
    for (const auto& [name, value] : head.headers) text += fmt::format("{}: {}\r\n", name, value);
    return WriteAndWait(text + "\r\n");
  }

  absl::Status Write(std::string_view bytes) override {
    return bytes.empty() ? absl::OkStatus() : WriteAndWait(fmt::format("{:x}\r\n{}\r\n", bytes.size(), bytes));
  }

  absl::Status WriteAndWait(std::string bytes) {
    if (context_.stopping.stop_requested()) return absl::CancelledError("the server is stopping");
    piece_ = std::move(bytes);
    std::future<error_code> written = (written_ = {}).get_future();
    asio::post(stream_.get_executor(), [self = shared_from_this()] { self->WritePiece(&Connection::OnWritten); });
    while (written.wait_for(std::chrono::milliseconds(100)) == std::future_status::timeout) {
      if (context_.stopping.stop_requested()) return absl::CancelledError("the server is stopping");
    }
    return written.get() ? absl::CancelledError("the client has gone, or has stopped reading") : absl::OkStatus();
  }

  void WritePiece(void (Connection::*step)(error_code)) {
    stream_.expires_after(deadline_ ? std::chrono::nanoseconds(*deadline_ - SteadyNow()) : kTimeout);
    asio::async_write(stream_, asio::buffer(piece_), Then(step));
  }
  void OnWritten(error_code error) { std::exchange(written_, {}).set_value(error); }

  void Refuse(error_code error) {
    if (error == http::error::body_limit || error == http::error::header_limit) {
      Send(ErrorReply(Error(Code::kResourceExhausted,
                            "a request may have {} KiB of headers and {} MiB of body; an upload, {} GiB",
                            kMaxHeaderBytes >> 10, kMaxBodyBytes >> 20, kMaxUploadBytes >> 30)),
           false);
    } else if (error != http::error::end_of_stream &&
               error.category() == error_code(http::error::bad_method).category()) {
      Send(ErrorReply(Error(Code::kInvalidArgument, "the request is not valid HTTP: {}", error.message())), false);
    }
  }

  void Send(HttpReply reply, bool keep_alive) {
    response_ = {static_cast<http::status>(reply.status), 11, std::move(reply.body)};
    response_.set(http::field::content_type, reply.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : reply.headers) response_.set(name, value);
    response_.keep_alive(keep_alive_ = keep_alive);
    response_.prepare_payload();
    stream_.expires_after(kTimeout);
    http::async_write(stream_, response_, Then(&Connection::OnSent));
  }

  void OnSent(error_code error) {
    response_ = {};
    std::string().swap(piece_);
    if (keep_alive_) return ReadHeader(error);
    error = stream_.socket().shutdown(tcp::socket::shutdown_send, error);
    stream_.expires_after(std::chrono::seconds(2));
    Discard(error);
  }

  // Closing with unread input resets the connection, and the client would never see why it was refused.
  void Discard(error_code error) {
    buffer_.clear();
    if (!error) stream_.async_read_some(buffer_.prepare(size_t{64} << 10), Then(&Connection::Discard));
  }

  boost::beast::tcp_stream stream_;
  Context& context_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;

  // Of the current request.
  HttpRequest request_;
  const Route* route_ = nullptr;
  bool keep_alive_ = false;
  std::unique_ptr<TemporaryFile> upload_;
  http::request_header<> upload_header_;
  std::optional<http::request_parser<http::buffer_body>> upload_parser_;
  bool is_streaming_ = false;
  std::optional<Nanos> deadline_;
  // The piece of an upload or of a streamed reply that is on its way.
  std::string piece_;
  std::promise<error_code> written_;
};

absl::StatusOr<tcp::endpoint> Resolve(asio::io_context& io, const std::string& address) {
  const size_t colon = address.rfind(':');
  const int64_t port = colon == std::string::npos ? -1 : ParseInt(address.substr(colon + 1)).value_or(-1);
  if (port < 0 || port > 65535 || colon == 0)
    return Error(Code::kInvalidArgument, "'{}' is no address; write HOST:PORT", address);
  const std::string host = address.starts_with('[') ? address.substr(1, colon - 2) : address.substr(0, colon);
  error_code error;
  const auto found = tcp::resolver(io).resolve(host, std::to_string(port), tcp::resolver::numeric_service, error);
  if (error) return Error(Code::kInvalidArgument, "cannot resolve {}: {}", host, error.message());
  return found.begin()->endpoint();
}

}  // namespace

struct HttpServer::State {
  asio::io_context io{1};
  tcp::acceptor acceptor{io};
  asio::steady_timer pause{io};
  tcp::endpoint endpoint;
  Context context;
  std::thread thread;

  void Accept() {
    acceptor.async_accept([this](error_code error, tcp::socket socket) {
      if (error) {
        // Most likely out of descriptors, which trying again at once would not change.
        pause.expires_after(std::chrono::milliseconds(100));
        return pause.async_wait([this](error_code) { Accept(); });
      }
      error = socket.set_option(tcp::no_delay(true), error);
      std::make_shared<Connection>(std::move(socket), context)->ReadHeader(error);
      Accept();
    });
  }
};

absl::StatusOr<std::unique_ptr<HttpServer>> HttpServer::Listen(const std::string& address) {
  auto state = std::make_unique<State>();
  FP_ASSIGN_OR_RETURN(const tcp::endpoint wanted, Resolve(state->io, address));
  try {
    state->acceptor = tcp::acceptor(state->io, wanted);
    state->endpoint = state->acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    return Error(Code::kUnavailable, "cannot listen on {}: {}", address, error.code().message());
  }
  return std::unique_ptr<HttpServer>(new HttpServer(std::move(state)));
}

HttpServer::HttpServer(std::unique_ptr<State> state) : state_(std::move(state)) {}

HttpServer::~HttpServer() {
  state_->io.stop();
  if (state_->thread.joinable()) state_->thread.join();
  state_->context.stopping.request_stop();
  for (auto& [lane, pool] : state_->context.lanes) pool.stop();
  for (auto& [lane, pool] : state_->context.lanes) pool.join();
}

void HttpServer::Serve(Router& router) {
  state_->context.router = &router;
  state_->Accept();
  state_->thread = std::thread([&io = state_->io] { io.run(); });
}

std::string HttpServer::url() const {
  const asio::ip::address address = state_->endpoint.address();
  if (address.is_v6()) return fmt::format("http://[{}]:{}", is_wildcard() ? "::1" : address.to_string(), port());
  return fmt::format("http://{}:{}", is_wildcard() ? "127.0.0.1" : address.to_string(), port());
}

int HttpServer::port() const { return state_->endpoint.port(); }
bool HttpServer::is_loopback() const { return state_->endpoint.address().is_loopback(); }
bool HttpServer::is_wildcard() const { return state_->endpoint.address().is_unspecified(); }

}  // namespace fleetprof
