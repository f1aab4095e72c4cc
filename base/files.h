// std::filesystem, with failures as values.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace fleetprof {

// "cannot <action> <path>: <what errno says>".
absl::Status ErrnoError(std::string_view action, const std::filesystem::path& path);

absl::Status MakeDirectories(const std::filesystem::path& directory);
// As that, but no other user can enter the last of them if it is new.
absl::Status MakePrivateDirectory(const std::filesystem::path& directory);
// For a directory that is ours alone: also closes one that exists to other users.
absl::Status KeepDirectoryPrivate(const std::filesystem::path& directory);
// Makes its entries survive a power cut.
absl::Status SyncDirectory(const std::filesystem::path& directory);

// Of the files directly in it.
uint64_t DirectorySize(const std::filesystem::path& directory);

// For small files.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);
// Readers see the old content or the new, never a part, also after a power cut. Returns once the new one is durable.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view content, mode_t mode = 0600);

using ByteSink = std::function<absl::Status(std::string_view)>;
// Gives a file's bytes to the sink, in order.
using FileFiller = std::function<absl::Status(const ByteSink&)>;

// Writes what `fill` gives to `partial`, which must not exist, and once that is durable renames it. Gives the size.
absl::StatusOr<uint64_t> WriteThenRename(const std::string& partial, const std::string& path, mode_t mode,
                                         const FileFiller& fill);

}  // namespace fleetprof
