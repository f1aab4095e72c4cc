#pragma once

#include <memory>
#include <string>
#include <vector>

#include "ingest/agent/host/child_process.h"

namespace fleetprof::agent {

// A trace instance of our own, which leaves other users of tracefs alone. It is removed when this is destroyed. If the
// agent dies, the kernel stops it and frees its buffers, and a child process removes it; if that dies too, the next
// Create does.
class TraceInstance {
 public:
  // `events` are GROUP/NAME. kNotFound, saying what to change, where tracefs is absent or refused.
  static absl::StatusOr<std::unique_ptr<TraceInstance>> Create(const std::string& tracefs,
                                                               const std::vector<std::string>& events,
                                                               int64_t buffer_kb);
  ~TraceInstance();

  // It records until a CPU's buffer is full, and drops that CPU's later events.
  absl::Status Start() const { return Set("tracing_on", "1"); }
  absl::Status Stop();

  // After Stop. Appends whole lines, of about that size. False after the last.
  absl::StatusOr<bool> Read(size_t bytes, std::string& lines);
  // The events that found no room, and those that were not read.
  uint64_t CountLost() const;

 private:
  explicit TraceInstance(std::string path) : path_(std::move(path)) {}

  absl::Status Configure(const std::vector<std::string>& events, int64_t buffer_kb);
  absl::Status Set(std::string_view file, std::string_view value, bool append = false) const;

  const std::string path_;
  // Tells other agents that it is in use.
  Descriptor lock_;
  Descriptor free_on_close_;
  std::unique_ptr<ChildProcess> remover_;
  Descriptor trace_;
  std::string partial_line_;
  uint64_t events_read_ = 0;
  bool has_read_all_ = false;
};

}  // namespace fleetprof::agent
