#pragma once

#include <functional>
#include <string>
#include <vector>

#include "app/server/http_request.h"
#include "ingest/log/http/http_client.h"
#include "query/metrics/metrics.h"

namespace fleetprof {

struct Route {
  std::string method;
  // A path that ends in "{...}" takes any rest.
  std::string path;
  // Any other query parameter is refused, so that a typo cannot pass for "everything".
  std::vector<std::string_view> parameters;
  std::function<absl::StatusOr<HttpReply>(const HttpRequest&)> handle;
};

HttpReply ErrorReply(const absl::Status& failure, bool as_plain_text = false);

// Add every route before the first request; after that it is thread-safe.
class Router {
 public:
  void Add(Route route) { routes_.push_back(std::move(route)); }
  HttpReply Handle(const HttpRequest& request);

  const std::vector<Route>& routes() const { return routes_; }
  const Metrics& metrics() const { return metrics_; }

 private:
  std::vector<Route> routes_;
  Metrics metrics_;
};

}  // namespace fleetprof
