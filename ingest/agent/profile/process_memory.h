#pragma once

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <string>

#include "base/descriptor.h"

namespace fleetprof::agent {

// Reads another process's memory while that runs on, so nothing that it gives can be trusted.
class ProcessMemory {
 public:
  // Of any of its threads. After a failure, errno has the cause.
  explicit ProcessMemory(int32_t tid) : file_(open(fmt::format("/proc/{}/mem", tid).c_str(), O_RDONLY | O_CLOEXEC)) {}

  bool is_open() const { return static_cast<bool>(file_); }

  // Shorter where the memory ends.
  std::string Read(uint64_t address, size_t size) const {
    std::string bytes(size, '\0');
    bytes.resize(std::max<ssize_t>(0, pread(file_.get(), bytes.data(), size, static_cast<off_t>(address))));
    return bytes;
  }
  // 0 if it cannot be read.
  uint64_t Pointer(uint64_t address) const { return FieldOf<uint64_t>(Read(address, sizeof(uint64_t)), 0); }

  // 0 past the end.
  template <typename Field>
  static Field FieldOf(std::string_view bytes, size_t offset) {
    Field field{};
    if (offset + sizeof(field) <= bytes.size()) bytes.copy(reinterpret_cast<char*>(&field), sizeof(field), offset);
    return field;
  }

 private:
  const Descriptor file_;
};

}  // namespace fleetprof::agent
