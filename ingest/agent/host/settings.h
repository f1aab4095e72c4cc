#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "base/time.h"
#include "proto/agent.pb.h"

namespace fleetprof::agent {

// Reads a config, which must outlive it. Of a repeated key the last counts, and a failure starts with its key.
class SettingReader {
 public:
  explicit SettingReader(const pb::PluginConfig& config) : config_(config) {}

  std::vector<std::string> All(std::string_view key) const {
    std::vector<std::string> values;
    for (const pb::PluginConfig::Setting& setting : config_.settings()) {
      if (setting.key() == key) values.push_back(setting.value());
    }
    return values;
  }
  std::string Text(std::string_view key, const std::string& fallback = "") const {
    const std::vector<std::string> values = All(key);
    return values.empty() ? fallback : values.back();
  }
  absl::StatusOr<int64_t> Int(std::string_view key, int64_t fallback, int64_t least, int64_t most) const {
    const std::string text = Text(key, std::to_string(fallback));
    if (const std::optional<int64_t> value = ParseInt(text); value && *value >= least && *value <= most) return *value;
    return Error(Code::kInvalidArgument, "{}: '{}' is no whole number from {} to {}", key, text, least, most);
  }
  absl::StatusOr<Nanos> Duration(std::string_view key, const std::string& fallback) const {
    const absl::StatusOr<Nanos> value = ParseDuration(Text(key, fallback));
    FP_RETURN_IF_ERROR(Within(key, value.status()));
    return *value;
  }

 private:
  const pb::PluginConfig& config_;
};

}  // namespace fleetprof::agent
