#pragma once

#include "ingest/machine/kernel_files.h"

namespace fleetprof {

struct MachineMemory {
  int64_t total_bytes = -1;
  int64_t available_bytes = -1;

  // Nothing if /proc/meminfo lacks either.
  static std::optional<MachineMemory> Read(const std::string& root) {
    MachineMemory memory;
    ForEachKey(ReadText(root + "/proc/meminfo").value_or(""), ':', [&](std::string_view key, std::string_view rest) {
      const int64_t kb = TakeNumber(rest).value_or(-1);
      if (kb < 0 || kb > INT64_MAX >> 12) return;
      if (key == "MemTotal") memory.total_bytes = kb * 1024;
      if (key == "MemAvailable") memory.available_bytes = kb * 1024;
    });
    return memory.total_bytes > 0 && memory.available_bytes >= 0 ? std::optional(memory) : std::nullopt;
  }
};

}  // namespace fleetprof
