#pragma once

#include <filesystem>

#include "ingest/replay/replayed_session.h"

namespace fleetprof {

// Writes each session as an .htrace file, whose segments are those that were published, in their order. With
// `into_directory`, `path` gets a file ID@INSTANCE.htrace for each; otherwise there must be one session. A session that
// the log does not have whole leaves no file. Bytes that a capture's reader had to skip are left out.
absl::Status ReplayToFiles(LogReader& log, const std::vector<SessionParts>& sessions, const std::filesystem::path& path,
                           bool into_directory, const ReplayObserver& observer);

}  // namespace fleetprof
