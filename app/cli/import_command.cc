#include "app/cli/api_client.h"
#include "app/cli/capture_input.h"
#include "app/cli/terminal.h"
#include "ingest/log/http/http_log.h"
#include "parse/worker/importer.h"

namespace fleetprof {
namespace {

constexpr Nanos kForwardPatience = 60 * kMinute;

// Opens the directory at the first capture, so that a wrong path leaves nothing behind.
class Importer {
 public:
  Importer(std::string path, StoreOptions options, size_t threads)
      : path_(std::move(path)), options_(options), pipeline_(threads) {}

  absl::StatusOr<Exit> Import(const Capture& capture, const pb::SessionHeader& header) {
    if (!claim_) {
      FP_ASSIGN_OR_RETURN(claim_, DataDirectory::Acquire(path_, /*create=*/true));
    }
    if (const auto* held = std::get_if<DataDirectory::HeldByServer>(&*claim_))
      return Forward(capture, header, held->url);
    if (!store_) {
      FP_ASSIGN_OR_RETURN(store_, Store::Open(std::get<0>(*claim_)->store(), options_));
    }
    FP_ASSIGN_OR_RETURN(const std::optional<pb::PartInfo> stored, FindWholeCopy(*store_, header));
    return stored ? ReportStored(*stored, header) : Decode(capture, header);
  }

 private:
  absl::StatusOr<Exit> Decode(const Capture& capture, const pb::SessionHeader& header) {
    CaptureReport report;
    const auto source = [&](const RecordPacker::Emit& emit) -> absl::Status {
      ProgressLine progress("importing " + header.id(), capture.size());
      FP_ASSIGN_OR_RETURN(report, capture.Pack(header, emit, [&](uint64_t done) { progress.Update(done); }));
      return absl::OkStatus();
    };
    FP_ASSIGN_OR_RETURN(const pb::PartInfo part, ImportSession(source, *store_, pipeline_));
    for (const Loss* loss : losses::kAll) {
      const auto count = part.losses().find(std::string(loss->name));
      const bool reported =
          loss == &losses::kUnknownPluginSegments || loss == &losses::kDamagedBytes || loss == &losses::kCaptureDamage;
      if (count != part.losses().end() && !reported)
        PrintWarning(fmt::format("{}: {} {}. {}", header.id(), count->second, loss->name, loss->doc));
    }
    FP_ASSIGN_OR_RETURN(const Exit exit, ReportCapture("imported", header, report));
    return WasDamaged(part) ? Exit::kPartial : exit;
  }

  static bool WasDamaged(const pb::PartInfo& part) {
    return !part.damage().empty() || part.losses().contains(std::string(losses::kMalformedSegments.name));
  }

  static absl::StatusOr<Exit> ReportStored(const pb::PartInfo& stored, const pb::SessionHeader& header) {
    if (stored.session().device() != header.device() || !HasLabels(stored.session().labels(), header.labels())) {
      PrintWarning(fmt::format("{} keeps its device, {}, and its labels; use another --session to store it again",
                               header.id(), stored.session().device()));
    }
    if (WasDamaged(stored)) PrintWarning(fmt::format("{}: the file is damaged; raw_segment says where", header.id()));
    FP_RETURN_IF_ERROR(PrintResult(fmt::format("already stored: {}\n", SessionName(header))));
    return WasDamaged(stored) ? Exit::kPartial : Exit::kSuccess;
  }

  static absl::StatusOr<Exit> Forward(const Capture& capture, const pb::SessionHeader& header, const std::string& url) {
    HttpLogWriter log(url);
    FP_ASSIGN_OR_RETURN(const CaptureReport report, PublishCapture(capture, header, log));
    FP_RETURN_IF_ERROR(ApiClient(url).AwaitSession(header, kForwardPatience));
    return ReportCapture("imported", header, report);
  }

  const std::string path_;
  const StoreOptions options_;
  std::optional<DataDirectory::Claim> claim_;
  std::unique_ptr<Store> store_;
  Pipeline pipeline_;
};

absl::StatusOr<Exit> Import(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const std::string path, arguments.Required("data"));
  FP_ASSIGN_OR_RETURN(const StoreOptions options, ReadStoreOptions(arguments));
  FP_ASSIGN_OR_RETURN(const int64_t threads, ReadThreads(arguments));
  Importer importer(path, options, threads);
  return ForEachCapture(arguments, std::bind_front(&Importer::Import, &importer));
}

}  // namespace

Command ImportCommand() {
  return {"import", "Decode captures straight into a data directory.",
          Join({CaptureFlags(),
                {{"data", "DIR", "The data directory. If a server holds it, the captures are sent to that server."}},
                DecodeFlags()}),
          Import};
}

}  // namespace fleetprof
