#include "ingest/log/part_scanner.h"

#include "proto/record_view.h"

namespace fleetprof {

absl::Status CheckInLog(const pb::PartInfo& part, Offset oldest) {
  if (part.partition() == kNoPartition) return absl::NotFoundError("it was imported, and has no log");
  if (part.first_offset() >= oldest) return absl::OkStatus();
  return Error(Code::kNotFound, "the log no longer has offsets {} to {} of partition {}", part.first_offset(),
               std::min(oldest - 1, part.last_offset()), part.partition());
}

PartScanner::PartScanner(LogReader& log, std::vector<pb::PartInfo> parts) : log_(log), parts_(std::move(parts)) {
  for (size_t i = 0; i < parts_.size(); ++i) {
    FP_CHECK(parts_[i].partition() == parts_[0].partition());
    readings_.push_back({SequenceSet(parts_[i].sequences())});
    if (parts_[i].partition() != kNoPartition) unfinished_.emplace(SessionKey(parts_[i].session()), i);
  }
}

absl::StatusOr<std::optional<PartScanner::Record>> PartScanner::Next() {
  while (true) {
    while (next_in_page_ < page_.messages_size()) {
      if (std::optional<Record> record = Claim(*page_.mutable_messages(next_in_page_++))) return record;
    }
    FP_ASSIGN_OR_RETURN(const bool has_more, ReadPage());
    if (!has_more) return std::nullopt;
  }
}

absl::StatusOr<bool> PartScanner::ReadPage() {
  std::erase_if(unfinished_, [&](const auto& entry) { return parts_[entry.second].last_offset() < page_.next(); });
  if (unfinished_.empty()) return false;
  pb::LogRange range;
  range.set_partition(parts_[0].partition());
  range.set_begin(std::numeric_limits<Offset>::max());
  for (const auto& [key, part] : unfinished_) {
    range.set_begin(std::min(range.begin(), std::max(parts_[part].first_offset(), page_.next())));
    range.set_end(std::max(range.end(), parts_[part].last_offset() + 1));
  }
  if (unfinished_.size() == 1) range.set_session_id(parts_[unfinished_.begin()->second].session().id());
  FP_ASSIGN_OR_RETURN(page_, log_.ReadPage(range));
  next_in_page_ = 0;
  std::erase_if(unfinished_, [&](const auto& entry) {
    return readings_[entry.second].seen.size() == 0 && parts_[entry.second].first_offset() < page_.oldest();
  });
  return page_.next() > range.begin();
}

std::optional<PartScanner::Record> PartScanner::Claim(pb::LogMessage& message) {
  const absl::StatusOr<RecordView> view = ParseRecord(message.data());
  if (!view.ok() || view->is_control()) return std::nullopt;
  for (auto [it, end] = unfinished_.equal_range(SessionKey(view->session)); it != end; ++it) {
    const size_t index = it->second;
    const pb::PartInfo& part = parts_[index];
    Reading& reading = readings_[index];
    const bool is_first = reading.seen.size() == 0;
    // The time tells a record from one at the same offset of a topic that was made anew.
    const bool fits = is_first
                          ? message.offset() == part.first_offset() && message.receipt_ns() == part.first_receipt_ns()
                          : message.offset() <= part.last_offset();
    if (!fits || !reading.wanted.Holds(view->sequence) || reading.seen.Holds(view->sequence)) continue;
    reading.seen.Add(view->sequence, view->sequence);
    const bool is_last = reading.seen == reading.wanted;
    if (is_last) unfinished_.erase(it);
    return Record{index, view->sequence, is_first, is_last, std::move(message)};
  }
  return std::nullopt;
}

void PartScanner::Skip(size_t part) {
  std::erase_if(unfinished_, [&](const auto& entry) { return entry.second == part; });
}

absl::Status PartScanner::Outcome(size_t part) const {
  if (readings_[part].seen == readings_[part].wanted) return absl::OkStatus();
  const pb::PartInfo& info = parts_[part];
  FP_RETURN_IF_ERROR(CheckInLog(info, page_.oldest()));
  return Error(Code::kNotFound, "offsets {} to {} of partition {} no longer hold its records; was the topic made anew?",
               info.first_offset(), info.last_offset(), info.partition());
}

}  // namespace fleetprof
