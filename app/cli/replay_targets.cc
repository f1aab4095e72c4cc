#include "app/cli/replay_targets.h"

#include <charconv>
#include <set>

#include "app/flags/terminal.h"
#include "base/files.h"
#include "ingest/replay/to_file.h"
#include "ingest/replay/to_log.h"
#include "parse/worker/rebuilder.h"

namespace fleetprof {
namespace {

// Neighbours in the log share a request, so that workers read each stretch about once.
std::vector<std::vector<pb::PartInfo>> BatchesOf(const std::vector<SessionParts>& sessions) {
  constexpr size_t kPartsInARequest = 1000;
  constexpr uint64_t kBytesInARequest = uint64_t{1} << 30;
  std::vector<std::vector<pb::PartInfo>> batches;
  for (auto& [partition, parts] : PartsByPartition(sessions)) {
    std::ranges::sort(parts, {}, &pb::PartInfo::first_offset);
    uint64_t bytes = kBytesInARequest;
    for (const pb::PartInfo& part : parts) {
      if (bytes >= kBytesInARequest || batches.back().size() == kPartsInARequest) {
        batches.emplace_back();
        bytes = 0;
      }
      batches.back().push_back(part);
      bytes += part.segment_bytes();
    }
  }
  return batches;
}

}  // namespace

absl::Status ReplayInWorkers(ReplayJob& job) {
  std::set<std::string> warnings;
  for (std::vector<pb::PartInfo>& batch : BatchesOf(job.sessions)) {
    // Its worker is building it from the log as it is.
    std::erase_if(batch, [](const pb::PartInfo& part) { return part.state() == pb::PartInfo::OPEN; });
    pb::RebuildRequest request;
    for (const pb::PartInfo& part : batch) {
      pb::RebuildRequest::Part& wanted = *request.add_parts();
      wanted.set_key(PartKey(part));
      wanted.set_partition(part.partition());
    }
    pb::RebuildReply reply;
    FP_RETURN_IF_ERROR(job.client.CallInternal("cluster/rebuild", request, reply));
    if (reply.outcomes_size() != request.parts_size()) return absl::InternalError("the server's answer is malformed");
    for (int i = 0; i < reply.outcomes_size(); ++i) {
      const std::string& failure = reply.outcomes(i).failure();
      job.observer.on_progress(batch[i].segment_bytes());
      job.observer.on_part(batch[i], failure.empty() ? absl::OkStatus() : absl::NotFoundError(failure));
    }
    for (const std::string& warning : reply.warnings()) {
      if (warnings.insert(warning).second) PrintWarning(warning);
    }
  }
  job.is_partial = !warnings.empty();
  return absl::OkStatus();
}

absl::Status ReplayIntoDirectory(ReplayJob& job) {
  FP_ASSIGN_OR_RETURN(const StoreOptions options, ReadStoreOptions(job.arguments));
  FP_ASSIGN_OR_RETURN(const int64_t threads, ReadThreads(job.arguments));
  const std::string path = job.arguments.Text("data");
  FP_ASSIGN_OR_RETURN(const DataDirectory::Claim claim, DataDirectory::Acquire(path, /*create=*/true));
  if (const auto* held = std::get_if<DataDirectory::HeldByServer>(&claim)) {
    return Error(Code::kFailedPrecondition, "{} is in use by the server at {}; to replay in place, leave out --data",
                 path, held->url);
  }
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<Store> store, Store::Open(std::get<0>(claim)->store(), options));
  for (const auto& [partition, parts] : PartsByPartition(job.sessions)) {
    FP_ASSIGN_OR_RETURN(const std::vector<absl::Status> outcomes,
                        RebuildParts(job.source, parts, *store, threads, job.observer.on_progress));
    for (size_t i = 0; i < parts.size(); ++i) job.observer.on_part(parts[i], outcomes[i]);
  }
  return absl::OkStatus();
}

absl::Status ReplayIntoFiles(ReplayJob& job) {
  const std::string path = job.arguments.Text("to-file");
  if (path.ends_with('/')) FP_RETURN_IF_ERROR(MakeDirectories(path));
  std::error_code ignored;
  const bool is_directory = std::filesystem::is_directory(path, ignored);
  if (!is_directory && job.sessions.size() > 1) {
    return UsageError(
        fmt::format("{} sessions are chosen, and each needs a file; end --to-file with / to name a directory",
                    job.sessions.size()));
  }
  return ReplayToFiles(job.source, job.sessions, path, is_directory, job.observer);
}

absl::StatusOr<double> ReadSpeed(const Arguments& arguments) {
  const std::string text = arguments.Text("speed");
  if (text == "max") return 0;
  double speed = 0;
  const bool is_number =
      std::from_chars(text.data(), text.data() + text.size(), speed).ptr == text.data() + text.size();
  if (is_number && speed >= 0.001 && speed <= 1e9) return speed;
  return UsageError(fmt::format("--speed is '{}'; use max, or a multiple of the original pace such as 1 or 10", text));
}

absl::Status ReplayOntoTopic(ReplayJob& job) {
  FP_ASSIGN_OR_RETURN(const double speed, ReadSpeed(job.arguments));
  Arguments target = job.arguments;
  if (target.Has("to-brokers")) target.Set("brokers", target.All("to-brokers"), Arguments::Origin::kCommandLine);
  if (!target.Has("brokers")) return UsageError("--to-topic needs --brokers or --to-brokers");
  FP_ASSIGN_OR_RETURN(KafkaOptions kafka, ReadKafkaOptions(target));
  kafka.other_segments_topic = target.Text("to-topic");
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<KafkaLog> log, KafkaLog::Open(kafka));
  return ReplayToLog(job.source, job.sessions, *log, speed, job.observer);
}

}  // namespace fleetprof
