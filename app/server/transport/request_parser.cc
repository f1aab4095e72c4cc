#include "app/server/transport/request_parser.h"

#include <boost/beast/http/basic_parser.hpp>

#include "app/server/transport/server_limits.h"

namespace fleetprof {

class RequestParser::Beast final : public boost::beast::http::basic_parser<true> {
 public:
  RequestHead head;
  size_t head_bytes = 0;
  std::string_view piece;

 private:
  using Text = boost::beast::string_view;
  using Failure = boost::beast::error_code;
  using Field = boost::beast::http::field;

  void on_request_impl(boost::beast::http::verb /*verb*/, Text method, Text target, int version,
                       Failure& /*failure*/) override {
    head.method = method;
    head.target = target;
    head.is_http_11 = version >= 11;
  }
  void on_field_impl(Field field, Text name, Text value, Failure& /*failure*/) override {
    // A trailer comes after the request was admitted.
    if (is_header_done()) return;
    if (field == Field::content_encoding) head.content_encoding = value;
    if (field == Field::accept) head.accept = value;
    if (field == Field::authorization) head.authorization = value;
    if (field == Field::host) head.host = value;
    if (field == Field::origin) head.origin = value;
    if (field == Field::expect) head.expects_continue = boost::beast::iequals(value, "100-continue");
    if (boost::beast::iequals(name, "Sec-Fetch-Site")) head.fetch_site = value;
  }
  void on_header_impl(Failure& /*failure*/) override {
    head.keep_alive = keep_alive();
    head.content_length = content_length().value_or(0);
    head.has_body = chunked() || head.content_length != 0;
  }
  size_t on_body_impl(Text body, Failure& /*failure*/) override {
    piece = {body.data(), body.size()};
    return body.size();
  }
  size_t on_chunk_body_impl(uint64_t /*remaining*/, Text body, Failure& failure) override {
    return on_body_impl(body, failure);
  }
  void on_response_impl(int /*status*/, Text /*reason*/, int /*version*/, Failure& /*failure*/) override {}
  void on_body_init_impl(const boost::optional<uint64_t>& /*length*/, Failure& /*failure*/) override {}
  void on_chunk_header_impl(uint64_t /*size*/, Text /*extensions*/, Failure& /*failure*/) override {}
  void on_finish_impl(Failure& /*failure*/) override {}
};

RequestParser::RequestParser() : beast_(std::make_unique<Beast>()) {
  beast_->header_limit(kMaxHeadBytes);
  // The route decides.
  beast_->body_limit(UINT64_MAX);
}

RequestParser::~RequestParser() = default;

absl::StatusOr<std::string_view> RequestParser::Take(std::string_view& bytes) {
  namespace http = boost::beast::http;
  const bool is_in_head = !has_head();
  boost::beast::error_code error;
  const size_t taken = beast_->put(boost::asio::const_buffer(bytes.data(), bytes.size()), error);
  bytes.remove_prefix(taken);
  if (is_in_head) beast_->head_bytes += taken;
  // Beast bounds neither the first line and the headers together, nor a chunk's size line, nor trailers.
  const size_t held = (is_in_head ? beast_->head_bytes : 0) + (error == http::error::need_more ? bytes.size() : 0);
  if (error == http::error::header_limit || held > kMaxHeadBytes)
    return Error(Code::kResourceExhausted, "a request may have {} KiB of headers", kMaxHeadBytes >> 10);
  if (error && error != http::error::need_more)
    return Error(Code::kInvalidArgument, "the request is not valid HTTP: {}", error.message());
  return std::exchange(beast_->piece, {});
}

bool RequestParser::has_head() const { return beast_->is_header_done(); }
const RequestHead& RequestParser::head() const { return beast_->head; }
bool RequestParser::is_done() const { return beast_->is_done(); }

}  // namespace fleetprof
