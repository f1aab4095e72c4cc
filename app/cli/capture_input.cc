#include "app/cli/capture_input.h"

#include "app/flags/terminal.h"
#include "app/server/route_support.h"
#include "base/text.h"
#include "ingest/capture/publish.h"
#include "parse/plugins/registry.h"

namespace fleetprof {
namespace {

absl::StatusOr<std::vector<CapturePaths>> ChooseCaptures(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(std::vector<CapturePaths> captures, FindCaptures(arguments.All("PATH")));
  if (!arguments.Has("session") || captures.size() == 1) return captures;
  CapturePaths joined;
  for (const CapturePaths& capture : captures) {
    if (capture.found_in_folder && absl::IsInvalidArgument(Capture::Open(capture).status())) continue;
    joined.files.insert(joined.files.end(), capture.files.begin(), capture.files.end());
    joined.slices.insert(joined.slices.end(), capture.slices.begin(), capture.slices.end());
  }
  if (joined.files.empty() && joined.slices.empty()) return captures;
  return std::vector{joined};
}

// Returns whether the capture was damaged.
bool WarnOfStored(const pb::SessionHeader& header, const pb::PartInfo& stored) {
  const auto count = [&](const Loss& loss) {
    const auto found = stored.losses().find(std::string(loss.name));
    return found == stored.losses().end() ? 0 : found->second;
  };
  for (const Loss* loss : losses::kAll) {
    // The capture's report says more of these.
    const bool reported =
        loss == &losses::kUnknownPluginSegments || loss == &losses::kDamagedBytes || loss == &losses::kCaptureDamage;
    if (count(*loss) != 0 && !reported)
      PrintWarning(fmt::format("{}: {} {}. {}", header.id(), count(*loss), loss->name, loss->doc));
  }
  return count(losses::kCaptureDamage) != 0 || count(losses::kMalformedSegments) != 0;
}

}  // namespace

Flags CaptureFlags() {
  return {
      {"PATH", "",
       "Captures, traces, profiles or nvidia-smi logs, packed or not; folders of them, or MindSpore jobs; or - "
       "for standard input.",
       "", Flag::Kind::kOperands},
      {"session", "ID", "The session's id; several files then form one session. Default: each file's name"},
      {"device", "NAME", "The device that the capture is from.", "unknown"},
      {"label", "KEY=VALUE", "A label for the session; may be repeated.", "", Flag::Kind::kRepeated},
      {"ascend-type-base", "N",
       "The number of the type BOOL in a MindSpore job: 27 up to 0.5, and 30 from 0.6 to 1.5. Default: what the job "
       "shows"}};
}

absl::StatusOr<pb::SessionHeader> MakeHeader(const Arguments& arguments, const std::string& default_id,
                                             const std::string& instance) {
  pb::SessionHeader header;
  header.set_id(arguments.Has("session") ? arguments.Text("session") : default_id);
  header.set_is_named_after_file(!arguments.Has("session"));
  header.set_instance(instance);
  header.set_device(arguments.Text("device"));
  FP_RETURN_IF_ERROR(UsageError(ParseLabels(arguments.All("label"), *header.mutable_labels())));
  FP_RETURN_IF_ERROR(UsageError(ValidateHeader(header)));
  return header;
}

absl::StatusOr<Exit> ForEachCapture(const Arguments& arguments, const CaptureSink& store,
                                    const std::function<void()>& on_accepted) {
  FP_RETURN_IF_ERROR(MakeHeader(arguments, "any", "any").status());
  FP_ASSIGN_OR_RETURN(const std::vector<CapturePaths> captures, ChooseCaptures(arguments));
  FP_ASSIGN_OR_RETURN(const int64_t type_base,
                      arguments.Has("ascend-type-base") ? arguments.Int("ascend-type-base", 1, 1000) : int64_t{0});
  bool any_stored = false;
  bool any_failed = false;
  bool any_damaged = false;
  for (const CapturePaths& paths : captures) {
    absl::StatusOr<Capture> capture = Capture::Open(paths, type_base, on_accepted);
    if (capture.ok()) capture->ReadLocalSymbols();
    if (paths.found_in_folder && absl::IsInvalidArgument(capture.status())) {
      PrintWarning("skipped " + MessageOf(capture.status()));
    } else if (!capture.ok()) {
      PrintError(capture.status());
      any_failed = true;
    } else {
      FP_ASSIGN_OR_RETURN(const pb::SessionHeader header, MakeHeader(arguments, paths.name, capture->instance()));
      FP_ASSIGN_OR_RETURN(const Exit exit, store(*capture, header));
      any_stored = true;
      any_damaged |= exit == Exit::kPartial;
    }
  }
  if (any_failed) return Exit::kFailure;
  if (!any_stored) return absl::NotFoundError("none of the files is a capture");
  return any_damaged ? Exit::kPartial : Exit::kSuccess;
}

absl::StatusOr<Exit> ReportCapture(std::string_view verb, const pb::SessionHeader& header, const CaptureReport& report,
                                   const std::optional<pb::PartInfo>& stored) {
  const bool stored_damage = stored && WarnOfStored(header, *stored);
  for (const auto& [plugin, segments] : report.segments_by_plugin) {
    if (FindPlugin(plugin) != nullptr || Envelope{.plugin = plugin}.is_config()) continue;
    const std::string what = plugin.empty() ? "cannot be read" : fmt::format("of {} have no decoder", plugin);
    PrintWarning(fmt::format("{}: {} segment(s) {}; they are kept in raw_segment", header.id(), segments, what));
  }
  for (const pb::Damage& damage : report.damage) {
    PrintWarning(fmt::format("{}: at byte {}, {}; skipped {} bytes", header.id(), damage.offset(), damage.reason(),
                             damage.bytes()));
  }
  if (report.damage.size() == CaptureReport::kMaxListed) {
    PrintWarning(
        fmt::format("{}: skipped {} bytes in all; raw_segment has every place", header.id(), report.damaged_bytes));
  }
  FP_RETURN_IF_ERROR(PrintResult(
      fmt::format("{} {}: {} segments, {}\n", verb, SessionName(header), report.segments, FormatBytes(report.bytes))));
  return stored_damage || !report.damage.empty() || report.segments_by_plugin.contains("") ? Exit::kPartial
                                                                                           : Exit::kSuccess;
}

absl::StatusOr<Exit> ReportAlreadyStored(const pb::PartInfo& stored) {
  const pb::SessionHeader& header = stored.session();
  const bool damaged = WarnOfStored(header, stored);
  if (damaged) PrintWarning(fmt::format("{}: the file is damaged; raw_segment says where", header.id()));
  FP_RETURN_IF_ERROR(PrintResult(fmt::format("already stored: {}\n", SessionName(header))));
  return damaged ? Exit::kPartial : Exit::kSuccess;
}

std::optional<pb::PartInfo> FindUpToDateCopy(ApiClient& server, pb::SessionHeader& header) {
  std::optional<pb::PartInfo> stored = server.FindWholeSession(header);
  if (stored) header.set_id(stored->session().id());
  return stored && Relabelled(stored->session(), header) ? std::nullopt : stored;
}

absl::StatusOr<CaptureReport> PublishCapture(const Capture& capture, const pb::SessionHeader& header, LogWriter& log) {
  ProgressLine progress("publishing " + header.id(), capture.size());
  return SendCapture(capture, header, log, [&](uint64_t done) { progress.Update(done); });
}

}  // namespace fleetprof
