#include "parse/worker/rebuilder.h"

#include <numeric>

#include "ingest/log/part_scanner.h"
#include "parse/worker/open_part.h"
#include "parse/worker/record_job.h"

namespace fleetprof {
namespace {

// One read of the log. Parts that start while memory is short wait for the next.
class RebuildPass {
 public:
  RebuildPass(LogReader& log, std::vector<pb::PartInfo> parts, Store& store, size_t threads)
      : parts_(std::move(parts)),
        scanner_(log, parts_),
        store_(store),
        open_(parts_.size()),
        is_postponed_(parts_.size()),
        pipeline_(threads) {}

  absl::Status Run(const std::function<void(uint64_t bytes)>& on_progress) {
    size_t under_way = 0;
    while (failure_.status().ok()) {
      FP_ASSIGN_OR_RETURN(std::optional<PartScanner::Record> record, scanner_.Next());
      if (!record) break;
      if (record->is_first && under_way != 0 && !store_.open_parts().HasRoomFor(0)) {
        is_postponed_[record->part] = true;
        scanner_.Skip(record->part);
        continue;
      }
      under_way += (record->is_first ? 1 : 0) - (record->is_last ? 1 : 0);
      on_progress(record->message.data().size());
      Submit(*record);
    }
    pipeline_.Drain();
    FP_RETURN_IF_ERROR(failure_.status());
    return store_.Sync();
  }

  // Nothing if it was postponed.
  std::optional<absl::Status> Outcome(size_t part) const {
    return is_postponed_[part] ? std::nullopt : std::optional(scanner_.Outcome(part));
  }

 private:
  void Submit(PartScanner::Record& found) {
    const RecordPlace place{parts_[found.part].partition(), found.message.offset(), found.message.receipt_ns()};
    const auto apply = [this, place, index = found.part, is_last = found.is_last](
                           absl::StatusOr<DecodedRecord>& record, const SharedBytes& /*bytes*/) -> absl::Status {
      FP_RETURN_IF_ERROR(record.status());
      std::unique_ptr<OpenPart>& part = open_[index];
      if (!part) {
        FP_ASSIGN_OR_RETURN(part, OpenPart::Begin(store_, parts_[index], /*is_listed=*/false));
      }
      pb::WorkerCounters unused;
      FP_RETURN_IF_ERROR(part->Accept(*record, place, unused));
      if (!is_last) return absl::OkStatus();
      const bool is_closed = parts_[index].state() == pb::PartInfo::CLOSED;
      return std::exchange(part, nullptr)
          ->End(is_closed ? pb::PartInfo::CLOSED : pb::PartInfo::SEALED, unused)
          .status();
    };
    pipeline_.Submit(static_cast<int>(found.part % 16),
                     MakeRecordJob(place, std::move(*found.message.mutable_data()), failure_, apply));
  }

  const std::vector<pb::PartInfo> parts_;
  PartScanner scanner_;
  Store& store_;
  std::vector<std::unique_ptr<OpenPart>> open_;
  std::vector<bool> is_postponed_;
  FirstFailure failure_;
  // Last, so that its jobs end before what they use.
  Pipeline pipeline_;
};

}  // namespace

absl::StatusOr<std::vector<absl::Status>> RebuildParts(LogReader& log, const std::vector<pb::PartInfo>& parts,
                                                       Store& store, size_t threads,
                                                       const std::function<void(uint64_t bytes)>& on_progress) {
  std::vector<absl::Status> outcomes(parts.size());
  std::vector<size_t> waiting(parts.size());
  std::iota(waiting.begin(), waiting.end(), 0);
  while (!waiting.empty()) {
    const std::vector<size_t> chosen = std::exchange(waiting, {});
    std::vector<pb::PartInfo> infos(chosen.size());
    std::ranges::transform(chosen, infos.begin(), [&](size_t index) { return parts[index]; });
    RebuildPass pass(log, std::move(infos), store, threads);
    FP_RETURN_IF_ERROR(pass.Run(on_progress));
    for (size_t i = 0; i < chosen.size(); ++i) {
      const std::optional<absl::Status> outcome = pass.Outcome(i);
      outcome ? void(outcomes[chosen[i]] = *outcome) : waiting.push_back(chosen[i]);
    }
  }
  return outcomes;
}

absl::StatusOr<pb::RebuildReply> RebuildListedParts(LogReader& log, const pb::RebuildRequest& request, Store& store,
                                                    size_t threads) {
  std::map<Partition, std::vector<pb::PartInfo>> by_partition;
  for (const pb::RebuildRequest::Part& wanted : request.parts()) {
    FP_ASSIGN_OR_RETURN(const std::optional<pb::CatalogEntry> entry, store.catalog().Find(wanted.key()));
    if (entry && (entry->generation() != 0 || request.even_if_not_held()))
      by_partition[entry->part().partition()].push_back(entry->part());
  }
  pb::RebuildReply reply;
  for (const auto& [partition, parts] : by_partition) {
    FP_ASSIGN_OR_RETURN(const std::vector<absl::Status> outcomes,
                        RebuildParts(log, parts, store, threads, [](uint64_t) {}));
    for (size_t i = 0; i < parts.size(); ++i) {
      pb::RebuildReply::Outcome& outcome = *reply.add_outcomes();
      outcome.set_key(PartKey(parts[i]));
      outcome.set_failure(MessageOf(outcomes[i]));
    }
  }
  return reply;
}

}  // namespace fleetprof
