#pragma once

#include <filesystem>
#include <functional>
#include <memory>

#include "base/time.h"
#include "ingest/capture/byte_source.h"

namespace fleetprof {

// The path "-" is standard input.
inline constexpr char kStandardInput[] = "-";

// A file that can be read more than once. Pipes are first copied to a temporary file, which needs no cleaning up.
class InputFile {
 public:
  static absl::StatusOr<InputFile> Open(const std::filesystem::path& path);

  // Reads from the start up to the size that the file had when it was opened, so that all readers see the same bytes.
  std::unique_ptr<ByteSource> Read() const;
  uint64_t size() const { return size_; }

 private:
  InputFile(std::shared_ptr<const int> descriptor, uint64_t size) : descriptor_(std::move(descriptor)), size_(size) {}

  std::shared_ptr<const int> descriptor_;
  uint64_t size_;
};

struct FollowOptions {
  // A file counts as finished when it has not grown for this long. A pipe ends only when it is closed.
  Nanos idle_timeout = kMinute;
  // Called before each pause, and now and then during a steady flow. Returning false ends the input.
  std::function<bool()> on_wait;
};

// Reads a file or pipe that is still being written. A capture also ends once its header says that it is finished.
absl::StatusOr<std::unique_ptr<ByteSource>> FollowFile(const std::filesystem::path& path, FollowOptions options);

}  // namespace fleetprof
