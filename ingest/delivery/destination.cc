#include "ingest/delivery/destination.h"

#include <mutex>

#include "ingest/log/http/http_log.h"
#include "ingest/log/kafka/client.h"
#include "ingest/log/kafka/kafka_log.h"

namespace fleetprof {
namespace {

class LazyKafkaWriter final : public LogWriter {
 public:
  explicit LazyKafkaWriter(KafkaOptions options) : options_(std::move(options)) {}

  absl::Status Append(std::span<const OutgoingRecord> records) override {
    const std::lock_guard lock(mutex_);
    if (!log_) {
      FP_ASSIGN_OR_RETURN(log_, KafkaLog::Open(options_));
    }
    return log_->Append(records);
  }

 private:
  const KafkaOptions options_;
  std::mutex mutex_;
  std::unique_ptr<KafkaLog> log_;
};

}  // namespace

absl::StatusOr<std::shared_ptr<LogWriter>> OpenDestination(const Destination& destination) {
  if (destination.kafka) {
    KafkaOptions unconnected = *destination.kafka;
    unconnected.brokers.clear();
    FP_RETURN_IF_ERROR(KafkaClient::Create(unconnected, {}).status());
    return std::make_shared<LazyKafkaWriter>(*destination.kafka);
  }
  InitialiseHttp();
  FP_RETURN_IF_ERROR(CheckUrl(destination.url));
  FP_ASSIGN_OR_RETURN(HttpCredentials credentials, HttpCredentials::Read(destination.token_file, destination.ca_file));
  return std::make_shared<HttpLogWriter>(destination.url, std::move(credentials), /*patience=*/0);
}

}  // namespace fleetprof
