#pragma once

#include <google/protobuf/message_lite.h>

#include <vector>

#include "ingest/agent/host/plugin.h"
#include "ingest/agent/host/settings.h"

namespace fleetprof::agent {

// Reads the config for the plugins that are part of the agent.
class BuiltinPlugin : public Plugin {
 public:
  absl::Status Start(std::string_view config, Writer& writer) final {
    if (!config_.ParseFromArray(config.data(), static_cast<int>(config.size())))
      return absl::InvalidArgumentError("its config is no PluginConfig");
    writer_ = &writer;
    FP_ASSIGN_OR_RETURN(const std::string found, Open());
    writer.Explain(found);
    return absl::OkStatus();
  }

 protected:
  // Returns what it found, for people.
  virtual absl::StatusOr<std::string> Open() = 0;

  Writer& writer() const { return *writer_; }
  void Write(std::string_view name, const google::protobuf::MessageLite& message, Nanos ts) const {
    writer_->Write(name, message.SerializeAsString(), ts);
  }

  // Put it before /proc and /sys.
  const std::string& root() const { return config_.root(); }
  Nanos interval() const { return config_.interval_ms() * kMillisecond; }
  bool has_settings() const { return !config_.settings().empty(); }
  // The plugin list has checked them.
  SettingReader settings() const { return SettingReader(config_); }
  std::vector<std::string> Settings(std::string_view key) const { return settings().All(key); }
  std::string Setting(std::string_view key, const std::string& fallback = "") const {
    return settings().Text(key, fallback);
  }

 private:
  pb::PluginConfig config_;
  Writer* writer_ = nullptr;
};

}  // namespace fleetprof::agent
