// The one way from a question to its data: plan, fetch, and one policy for failures. Whoever computes an answer sees
// neither workers nor replicas.
#pragma once

#include <functional>
#include <mutex>

#include "query/read/planner.h"

namespace fleetprof {

// Which sessions a request is about, and how long workers may take to catch up with the log.
struct Scope {
  pb::Selector selector;
  Nanos wait = 2 * kSecond;
};

// Something to fetch, and where: a planned part, or a summary of a planned day.
struct Wanted {
  pb::Want want;
  const PlannedPart* part = nullptr;
  const PlannedDay* day = nullptr;
};

// One attempt at an answer. What a source fails to give is asked of the next that holds it; what none gives is noted in
// the coverage, and is no failure. Thread-safe.
class Reading {
 public:
  Reading(Plan plan, ColumnCache& cache) : plan_(std::move(plan)), cache_(cache) {}

  const Plan& plan() const { return plan_; }
  // Those that a source holds, in order.
  std::vector<const PlannedPart*> parts() const;

  // Calls `use`, unless the part has been deleted; and again with another copy if that fails for its source's trouble,
  // unless it has set `is_spent`.
  using PartUse = std::function<absl::Status(std::unique_ptr<PartReader> part, bool& is_spent)>;
  absl::Status WithPart(const PlannedPart& part, const PartUse& use);
  // The same with several parts of one session, which are read as one. Each is as it was at one instant.
  using SessionUse = std::function<absl::Status(PartReader& joined, bool& is_spent)>;
  absl::Status WithJoinedParts(const Schema& schema, std::span<const PlannedPart> parts, const SessionUse& use);
  // One for each, which is empty if it is missing. It takes a call for each source, not for each want.
  absl::StatusOr<std::vector<pb::Fetched>> Fetch(std::vector<Wanted> wanted);
  // For a session that failed in the middle, where it is not known which source did. The next plan will tell.
  void NoteUnreadable(const pb::SessionHeader& session, const absl::Status& failure);
  // For a summary that was fetched, but makes no sense.
  void NoteBadSummary(const PlannedDay& day, const absl::Status& failure);

  bool has_failed() const { return has_failed_; }
  // Something has been passed on that cannot be taken back, so there will be no other attempt.
  void Commit() { is_committed_ = true; }
  void Warn(std::string warning);

 private:
  friend class Reader;

  // The failure, if the source has stopped answering. A frozen one must cost one wait, and not one for each part.
  absl::Status TroubleOf(const BlockSource& source);
  void NoteTrouble(BlockSource& source, const absl::Status& failure);
  void NoteMissing(const BlockSource& source, const absl::Status& failure, bool is_summary);
  std::vector<pb::Fetched> FetchFrom(BlockSource& source, const std::vector<pb::Want*>& wants);

  Plan plan_;
  ColumnCache& cache_;
  std::atomic<bool> is_committed_ = false;
  std::mutex mutex_;
  std::map<const BlockSource*, absl::Status> gone_;
  std::atomic<bool> has_failed_ = false;
  bool has_summary_failed_ = false;
};

// Thread-safe. Naming a session that does not exist gives kNotFound, or kUnavailable while it may yet turn up.
class Reader {
 public:
  // Only series can be made of summaries.
  enum class Need : uint8_t { kTables, kSamples, kSeries };

  Reader(DataPlaces places, size_t cache_bytes) : places_(std::move(places)), cache_(cache_bytes) {}

  const DataPlaces& places() const { return places_; }

  // For what the catalog alone can say.
  absl::StatusOr<Plan> List(const Scope& scope) const;
  // Calls `attempt`, and again with a new plan if a source failed: a worker may die, or hand a part over, between the
  // plan and the fetch.
  absl::StatusOr<Coverage> Read(Scope scope, Need need, const std::function<absl::Status(Reading&)>& attempt) const;

  // For lists that every source keeps of its whole store. One whole replica is enough. The plan has no sessions.
  template <typename Request, typename List>
  absl::StatusOr<std::pair<Plan, std::vector<List>>> ListOfAll(
      absl::StatusOr<List> (BlockSource::*list)(const Request&), const Request& request, Nanos wait) const {
    std::mutex mutex;
    std::map<size_t, List> lists;
    FP_ASSIGN_OR_RETURN(Plan plan, AskAll(wait, [&](size_t place, BlockSource& source) -> absl::Status {
                          FP_ASSIGN_OR_RETURN(List own, (source.*list)(request));
                          const std::lock_guard lock(mutex);
                          lists[place] = std::move(own);
                          return absl::OkStatus();
                        }));
    std::vector<List> in_order;
    in_order.reserve(lists.size());
    for (auto& [place, own] : lists) in_order.push_back(std::move(own));
    return std::pair(std::move(plan), std::move(in_order));
  }

 private:
  absl::StatusOr<Plan> AskAll(Nanos wait, const std::function<absl::Status(size_t place, BlockSource&)>& ask) const;

  const DataPlaces places_;
  mutable ColumnCache cache_;
};

}  // namespace fleetprof
