#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "base/status.h"
#include "ingest/capture/ascend_files.h"

namespace fleetprof {

// The files that make one session.
struct CapturePaths {
  // A default for the session's id.
  std::string name;
  std::vector<std::filesystem::path> files;
  // Found in a folder, where other files may lie too, and not named by the user.
  bool found_in_folder = false;
  // In place of `files`, for a MindSpore job.
  std::vector<AscendSlice> slices;
};

// The file's name without its extensions.
std::string SessionIdOfFile(const std::filesystem::path& path);

// Looks into folders, passing over hidden files, and joins the pieces of split captures, which are named
// STEM_YYYYMMDD_HHMMSS_N with N counting up, and the slices of each MindSpore job. Fails on a folder that cannot be
// listed or has no file.
absl::StatusOr<std::vector<CapturePaths>> FindCaptures(const std::vector<std::string>& paths);

}  // namespace fleetprof
