#include "app/server/transport/http_server.h"

#include <boost/asio/steady_timer.hpp>

#include <thread>

#include "app/server/transport/connections.h"
#include "base/text.h"

namespace fleetprof {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using boost::system::error_code;

constexpr auto kSweepInterval = std::chrono::milliseconds(200);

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
  asio::steady_timer sweep{io};
  tcp::endpoint endpoint;
  std::optional<Connections> connections;
  std::thread thread;

  void Accept() {
    acceptor.async_accept(io, [this](error_code error, Socket socket) {
      if (error) {
        // Most likely out of descriptors, which trying again at once would not change.
        pause.expires_after(std::chrono::milliseconds(100));
        return pause.async_wait([this](error_code) { Accept(); });
      }
      error = socket.set_option(tcp::no_delay(true), error);
      if (!error) error = socket.non_blocking(true, error);
      if (!error) connections->Add(std::move(socket));
      Accept();
    });
  }

  void Sweep() {
    connections->Sweep();
    sweep.expires_after(kSweepInterval);
    sweep.async_wait([this](error_code) { Sweep(); });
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
  if (!state_->connections) return;
  state_->connections->stopping.request_stop();
  state_->connections->lanes.Stop();
}

void HttpServer::Serve(Router& router, const Gate& gate, const TlsIdentity* tls, ServerLimits limits) {
  state_->connections.emplace(router, gate, tls, limits);
  state_->Sweep();
  state_->Accept();
  state_->thread = std::thread([&io = state_->io] { io.run(); });
}

std::string HttpServer::address() const {
  const asio::ip::address address = state_->endpoint.address();
  if (address.is_v6()) return fmt::format("[{}]:{}", is_wildcard() ? "::1" : address.to_string(), port());
  return fmt::format("{}:{}", is_wildcard() ? "127.0.0.1" : address.to_string(), port());
}

int HttpServer::port() const { return state_->endpoint.port(); }
bool HttpServer::is_loopback() const { return state_->endpoint.address().is_loopback(); }
bool HttpServer::is_wildcard() const { return state_->endpoint.address().is_unspecified(); }

}  // namespace fleetprof
