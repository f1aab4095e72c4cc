#pragma once

#include <deque>
#include <functional>
#include <string>
#include <vector>

#include "query/sql/cells.h"

namespace fleetprof {

// The function at an address of a build, and then those that were inlined in it, outermost first. Empty if it is not
// known. Thread-safe.
using NameAddress = std::function<std::vector<std::string>(std::string_view build_id, uint64_t address)>;

// Gives stored frames the names that the device lacked. For one thread.
class FrameNames {
 public:
  // It may be empty, and must outlive this.
  explicit FrameNames(const NameAddress& name_address) : name_address_(name_address) {}

  // For each row of a StackSource's `frames`, in order: what stands in its place, outermost first.
  std::vector<std::string> Of(const SqlRow& row);

 private:
  const NameAddress& name_address_;
  // Those that were added to the last frame, which the device may have sent too.
  std::deque<std::string> inlined_;
  int64_t stack_ = 0;
  int64_t address_ = 0;
};

}  // namespace fleetprof
