#include "ingest/delivery/destination.h"

#include <fmt/format.h>

#include <mutex>
#include <set>

#include "base/text.h"
#include "ingest/log/http/http_log.h"
#include "ingest/log/kafka/client.h"
#include "ingest/log/kafka/kafka_log.h"
#include "ingest/machine/names.h"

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

std::string NameOfAddress(std::string_view url) {
  if (const size_t scheme = url.find("://"); scheme != std::string_view::npos) url.remove_prefix(scheme + 3);
  while (url.ends_with('/')) url.remove_suffix(1);
  std::string address(Trim(url));
  const std::string host = address.substr(0, address.rfind(':'));
  if (host == "127.0.0.1" || host == "[::1]" || strcasecmp(host.c_str(), HostName().c_str()) == 0)
    address.replace(0, host.size(), "localhost");
  std::ranges::transform(address, address.begin(), [](unsigned char c) { return std::tolower(c); });
  return address;
}

}  // namespace

std::string NameOfDestination(const Destination& destination) {
  if (!destination.kafka) return "http " + NameOfAddress(ShownUrl(BaseUrl(destination.url)));
  std::set<std::string> brokers;
  for (std::string_view rest = destination.kafka->brokers; !rest.empty();)
    brokers.insert(NameOfAddress(TakeUntil(rest, ',')));
  return fmt::format("kafka {} {}", fmt::join(brokers, ","), destination.kafka->topic_prefix);
}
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
