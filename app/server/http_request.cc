#include "app/server/http_request.h"

#include <charconv>

#include "base/http/http_client.h"
#include "base/text.h"

namespace fleetprof {
namespace {

std::string DecodeParameter(std::string_view text) {
  std::string spaced(text);
  std::ranges::replace(spaced, '+', ' ');
  return ValidUtf8(UrlDecode(spaced));
}

}  // namespace

HttpRequest HttpRequest::Make(std::string method, std::string_view target, std::string body) {
  HttpRequest request{
      .method = std::move(method), .path = ValidUtf8(UrlDecode(TakeUntil(target, '?'))), .body = std::move(body)};
  while (!target.empty()) {
    std::string_view value = TakeUntil(target, '&');
    const std::string_view name = TakeUntil(value, '=');
    if (!name.empty()) request.parameters.emplace(DecodeParameter(name), DecodeParameter(value));
  }
  return request;
}

std::optional<std::string> HttpRequest::Find(std::string_view name) const {
  const auto found = parameters.find(name);
  return found == parameters.end() ? std::nullopt : std::optional(found->second);
}

std::vector<std::string> HttpRequest::All(std::string_view name) const {
  std::vector<std::string> values;
  for (auto [it, end] = parameters.equal_range(name); it != end; ++it) values.push_back(it->second);
  return values;
}

absl::StatusOr<uint32_t> HttpRequest::Count(std::string_view name, uint32_t fallback, uint32_t most) const {
  const std::optional<std::string> text = Find(name);
  if (!text) return fallback;
  const int64_t count = ParseInt(*text).value_or(0);
  if (count < 1 || count > most)
    return Error(Code::kInvalidArgument, "{} is '{}'; use a number from 1 to {}", name, *text, most);
  return count;
}

}  // namespace fleetprof
