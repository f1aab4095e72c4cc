#include "ingest/log/kafka/security.h"

#include <fmt/core.h>
#include <librdkafka/rdkafka.h>

#include <algorithm>
#include <initializer_list>

namespace fleetprof {
namespace {

// Older ones repeat their nonce in the last message, which Kafka 4 refuses.
constexpr int kFirstVersionWithSoundScram = 0x020601ff;

bool MentionsAny(std::string_view text, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](std::string_view word) { return text.find(word) != std::string_view::npos; });
}

}  // namespace

KafkaSecurity::KafkaSecurity(const KafkaOptions& options) {
  for (const auto& [key, value] : options.properties) {
    if (key.starts_with("sasl.mechanism")) uses_scram_ = value.starts_with("SCRAM");
    if (!value.empty() &&
        MentionsAny(key, {"password", "secret", "passphrase", "key.pem", "jaas", "oauthbearer.config"}))
      secrets_.push_back(value);
  }
}

std::string KafkaSecurity::Redact(std::string text) const {
  constexpr std::string_view kHidden = "[hidden]";
  for (const std::string& secret : secrets_) {
    for (size_t at = text.find(secret); at != std::string::npos; at = text.find(secret, at + kHidden.size()))
      text.replace(at, secret.size(), kHidden);
  }
  return text;
}

std::string KafkaSecurity::AdviceFor(std::string_view complaint) const {
  if (MentionsAny(complaint, {"SASL authentication error"})) {
    std::string advice = "check -X sasl.username and sasl.password";
    // Only a hint, since the same library works with older brokers.
    if (!uses_scram_ || rd_kafka_version() >= kFirstVersionWithSoundScram) return advice;
    return fmt::format(
        "SCRAM needs librdkafka 2.6.1 or later against Kafka 4, and this is {}: use a newer one, mTLS, or PLAIN over "
        "TLS. With an older Kafka, {}",
        rd_kafka_version_str(), advice);
  }
  if (MentionsAny(complaint, {"certificate verify failed"})) {
    return "the broker's certificate is not trusted: it must name that host, and be from an authority of -X "
           "ssl.ca.location";
  }
  if (MentionsAny(complaint, {"alert bad certificate", "alert certificate", "alert unknown ca"})) {
    return "the broker wants a client certificate that it trusts: check -X ssl.certificate.location and "
           "ssl.key.location";
  }
  if (MentionsAny(complaint, {"SSL handshake failed", "security.protocol"}))
    return "check that -X security.protocol is that of the broker's listener";
  return "";
}

}  // namespace fleetprof
