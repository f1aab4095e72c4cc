#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/status.h"

namespace fleetprof {

// Puts any number of events in order within a fixed amount of memory; the rest waits in a temporary file without a
// name. Those with equal keys keep their order. Add all, then take all; then it may be used again. For one thread.
class EventSorter {
 public:
  using Key = std::pair<int64_t, int64_t>;
  struct Event {
    Key key;
    std::string_view bytes;
  };

  explicit EventSorter(size_t memory_bytes = size_t{32} << 20) : memory_bytes_(memory_bytes) {}

  void Add(Key key, std::string_view bytes);
  // Valid until the next call. Nothing at the end, or after a failure.
  std::optional<Event> Next();
  const absl::Status& status() const { return status_; }

 private:
  struct Header {
    int64_t first = 0;
    int64_t second = 0;
    // In `bytes_`.
    uint32_t offset = 0;
    uint32_t size = 0;
  };
  // A sorted stretch of the file.
  struct Run {
    uint64_t offset = 0;
    uint64_t end = 0;
    std::string buffer;
    size_t used = 0;
    Event event;
  };

  void SortHeld();
  void Spill();
  void Write(std::string& bytes);
  bool Fill(Run& run, size_t size);
  void Advance(size_t index);
  std::optional<Event> NextMerged();

  const size_t memory_bytes_;
  std::vector<Header> held_;
  std::string bytes_;
  bool is_taking_ = false;
  size_t next_ = 0;
  Descriptor file_;
  uint64_t file_bytes_ = 0;
  std::vector<Run> runs_;
  // A heap of each run's next key, but for the run at `next_`.
  std::vector<std::pair<Key, size_t>> earliest_;
  absl::Status status_;
};

}  // namespace fleetprof
