#include <future>

#include "app/cli/api_client.h"
#include "app/cli/capture_input.h"
#include "app/flags/terminal.h"
#include "parse/worker/importer.h"

namespace fleetprof {
namespace {

constexpr Nanos kForwardPatience = 60 * kMinute;

// Opens the directory at the first capture, so that a wrong path leaves nothing behind.
class Importer {
 public:
  Importer(const Arguments& arguments, std::string path, StoreOptions options, size_t threads)
      : arguments_(arguments), path_(std::move(path)), options_(std::move(options)), pipeline_(threads) {}

  // Opening mostly waits for the disk, so it runs beside the hashing of the capture.
  void BeginOpening() {
    if (!opened_.valid()) opened_ = std::async(std::launch::async, &Importer::Open, this);
  }

  absl::StatusOr<Exit> Import(const Capture& capture, pb::SessionHeader header) {
    capture.AddOrigin(header);
    BeginOpening();
    FP_RETURN_IF_ERROR(opened_.get());
    if (const auto* held = std::get_if<DataDirectory::HeldByServer>(&*claim_)) return Forward(capture, header, *held);
    FP_ASSIGN_OR_RETURN(const std::optional<pb::PartInfo> stored, ClaimWholeCopy(*store_, header));
    return stored ? ReportAlreadyStored(*stored) : Decode(capture, header);
  }

 private:
  absl::Status Open() {
    FP_ASSIGN_OR_RETURN(claim_, DataDirectory::Acquire(path_, /*create=*/true));
    if (std::holds_alternative<DataDirectory::HeldByServer>(*claim_)) return absl::OkStatus();
    FP_ASSIGN_OR_RETURN(store_, Store::Open(std::get<0>(*claim_)->store(), options_));
    return absl::OkStatus();
  }

  absl::StatusOr<Exit> Decode(const Capture& capture, const pb::SessionHeader& header) {
    CaptureReport report;
    const auto source = [&](const RecordPacker::Emit& emit) -> absl::Status {
      ProgressLine progress("importing " + header.id(), capture.size());
      FP_ASSIGN_OR_RETURN(report, capture.Pack(header, emit, [&](uint64_t done) { progress.Update(done); }));
      return absl::OkStatus();
    };
    FP_ASSIGN_OR_RETURN(const pb::PartInfo part, ImportSession(source, *store_, pipeline_));
    return ReportCapture("imported", header, report, part);
  }

  absl::StatusOr<Exit> Forward(const Capture& capture, pb::SessionHeader header,
                               const DataDirectory::HeldByServer& server) {
    FP_ASSIGN_OR_RETURN(ApiClient api, ApiClient::ConnectToHolder(arguments_, server));
    if (const std::optional<pb::PartInfo> stored = FindUpToDateCopy(api, header)) return ReportAlreadyStored(*stored);
    FP_ASSIGN_OR_RETURN(const CaptureReport report, PublishCapture(capture, header, *api.OpenLog()));
    const absl::StatusOr<pb::PartInfo> stored = api.AwaitSession(header, kForwardPatience);
    // A worker of a cluster holds the directory, and the session goes to whichever owns its partition.
    if (absl::IsNotFound(stored.status())) return ReportCapture("published", header, report, std::nullopt);
    FP_RETURN_IF_ERROR(stored.status());
    return ReportCapture("imported", header, report, *stored);
  }

  const Arguments& arguments_;
  const std::string path_;
  const StoreOptions options_;
  std::optional<DataDirectory::Claim> claim_;
  std::unique_ptr<Store> store_;
  Pipeline pipeline_;
  // Last, since its end waits for Open.
  std::shared_future<absl::Status> opened_;
};

absl::StatusOr<Exit> Import(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const std::string path, arguments.Required("data"));
  FP_ASSIGN_OR_RETURN(const StoreOptions options, ReadStoreOptions(arguments));
  FP_ASSIGN_OR_RETURN(const int64_t threads, ReadThreads(arguments));
  Importer importer(arguments, path, options, threads);
  return ForEachCapture(arguments, std::bind_front(&Importer::Import, &importer), [&] { importer.BeginOpening(); });
}

}  // namespace

Command ImportCommand() {
  return {"import", "Decode captures straight into a data directory.",
          Join({CaptureFlags(),
                {{"data", "DIR", "The data directory. If a server holds it, the captures are sent to that server."}},
                CredentialFlags(),
                DecodeFlags()}),
          Import};
}

}  // namespace fleetprof
