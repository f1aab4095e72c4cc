#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "ingest/log/kafka/options.h"

namespace fleetprof {

// Makes librdkafka's messages safe to show, and those about TLS and SASL useful. Thread-safe.
class KafkaSecurity {
 public:
  explicit KafkaSecurity(const KafkaOptions& options);

  // Hides the values of the properties that are secrets.
  std::string Redact(std::string text) const;
  // What to check; empty if the complaint is about something else.
  std::string AdviceFor(std::string_view complaint) const;

 private:
  std::vector<std::string> secrets_;
  bool uses_scram_ = false;
};

}  // namespace fleetprof
