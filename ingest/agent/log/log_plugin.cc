// fleetprof.log: the journal and plain files.
#include "ingest/agent/host/builtin_plugin.h"
#include "ingest/agent/log/file_follower.h"
#include "ingest/agent/log/journal.h"
#include "ingest/agent/log/plugin.h"
#include "proto/profile_names.h"

namespace fleetprof::agent {
namespace {

absl::StatusOr<int64_t> LogRate(const SettingReader& settings) { return settings.Int("rate", 1000, 1, 20'000); }

class LogPlugin final : public BuiltinPlugin {
  absl::StatusOr<std::string> Open() override {
    FP_ASSIGN_OR_RETURN(const int64_t rate, LogRate(settings()));
    batch_.emplace(rate);
    saved_ = writer().checkpoint();
    pb::LogPositions saved;
    if (!saved.ParseFromString(saved_)) saved.Clear();
    const bool from_start = Setting("backlog") == "true";
    const std::vector<std::string> patterns = Settings("files");
    if (!patterns.empty()) files_.emplace(patterns, saved, from_start);
    Journal::Options wanted{Setting("journal-dir"), root(), Settings("units")};
    const bool implies_journal = patterns.empty() || !wanted.directory.empty() || !wanted.units.empty();
    if (Setting("journal", implies_journal ? "true" : "false") == "true") {
      if (saved.has_journal_cursor() || from_start) wanted.cursor = saved.journal_cursor();
      journal_ = Journal::Open(std::move(wanted));
      // The files go on without a journal that the machine does not have.
      if (!files_ || !absl::IsNotFound(journal_.status())) FP_RETURN_IF_ERROR(journal_.status());
    }
    SavePositions();
    return Describe();
  }

  Journal* journal() const { return journal_.ok() ? journal_->get() : nullptr; }

  std::string Describe() const {
    if (!files_) return "the journal";
    if (!journal_.ok()) return fmt::format("{}; {}", files_->Describe(), MessageOf(journal_.status()));
    return (journal() != nullptr ? "the journal, and " : "") + files_->Describe();
  }

  absl::Status Poll() override {
    batch_->Refill(SteadyNow());
    absl::Status read;
    // Half before the files, and then what they leave, so that neither starves the other.
    if (journal() != nullptr && files_) read = journal()->Poll(*batch_, batch_->room() / 2);
    if (files_) files_->Poll(*batch_);
    if (journal() != nullptr && read.ok()) read = journal()->Poll(*batch_);
    if (const pb::LogData data = batch_->Take(); !data.lines().empty() || data.dropped() != 0)
      Write(kLogPlugin, data, BootNow());
    SavePositions();
    writer().Explain(Describe());
    return read;
  }

  void Stop() override { Poll().IgnoreError(); }

  void SavePositions() {
    pb::LogPositions positions;
    if (files_) files_->Save(positions);
    if (journal() != nullptr) positions.set_journal_cursor(journal()->cursor());
    const std::string now = positions.SerializeAsString();
    if (std::exchange(saved_, now) != now) writer().SetCheckpoint(now);
  }

  std::optional<LineBatch> batch_;
  std::optional<FileFollower> files_;
  // Null if it is not wanted.
  absl::StatusOr<std::unique_ptr<Journal>> journal_{nullptr};
  std::string saved_;
};

}  // namespace

std::unique_ptr<Plugin> MakeLogPlugin() { return std::make_unique<LogPlugin>(); }

absl::Status CheckLogSettings(const SettingReader& settings) {
  for (const std::string& pattern : settings.All("files")) {
    if (!pattern.starts_with('/')) return Error(Code::kInvalidArgument, "files: '{}' is no full path", pattern);
  }
  if (settings.Text("journal") == "false" && settings.All("files").empty())
    return absl::InvalidArgumentError("journal: without it and without files, there is nothing to follow");
  return LogRate(settings).status();
}

}  // namespace fleetprof::agent
