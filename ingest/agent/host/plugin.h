// What the agent's plugins implement. include/fleetprof/plugin.h is the same contract for shared objects.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof::agent {

// Thread-safe, and never waits for the disk or the network.
class Writer {
 public:
  virtual ~Writer() = default;

  // `name` chooses the decoder, and `ts` is a boot time.
  virtual void Write(std::string_view name, std::string payload, Nanos ts) = 0;
  // Hands over what was written; it all goes into one session. The host also flushes after Poll and Stop.
  virtual void Flush() = 0;

  // From 1. Each session must decode alone, so names and baselines are written again when this changes.
  virtual uint64_t session() = 0;
  // For what counts on earlier writes: flushes only if that session is still the current one, and otherwise forgets
  // what was written.
  [[nodiscard]] virtual bool FlushInto(uint64_t session) = 0;

  // For a plugin that goes on where it left off, also after the agent restarts. A checkpoint is handed over with what
  // was written, and reaches the spool in one step with it. It is empty at first, and a recording saves none.
  virtual void SetCheckpoint(std::string state) = 0;
  virtual std::string checkpoint() = 0;

  // True once the host has given up on a call, and ignores what is written.
  virtual bool is_abandoned() const = 0;

  // Says what the plugin found.
  virtual void Explain(std::string_view reason) = 0;
  // For a plugin's own thread, which has no call to return from.
  virtual void Fail(const absl::Status& failure) = 0;
};

// One thread makes, starts, polls, stops and destroys it. After a failure or an exception, the host tries again with a
// new one. kNotFound says that the machine has nothing for it, which is no fault.
class Plugin {
 public:
  virtual ~Plugin() = default;

  // `config` is a serialised pb::PluginConfig. The writer outlives the plugin.
  virtual absl::Status Start(std::string_view config, Writer& writer) = 0;
  // At the plugin's interval. A plugin with a thread of its own need not have it.
  virtual absl::Status Poll() { return absl::OkStatus(); }
  // Once, if Start succeeded. Writes a part-filled batch.
  virtual void Stop() {}
};

struct PluginSpec {
  enum class Use : uint8_t { kIfPresent, kAlways, kNever };

  std::string name;
  std::function<std::unique_ptr<Plugin>()> make;
  std::string config;
  Nanos interval = kSecond;
  Use use = Use::kIfPresent;
  // For kNever.
  std::string why_not;
};

}  // namespace fleetprof::agent
