// std::filesystem, with failures as values.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

#include "proto/support/status.h"

namespace fleetprof {

// "cannot <action> <path>: <what errno says>".
absl::Status ErrnoError(std::string_view action, const std::filesystem::path& path);

absl::Status MakeDirectories(const std::filesystem::path& directory);
// Of the files directly in it.
uint64_t DirectorySize(const std::filesystem::path& directory);

// For small files.
absl::StatusOr<std::string> ReadFile(const std::filesystem::path& path);
// Readers see the old content or the new, never a part.
absl::Status ReplaceFile(const std::filesystem::path& path, std::string_view content);

}  // namespace fleetprof
