// A data directory as one tar file, which docs/formats.md describes.
#pragma once

#include <filesystem>
#include <functional>
#include <string_view>

#include "base/status.h"

namespace fleetprof {

// The directory must not change meanwhile. A failure of `sink` is passed on.
absl::Status WriteBackup(const std::filesystem::path& directory,
                         const std::function<absl::Status(std::string_view)>& sink);

// Fills an empty directory, durably. kDataLoss if the file is cut short or damaged; what was unpacked then stays. The
// file may have been compressed with gzip, xz or zstd. "-" is standard input.
absl::Status UnpackBackup(const std::string& file, const std::filesystem::path& directory);

}  // namespace fleetprof
