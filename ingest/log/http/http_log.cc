#include "ingest/log/http/http_log.h"

#include <thread>

namespace fleetprof {

HttpLogWriter::HttpLogWriter(const std::string& url, HttpCredentials credentials, Nanos patience)
    : url_(BaseUrl(url, credentials.ca_file) + "/api/v1/records"),
      patience_(patience),
      options_{.credentials = std::move(credentials), .compress = true} {}

absl::Status HttpLogWriter::Append(std::span<const OutgoingRecord> records) {
  pb::RecordBatch batch;
  for (const OutgoingRecord& record : records) batch.add_records(record.bytes);
  const std::string body = batch.SerializeAsString();
  // A link of 32 kB/s still gets through, and a dead one is noticed soon.
  const Nanos timeout = (40 * kSecond) + (std::ssize(body) * kSecond / 32000);
  const Nanos deadline = SteadyNow() + patience_;
  for (Nanos pause = 100 * kMillisecond;; pause = std::min(2 * pause, 2 * kSecond)) {
    const absl::StatusOr<HttpReply> reply = HttpPost(url_, kProtobufType, body, timeout, options_);
    if (reply.ok()) answered_ = true;
    absl::Status status = reply.ok() ? Within(ShownUrl(url_), StatusOfReply(*reply)) : reply.status();
    const Nanos asked = reply.ok() ? reply->retry_after : 0;
    SetRetryAfter(status, asked);
    if (!absl::IsUnavailable(status) || !answered_ || SteadyNow() + asked > deadline) return status;
    std::this_thread::sleep_for(std::chrono::nanoseconds(asked + pause));
  }
}

}  // namespace fleetprof
