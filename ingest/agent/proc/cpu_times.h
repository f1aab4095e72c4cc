#pragma once

#include "base/files.h"
#include "base/time.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {

// Ticks since boot, over all cores.
struct CpuTimes {
  int64_t user = 0;
  int64_t system = 0;
  // With the time spent waiting for a disk, and that which a hypervisor kept.
  int64_t idle = 0;

  int64_t total() const { return WrappingAdd(WrappingAdd(user, system), idle); }

  static absl::StatusOr<CpuTimes> Read(const std::string& root, FileReader& reader) {
    const std::string path = root + "/proc/stat";
    std::optional<std::string_view> text = reader.ReadPiece(path);
    if (!text) return ErrnoError("read", path);
    std::string_view line = TakeUntil(*text, '\n');
    if (TakeWord(line) != "cpu") return Error(Code::kDataLoss, "{} does not start with the line 'cpu'", path);
    CpuTimes times;
    // Guests' time follows, and is part of the users' already.
    for (int64_t* sum : {&times.user, &times.user, &times.system, &times.idle, &times.idle, &times.system,
                         &times.system, &times.idle}) {
      *sum = WrappingAdd(*sum, TakeNumber(line).value_or(0));
    }
    return times;
  }
};

}  // namespace fleetprof::agent
