#pragma once

#include <string>

#include "base/http/http_client.h"
#include "ingest/log/log.h"

namespace fleetprof {

// Appends through POST /api/v1/records, to whichever log the server has. Once the server has answered, it is given
// `patience` to come back from an outage; before that, a failure is more likely a wrong address, and is returned at
// once. It waits as long as the server asks, and a failure says how long that was: see RetryAfterOf.
class HttpLogWriter final : public LogWriter {
 public:
  HttpLogWriter(const std::string& url, HttpCredentials credentials, Nanos patience = kMinute);

  absl::Status Append(std::span<const OutgoingRecord> records) override;

 private:
  const std::string url_;
  const Nanos patience_;
  const HttpOptions options_;
  std::atomic<bool> answered_ = false;
};

}  // namespace fleetprof
