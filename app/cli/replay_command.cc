#include <set>

#include "app/cli/replay_targets.h"
#include "app/flags/terminal.h"
#include "app/server/route_support.h"
#include "base/text.h"

namespace fleetprof {
namespace {

absl::StatusOr<pb::Selector> ReadReplaySelector(const Arguments& arguments) {
  HttpRequest request;
  for (const char* name : {"session", "device", "label", "from", "to"}) {
    for (const std::string& value : arguments.All(name)) request.parameters.emplace(name, ValidUtf8(value));
  }
  FP_RETURN_IF_ERROR(CheckChoice(arguments));
  const absl::StatusOr<Scope> scope = ReadScope(request);
  FP_RETURN_IF_ERROR(UsageError(scope.status()));
  return scope->selector;
}

// Counts what happens to each session, and says so.
class ReplayReport {
 public:
  explicit ReplayReport(bool is_in_place) : is_in_place_(is_in_place) {}

  void Fail(const pb::PartInfo& part, const absl::Status& reason) {
    if (!failed_.insert(SessionName(part.session())).second) return;
    PrintWarning(fmt::format("{} is not replayed: {}{}", SessionName(part.session()), MessageOf(reason),
                             is_in_place_ ? "; any stored copy stays" : ""));
  }

  // Keeps those that can be replayed.
  absl::Status Sift(ReplaySource& source, std::vector<SessionParts>& sessions) {
    for (SessionParts& session : std::exchange(sessions, {})) {
      const absl::Status in_log = source.CheckInLog(session);
      if (absl::IsNotFound(in_log)) {
        Fail(session[0], in_log);
        continue;
      }
      FP_RETURN_IF_ERROR(in_log);
      WarnOfHoles(session);
      const bool is_under_way = is_in_place_ && session[0].state() == pb::PartInfo::OPEN;
      is_under_way ? void(++open_) : sessions.push_back(std::move(session));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Exit> Conclude(const std::vector<SessionParts>& sessions, bool is_dry_run, bool is_partial) const {
    std::string text;
    size_t done = 0;
    uint64_t all_bytes = 0;
    for (const SessionParts& session : sessions) {
      const std::string name = SessionName(session[0].session());
      if (failed_.contains(name)) continue;
      ++done;
      all_bytes += BytesOf(session);
      if (is_dry_run)
        text += fmt::format("{}  {}  {}\n", name, session[0].session().device(), FormatBytes(BytesOf(session)));
    }
    text += fmt::format("{} {}, {}", is_dry_run ? "would replay" : "replayed", Counted(done, "session"),
                        FormatBytes(all_bytes));
    if (open_ != 0) text += fmt::format("; {} still being decoded", Counted(open_, "open session"));
    FP_RETURN_IF_ERROR(PrintResult(text + '\n'));
    if (done + open_ == 0) return Exit::kFailure;
    return failed_.empty() && !has_gaps_ && !is_partial ? Exit::kSuccess : Exit::kPartial;
  }

  static uint64_t BytesOf(const SessionParts& session) {
    uint64_t bytes = 0;
    for (const pb::PartInfo& part : session) bytes += part.segment_bytes();
    return bytes;
  }

 private:
  void WarnOfHoles(const SessionParts& session) {
    const std::string name = SessionName(session[0].session());
    SequenceSet sequences;
    for (const pb::PartInfo& part : session) sequences.Add(part.sequences());
    for (const pb::SequenceRange& gap : sequences.Gaps()) {
      PrintWarning(
          fmt::format("{} lacks records {} to {}, which the log does not have", name, gap.first(), gap.last()));
      has_gaps_ = true;
    }
    if (!is_in_place_ && std::ranges::find(session, pb::PartInfo::CLOSED, &pb::PartInfo::state) == session.end())
      PrintWarning(name + " has no closing record, so it may be cut short");
  }

  const bool is_in_place_;
  bool has_gaps_ = false;
  std::set<std::string> failed_;
  size_t open_ = 0;
};

absl::StatusOr<Exit> Replay(const Arguments& arguments) {
  FP_ASSIGN_OR_RETURN(const pb::Selector selector, ReadReplaySelector(arguments));
  FP_RETURN_IF_ERROR(ReadSpeed(arguments).status());
  FP_ASSIGN_OR_RETURN(std::string target, arguments.OneOf({"to-file", "to-topic", "data"}));
  // A variable or a config file that names the workers' directory must not turn a replay in place into a copy.
  if (target == "data" && !arguments.IsOnCommandLine("data")) target.clear();
  FP_ASSIGN_OR_RETURN(ApiClient client, ApiClient::ConnectToCluster(arguments));
  ReplaySource source(client);
  FP_ASSIGN_OR_RETURN(ReplaySource::Found found, source.FindSessions(selector, /*may_read_log=*/!target.empty()));
  for (const std::string& doubt : found.doubts) PrintWarning("there may be more sessions: " + doubt);
  if (found.sessions.empty()) return absl::NotFoundError("no session matches");
  ReplayReport report(target.empty());
  FP_RETURN_IF_ERROR(report.Sift(source, found.sessions));

  ReplayJob job{arguments, client, source, found.sessions};
  if (!arguments.Switch("dry-run") && !found.sessions.empty()) {
    uint64_t total = 0;
    for (const SessionParts& session : found.sessions) total += ReplayReport::BytesOf(session);
    ProgressLine progress("replaying " + Counted(found.sessions.size(), "session"), total);
    uint64_t done = 0;
    job.observer = {[&](uint64_t bytes) { progress.Update(std::min(done += bytes, total)); },
                    [&](const pb::PartInfo& part, const absl::Status& outcome) {
                      if (!outcome.ok()) report.Fail(part, outcome);
                    }};
    const std::map<std::string, absl::Status (*)(ReplayJob&)> targets = {{"", ReplayInWorkers},
                                                                         {"data", ReplayIntoDirectory},
                                                                         {"to-file", ReplayIntoFiles},
                                                                         {"to-topic", ReplayOntoTopic}};
    FP_RETURN_IF_ERROR(targets.at(target)(job));
  }
  return report.Conclude(found.sessions, arguments.Switch("dry-run"), job.is_partial || !found.doubts.empty());
}

}  // namespace

Command ReplayCommand() {
  return {"replay", "Read sessions from the log again: by default in place, where the workers rebuild them.",
          Join({ApiClient::ClusterFlags(),
                {{"session", "ID", "One session, as ID or ID@INSTANCE."}},
                SelectorFlags(),
                {{"all", "", "Every session.", "", Flag::Kind::kSwitch},
                 {"dry-run", "", "Only list what would be replayed.", "", Flag::Kind::kSwitch},
                 {"to-file", "PATH", "Write an .htrace file; or, into a directory, one for each session."},
                 {"to-topic", "TOPIC", "Append the records to another Kafka topic."},
                 {"to-brokers", "LIST", "That topic's brokers, if they are not --brokers."},
                 {"speed", "N", "For --to-topic: 1 is the original pace, 10 ten times that.", "max"},
                 {"data", "DIR", "Decode into a local store."}},
                DecodeFlags()}),
          Replay};
}

}  // namespace fleetprof
