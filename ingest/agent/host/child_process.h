#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/status.h"
#include "base/time.h"

namespace fleetprof::agent {

// A program whose standard output a plugin reads. It is killed when this is destroyed.
class ChildProcess {
 public:
  // With kInput the pipe is its standard input instead, which ends only when the agent dies.
  enum class Pipe : uint8_t { kOutput, kInput };

  // Looks for the program in PATH, unless its name has a slash.
  static absl::StatusOr<std::unique_ptr<ChildProcess>> Spawn(std::vector<std::string> command,
                                                             Pipe pipe = Pipe::kOutput);
  ~ChildProcess();

  // Appends what comes within `timeout`, up to about `max_bytes`. False once the output has ended.
  bool Read(Nanos timeout, size_t max_bytes, std::string& output);

 private:
  ChildProcess(pid_t pid, Descriptor output) : pid_(pid), output_(std::move(output)) {}

  const pid_t pid_;
  const Descriptor output_;
};

}  // namespace fleetprof::agent
