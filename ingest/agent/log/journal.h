#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "ingest/agent/log/line_batch.h"

struct sd_journal;

namespace fleetprof::agent {

// Follows systemd's journal. libsystemd is loaded only now, so the agent runs without it. For one thread.
class Journal {
 public:
  struct Options {
    // Of journal files; or else the machine under `root`, which is empty for this one.
    std::string directory;
    std::string root;
    // With * and ?. Empty for all entries.
    std::vector<std::string> units;
    // The entry to go on after; empty to start with the first. Without it, it starts after the last.
    std::optional<std::string> cursor;
  };

  // kNotFound where there is no libsystemd, or no journal that it may read.
  static absl::StatusOr<std::unique_ptr<Journal>> Open(Options options);
  ~Journal();

  // Once the batch has `enough` lines, the rest is left for the next call.
  absl::Status Poll(LineBatch& batch, size_t enough = SIZE_MAX);
  // Of the last entry that was read; empty if there was none.
  const std::string& cursor() const { return cursor_; }

 private:
  struct Library;

  Journal(const Library& library, std::vector<std::string> units) : library_(library), units_(std::move(units)) {}

  absl::Status Seek(const std::optional<std::string>& cursor);
  void NoteCursor();
  // Of the current entry; empty if it has none.
  std::string Field(const char* name) const;
  // Returns the bytes that it read.
  size_t AddEntry(LineBatch& batch) const;

  const Library& library_;
  const std::vector<std::string> units_;
  sd_journal* journal_ = nullptr;
  std::string cursor_;
  // Whether the next entry may be the one that the cursor names.
  bool may_repeat_ = false;
};

}  // namespace fleetprof::agent
