// Results go to stdout, and everything else to stderr.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/status.h"
#include "base/time.h"

namespace fleetprof {

// Fails if stdout cannot take it, as on a full disk.
absl::Status PrintResult(std::string_view text);
void PrintWarning(std::string_view message);
void PrintError(const absl::Status& failure);

// Whether someone can be asked.
bool IsAtTerminal();
// Anything but yes is no.
bool Confirm(std::string_view question);

// A line that redraws itself, and is gone when this is. Shown only on a terminal, and only once work has taken a while.
class ProgressLine {
 public:
  // `total` is 0 if unknown.
  ProgressLine(std::string_view what, uint64_t total);
  ~ProgressLine();

  // Cheap enough to call for every segment.
  void Update(uint64_t bytes);

 private:
  const std::string what_;
  const uint64_t total_;
  const bool on_terminal_;
  const Nanos start_ = SteadyNow();
  Nanos drawn_ = start_;
};

}  // namespace fleetprof
