#include "ingest/replay/to_file.h"

#include "ingest/delivery/htrace_writer.h"
#include "proto/record_view.h"

namespace fleetprof {
namespace {

// One session's file, which is open only from its first record to its last.
class SessionFile {
 public:
  SessionFile(const SessionParts& parts, std::filesystem::path path) : parts_(parts), path_(std::move(path)) {
    SequenceSet all;
    for (const pb::PartInfo& part : parts) all.Add(part.sequences());
    ranges_ = all.Ranges();
    next_ = ranges_[0].first();
  }
  SessionFile(const SessionFile&) = delete;
  ~SessionFile() {
    std::error_code ignored;
    if (writer_) std::filesystem::remove(path_, ignored);
  }

  // Records may have reached the log out of order.
  absl::Status Add(uint64_t sequence, std::string record) {
    if (is_whole() || sequence < next_) return absl::OkStatus();
    if (!writer_) {
      FP_ASSIGN_OR_RETURN(writer_, HtraceWriter::Create(path_, parts_[0].session().clocks(), parts_[0].session()));
    }
    early_.emplace(sequence, std::move(record));
    while (!is_whole() && early_.contains(next_)) {
      FP_RETURN_IF_ERROR(Write(early_.extract(next_).mapped()));
      range_ += next_ == ranges_[range_].last() ? 1 : 0;
      if (!is_whole()) next_ = std::max(next_ + 1, ranges_[range_].first());
    }
    if (!is_whole()) return absl::OkStatus();
    FP_RETURN_IF_ERROR(writer_->Close(std::max<Nanos>(WrappingSub(parts_.back().end_ns(), parts_[0].start_ns()), 1)));
    writer_.reset();
    return absl::OkStatus();
  }

 private:
  bool is_whole() const { return range_ == ranges_.size(); }

  absl::Status Write(const std::string& bytes) {
    FP_ASSIGN_OR_RETURN(const RecordView record, ParseRecord(bytes));
    for (const SegmentView& segment : record.segments) {
      if (!segment.damage.empty()) continue;
      if (!segment.is_fragment()) {
        FP_RETURN_IF_ERROR(writer_->AddWrapped(segment.data));
        continue;
      }
      if (segment.fragment_start != fragments_.size() || segment.offset != fragments_offset_) fragments_.clear();
      if (segment.fragment_start != fragments_.size() || segment.whole_size > kMaxSegmentBytes) continue;
      fragments_offset_ = segment.offset;
      fragments_ += segment.data;
      if (fragments_.size() == segment.whole_size)
        FP_RETURN_IF_ERROR(writer_->AddWrapped(std::exchange(fragments_, {})));
    }
    return absl::OkStatus();
  }

  const SessionParts& parts_;
  const std::filesystem::path path_;
  SequenceRanges ranges_;
  int range_ = 0;
  uint64_t next_ = 0;
  std::map<uint64_t, std::string> early_;
  std::string fragments_;
  uint64_t fragments_offset_ = 0;
  std::unique_ptr<HtraceWriter> writer_;
};

}  // namespace

absl::Status ReplayToFiles(LogReader& log, const std::vector<SessionParts>& sessions, const std::filesystem::path& path,
                           bool into_directory, const ReplayObserver& observer) {
  std::map<std::string, SessionFile> files;
  for (const SessionParts& session : sessions) {
    const std::string name = SessionName(session[0].session());
    files.try_emplace(name, session, into_directory ? path / (name + ".htrace") : path);
  }
  for (const auto& [partition, parts] : PartsByPartition(sessions)) {
    PartScanner scanner(log, parts);
    while (true) {
      FP_ASSIGN_OR_RETURN(std::optional<PartScanner::Record> record, scanner.Next());
      if (!record) break;
      observer.on_progress(record->message.data().size());
      SessionFile& file = files.at(SessionName(parts[record->part].session()));
      FP_RETURN_IF_ERROR(file.Add(record->sequence, std::move(*record->message.mutable_data())));
    }
    for (size_t i = 0; i < parts.size(); ++i) observer.on_part(parts[i], scanner.Outcome(i));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
