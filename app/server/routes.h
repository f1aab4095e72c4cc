// The groups of routes, one file each. What they are given must outlive the router. docs/api.md describes them.
#pragma once

#include <functional>
#include <optional>

#include "app/server/access/ingest_rates.h"
#include "app/server/access/open_sessions.h"
#include "app/server/debug_files.h"
#include "app/server/pushed_sessions.h"
#include "app/server/router.h"
#include "query/cluster/cluster.h"
#include "query/fleet/engine_process.h"
#include "query/query_service.h"

namespace fleetprof {

void AddSessionRoutes(Router& router, const QueryService& queries);
void AddSeriesRoutes(Router& router, const QueryService& queries);
void AddCompareRoute(Router& router, const QueryService& queries);
void AddSqlRoutes(Router& router, const QueryService& queries, EnginePool& engines);
void AddProfileRoute(Router& router, const QueryService& queries, DebugFiles& debug_files);
// For the export route too.
absl::StatusOr<HttpReply> GetProfile(const QueryService& queries, DebugFiles& debug_files, const HttpRequest& http);
void AddTimelineRoutes(Router& router, const QueryService& queries);
void AddRelabelRoute(Router& router, const QueryService& queries, LogWriter& log);
void AddExportRoute(Router& router, const QueryService& queries, DebugFiles& debug_files);
void AddPyroscopeRoutes(Router& router, PushedSessions& sessions, IngestRates& rates);
void AddCaptureRoute(Router& router, const QueryService& queries, LogWriter& log, IngestRates& rates);
void AddRecordRoutes(Router& router, const QueryService& queries, LogWriter* log, OpenSessionLimit limit,
                     IngestRates& rates);
void AddAdminRoutes(Router& router, const Cluster& cluster, LogReader* log);
// Gives a backup to the sink. Empty in a process without a store.
using BackupSource = std::function<absl::Status(const std::function<absl::Status(std::string_view)>& sink)>;
void AddDataRoutes(Router& router, const Cluster& cluster, LogWriter* log, BackupSource backup);
void AddWebRoutes(Router& router);
void AddAccessRoutes(Router& router);
// For the query service to call.
void AddNodeRoutes(Router& router, Node& node);

struct HealthSources {
  std::function<absl::Status()> readiness;
  // Empty in a process without a worker.
  std::function<WorkerHealth()> worker;
  // Null in a worker of a cluster: a device's sessions lie on many, so only the query service knows its gauges.
  const QueryService* devices = nullptr;
  MetricsOptions metrics;
};
void AddHealthRoutes(Router& router, const QueryService& queries, const HealthSources& sources);

}  // namespace fleetprof
