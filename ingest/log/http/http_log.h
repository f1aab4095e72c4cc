#pragma once

#include <string>

#include "ingest/log/http/http_client.h"
#include "ingest/log/log.h"

namespace fleetprof {

// Appends through POST /api/v1/records, to whichever log the server has. Once the server has answered, it is given
// `patience` to come back from an outage; before that, a failure is more likely a wrong address, and is returned at
// once.
class HttpLogWriter final : public LogWriter {
 public:
  explicit HttpLogWriter(const std::string& url, Nanos patience = kMinute, HttpOptions options = {});

  absl::Status Append(std::span<const OutgoingRecord> records) override;

 private:
  const std::string url_;
  const Nanos patience_;
  HttpOptions options_;
  std::atomic<bool> answered_ = false;
};

}  // namespace fleetprof
