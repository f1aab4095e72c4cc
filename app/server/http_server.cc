// The only file that includes Beast, which is slow to compile.
#include "app/server/http_server.h"

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/thread_pool.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/core/tcp_stream.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

#include <thread>

#include "proto/support/text.h"

namespace fleetprof {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;

constexpr uint32_t kMaxHeaderBytes = 32 << 10;
constexpr auto kTimeout = std::chrono::minutes(2);
// Routes mostly wait, for a sync or for a worker.
constexpr size_t kRouteThreads = 32;

// Keeps itself alive while an operation is pending. Each step runs on the one I/O thread.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, Router& router, asio::thread_pool& pool)
      : stream_(std::move(socket)), router_(router), pool_(pool) {}

  void ReadHeader(error_code error) {
    if (error) return;
    http::request_parser<http::string_body>& parser = parser_.emplace();
    parser.body_limit(kMaxBodyBytes);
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
    if (!boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) return ReadBody({});
    response_ = {http::status::continue_, 11};
    http::async_write(stream_, response_, Then(&Connection::ReadBody));
  }

  void ReadBody(error_code error) {
    if (!error && parser_) http::async_read(stream_, buffer_, *parser_, Then(&Connection::OnRequest));
  }

  void OnRequest(error_code error) {
    if (error || !parser_) return Refuse(error);
    http::request<http::string_body> message = parser_->release();
    HttpRequest request = HttpRequest::Make(message.method_string(), message.target(), std::move(message.body()));
    request.accepts_only_protobuf = message[http::field::accept] == kProtobufType;
    request.content_encoding = message[http::field::content_encoding];
    // A reply to HEAD must have no body, and ours do; closing keeps the client from misreading it.
    const bool keep_alive = message.keep_alive() && message.method() != http::verb::head;
    asio::post(pool_, [self = shared_from_this(), request = std::move(request), keep_alive]() mutable {
      HttpReply reply = self->router_.Handle(request);
      const auto executor = self->stream_.get_executor();
      asio::post(executor, [self = std::move(self), reply = std::move(reply), keep_alive]() mutable {
        self->Send(std::move(reply), keep_alive);
      });
    });
  }

  void Refuse(error_code error) {
    if (error == http::error::body_limit || error == http::error::header_limit) {
      Send(ErrorReply(Error(Code::kResourceExhausted, "a request may have {} KiB of headers and {} MiB of body",
                            kMaxHeaderBytes >> 10, kMaxBodyBytes >> 20)),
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
    response_.keep_alive(keep_alive);
    response_.prepare_payload();
    stream_.expires_after(kTimeout);
    http::async_write(stream_, response_, Then(&Connection::OnSent));
  }

  void OnSent(error_code error) {
    if (std::exchange(response_, {}).keep_alive()) return ReadHeader(error);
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
  Router& router_;
  asio::thread_pool& pool_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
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
  asio::thread_pool pool{kRouteThreads};
  std::thread thread;

  void Accept(Router& router) {
    acceptor.async_accept([this, &router](error_code error, tcp::socket socket) {
      if (error) {
        // Most likely out of descriptors, which trying again at once would not change.
        pause.expires_after(std::chrono::milliseconds(100));
        return pause.async_wait([this, &router](error_code) { Accept(router); });
      }
      error = socket.set_option(tcp::no_delay(true), error);
      std::make_shared<Connection>(std::move(socket), router, pool)->ReadHeader(error);
      Accept(router);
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
  state_->pool.stop();
  state_->pool.join();
}

void HttpServer::Serve(Router& router) {
  state_->Accept(router);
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
