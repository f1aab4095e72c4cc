#pragma once

#include <sys/stat.h>

#include <optional>
#include <string>

#include "base/descriptor.h"

namespace fleetprof {

// A file that others control, open for reading. Opening never touches a device or waits for a FIFO.
struct RegularFile {
  Descriptor descriptor;
  // As of its opening.
  struct stat status{};

  // Nothing, with errno set, if it cannot be opened or is no regular file.
  static std::optional<RegularFile> Open(const std::string& path);
  // As a process whose root is that directory would, so that no link leads out of it.
  static std::optional<RegularFile> OpenWithin(const std::string& root, const std::string& path);

  // Shorter at the file's end, or after a failure.
  std::string Read(uint64_t offset, size_t size) const;
};

}  // namespace fleetprof
