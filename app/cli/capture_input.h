// What import and publish have in common.
#pragma once

#include <functional>

#include "app/cli/api_client.h"
#include "ingest/capture/capture.h"
#include "ingest/capture/find_captures.h"
#include "ingest/log/log.h"

namespace fleetprof {

// The paths, --session, --device and --label.
Flags CaptureFlags();

absl::StatusOr<pb::SessionHeader> MakeHeader(const Arguments& arguments, const std::string& default_id,
                                             const std::string& instance);

// Calls `store` for each capture. One that fails does not stop the others, unless the destination is what failed.
using CaptureSink = std::function<absl::StatusOr<Exit>(const Capture& capture, const pb::SessionHeader& header)>;
absl::StatusOr<Exit> ForEachCapture(const Arguments& arguments, const CaptureSink& store,
                                    const std::function<void()>& on_accepted = nullptr);

// Both print one line of result, and warnings. `stored` has the session's device, labels and losses, where known.
absl::StatusOr<Exit> ReportCapture(std::string_view verb, const pb::SessionHeader& header, const CaptureReport& report,
                                   const std::optional<pb::PartInfo>& stored);
absl::StatusOr<Exit> ReportAlreadyStored(const pb::PartInfo& stored);

// The server's copy of the capture, unless it has none or that needs other labels. `header` takes the copy's id.
std::optional<pb::PartInfo> FindUpToDateCopy(ApiClient& server, pb::SessionHeader& header);

// Sends a capture to a log, with progress.
absl::StatusOr<CaptureReport> PublishCapture(const Capture& capture, const pb::SessionHeader& header, LogWriter& log);

}  // namespace fleetprof
