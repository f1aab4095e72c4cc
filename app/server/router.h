#pragma once

#include <atomic>
#include <functional>
#include <string>
#include <vector>

#include "app/server/access/refusals.h"
#include "app/server/http_request.h"
#include "base/http/http_client.h"
#include "base/json_writer.h"
#include "query/metrics/metrics.h"

namespace fleetprof {

// Each has threads of its own, so that slow queries hold up neither ingest nor the calls that they wait for.
enum class Lane : uint8_t {
  kQuery,
  // Users' own SQL, which may run for minutes.
  kSql,
  // A worker's blocks, which operators' chores must not hold up.
  kFetch,
  // Other work that takes a while.
  kWork,
  // Appends, which wait for the log.
  kIngest,
  kQuick,
};

struct Route {
  std::string method;
  // A path that ends in "{...}" takes any rest.
  std::string path;
  // Any other query parameter is refused, so that a typo cannot pass for "everything".
  std::vector<std::string_view> parameters;
  std::function<absl::StatusOr<HttpReply>(const HttpRequest&)> handle;
  Lane lane = Lane::kQuery;
  bool takes_upload = false;
};

// The member `error`.
void WriteError(const absl::Status& failure, JsonWriter& json);
HttpReply ErrorReply(const absl::Status& failure, bool as_plain_text = false);

// Add every route before the first request; after that it is thread-safe.
class Router {
 public:
  Router();

  void Add(Route route) { routes_.push_back(std::move(route)); }
  // Null if there is none.
  const Route* Find(const std::string& path) const;
  HttpReply Handle(const HttpRequest& request);
  // Counts it, and makes its reply.
  HttpReply Refuse(const Refusal& refusal, bool as_plain_text);
  void Count(const RefusalReason& reason) { metrics_.CountRefusals(reason.name, 1); }

  // Set while requests wait for threads of which none finishes.
  std::atomic<bool>& is_stalled() { return is_stalled_; }

  const std::vector<Route>& routes() const { return routes_; }
  const Metrics& metrics() const { return metrics_; }
  Metrics& metrics() { return metrics_; }

 private:
  std::vector<Route> routes_;
  Metrics metrics_;
  std::atomic<bool> is_stalled_ = false;
};

}  // namespace fleetprof
