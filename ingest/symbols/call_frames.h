#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string_view>

struct Elf;

namespace fleetprof {

// A file's .eh_frame, in memory: it holds no descriptor, which would keep a container's files from going. For one
// thread.
class CallFrames {
 public:
  // Takes one reference to `elf`, which must have read all that libdw needs of it.
  CallFrames(Elf* elf, std::string_view index, uint64_t index_address, std::string_view entries,
             uint64_t entries_address);
  ~CallFrames();
  CallFrames(const CallFrames&) = delete;
  CallFrames& operator=(const CallFrames&) = delete;

  // Another reference, for libdw to end.
  Elf* Share() const;
  // The start of the function around an address, which is known even if the file is stripped.
  std::optional<uint64_t> FunctionAt(uint64_t address) const;
  size_t bytes() const { return index_.size() + entries_.size(); }

 private:
  Elf* const elf_;
  // .eh_frame_hdr and .eh_frame.
  const std::string_view index_;
  const uint64_t index_address_;
  const std::string_view entries_;
  const uint64_t entries_address_;
};

}  // namespace fleetprof
