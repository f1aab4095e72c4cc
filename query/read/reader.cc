#include "query/read/reader.h"

#include "base/parallel.h"
#include "query/read/instances.h"
#include "query/read/summary_choice.h"
#include "store/join/joined_part.h"

namespace fleetprof {
namespace {

// Each source is listed at another moment, so a part that moves meanwhile can be missed in both.
bool MayHaveRaced(const Plan& plan) {
  const auto lacks_ended_part = [](const PlannedSession& session) {
    return std::ranges::any_of(session.parts, [](const PlannedPart& part) {
      return part.holders.empty() && part.info.state() != pb::PartInfo::OPEN;
    });
  };
  return (plan.has_changed && !plan.coverage.complete()) ||
         (plan.silent.empty() && std::ranges::any_of(plan.sessions, lacks_ended_part));
}

// Only a summary's page of one name is cached: it never changes, and dashboards ask for it again and again.
std::optional<ColumnCache::Key> CacheKeyOf(const pb::Want& want) {
  if (want.kind() != pb::Want::PAGES || want.filter().names_size() != 1) return std::nullopt;
  const size_t name = std::hash<std::string>()(want.filter().names(0));
  return ColumnCache::Key(GlobalId(want.run(), want.generation()), 0, name >> 32, name);
}

pb::Fetched FailedFetch(const absl::Status& failure) {
  pb::Fetched fetched;
  fetched.set_code(failure.raw_code());
  fetched.set_message(MessageOf(failure));
  return fetched;
}

}  // namespace

std::vector<const PlannedPart*> Reading::parts() const {
  std::vector<const PlannedPart*> parts;
  for (const PlannedSession& session : plan_.sessions) {
    for (const PlannedPart& part : session.parts) {
      if (!part.holders.empty()) parts.push_back(&part);
    }
  }
  return parts;
}

absl::Status Reading::TroubleOf(const BlockSource& source) {
  const std::lock_guard lock(mutex_);
  return gone_.contains(&source) ? gone_.at(&source) : absl::OkStatus();
}

void Reading::NoteTrouble(BlockSource& source, const absl::Status& failure) {
  if (!absl::IsUnavailable(failure) || !TroubleOf(source).ok() || source.Progress({}).ok()) return;
  const std::lock_guard lock(mutex_);
  gone_[&source] = failure;
}

void Reading::NoteMissing(const BlockSource& source, const absl::Status& failure, bool is_summary) {
  const std::lock_guard lock(mutex_);
  has_failed_ = true;
  has_summary_failed_ |= is_summary;
  plan_.coverage.NoteFailure(source.name(), failure);
}

void Reading::NoteBadSummary(const PlannedDay& day, const absl::Status& failure) {
  NoteMissing(*day.source, failure, true);
}

void Reading::Warn(std::string warning) {
  const std::lock_guard lock(mutex_);
  plan_.coverage.warnings.push_back(std::move(warning));
}

absl::Status Reading::WithPart(const PlannedPart& part, const PartUse& use) {
  bool is_spent = false;
  const auto read = [&](BlockSource& source) -> absl::Status {
    FP_RETURN_IF_ERROR(TroubleOf(source));
    FP_ASSIGN_OR_RETURN(std::unique_ptr<PartReader> reader, source.Open(part.ref(), cache_));
    return reader ? use(std::move(reader), is_spent) : absl::OkStatus();
  };
  for (const std::shared_ptr<BlockSource>& source : part.holders) {
    absl::Status outcome = read(*source);
    // It may have been rebuilt or deleted in the middle.
    if (absl::IsNotFound(outcome) && !is_spent) outcome = read(*source);
    if (!IsSourceTrouble(outcome)) return outcome;
    NoteTrouble(*source, outcome);
    if (!is_spent && source != part.holders.back()) continue;
    NoteMissing(*source, Within("session " + SessionName(part.info.session()), outcome), /*is_summary=*/false);
    break;
  }
  return absl::OkStatus();
}

absl::Status Reading::WithJoinedParts(const Schema& schema, std::span<const PlannedPart> parts, const SessionUse& use) {
  PartReaders readers;
  for (const PlannedPart& part : parts) {
    FP_RETURN_IF_ERROR(WithPart(part, [&](std::unique_ptr<PartReader> reader, bool& is_spent) {
      if (parts.size() == 1) return use(*reader, is_spent);
      readers.push_back(std::move(reader));
      return absl::OkStatus();
    }));
  }
  if (readers.empty()) return absl::OkStatus();
  bool is_spent = false;
  const absl::StatusOr<std::unique_ptr<PartReader>> joined = JoinParts(schema, std::move(readers));
  absl::Status outcome = joined.ok() ? use(**joined, is_spent) : joined.status();
  if (!IsSourceTrouble(outcome)) return outcome;
  NoteUnreadable(parts.front().info.session(), outcome);
  return absl::OkStatus();
}

void Reading::NoteUnreadable(const pb::SessionHeader& session, const absl::Status& failure) {
  const std::lock_guard lock(mutex_);
  has_failed_ = true;
  plan_.coverage.NoteFailure("a worker of session " + SessionName(session), failure);
}

std::vector<pb::Fetched> Reading::FetchFrom(BlockSource& source, const std::vector<pb::Want*>& wants) {
  std::vector<pb::Fetched> all;
  all.reserve(wants.size());
  while (all.size() < wants.size()) {
    pb::FetchRequest request;
    for (size_t i = all.size(); i < wants.size(); ++i) *request.add_wants() = *wants[i];
    const absl::Status trouble = TroubleOf(source);
    absl::StatusOr<pb::FetchReply> reply = trouble.ok() ? source.Fetch(request) : trouble;
    if (reply.ok() && (reply->fetched().empty() || reply->fetched_size() > request.wants_size()))
      reply = absl::UnavailableError("its answer is malformed");
    if (reply.ok()) {
      std::ranges::move(*reply->mutable_fetched(), std::back_inserter(all));
    } else {
      NoteTrouble(source, reply.status());
      all.resize(wants.size(), FailedFetch(reply.status()));
    }
  }
  return all;
}

absl::StatusOr<std::vector<pb::Fetched>> Reading::Fetch(std::vector<Wanted> wanted) {
  std::vector<pb::Fetched> all(wanted.size());
  std::vector<size_t> pending;
  for (size_t i = 0; i < wanted.size(); ++i) {
    pb::Want& want = wanted[i].want;
    if (wanted[i].day != nullptr) want.set_run(wanted[i].day->run);
    // A column is named by its store's run, so that no other holder gives another in its place.
    if (wanted[i].part != nullptr && want.kind() != pb::Want::COLUMN) *want.mutable_part() = wanted[i].part->ref();
    const std::optional<ColumnCache::Key> key = CacheKeyOf(want);
    const ColumnPtr cached = key ? cache_.Find(*key) : nullptr;
    if (!cached || !all[i].ParseFromString(cached->bytes)) pending.push_back(i);
  }
  for (size_t attempt = 0; !pending.empty(); ++attempt) {
    std::map<BlockSource*, std::vector<size_t>> by_source;
    for (const size_t i : std::exchange(pending, {})) {
      const auto& source = wanted[i].part != nullptr ? wanted[i].part->holders[attempt] : wanted[i].day->source;
      by_source[source.get()].push_back(i);
    }
    const std::vector<std::pair<BlockSource*, std::vector<size_t>>> shares(by_source.begin(), by_source.end());
    auto replies = InParallel(shares.size(), [&](size_t share) {
      std::vector<pb::Want*> wants;
      for (const size_t i : shares[share].second) wants.push_back(&wanted[i].want);
      return FetchFrom(*shares[share].first, wants);
    });
    for (size_t share = 0; share < shares.size(); ++share) {
      for (size_t place = 0; place < replies[share].size(); ++place) {
        const size_t i = shares[share].second[place];
        absl::Status outcome = StatusOf(replies[share][place]);
        if (outcome.ok()) {
          all[i] = std::move(replies[share][place]);
          if (const auto key = CacheKeyOf(wanted[i].want))
            cache_.Insert(*key, ColumnData{.bytes = all[i].SerializeAsString()});
        } else if (!IsSourceTrouble(outcome)) {
          return outcome;
        } else if (wanted[i].part != nullptr && attempt + 1 < wanted[i].part->holders.size()) {
          pending.push_back(i);
        } else {
          NoteMissing(*shares[share].first, outcome, /*is_summary=*/wanted[i].part == nullptr);
        }
      }
    }
  }
  return all;
}

absl::StatusOr<Plan> Reader::List(const Scope& scope) const {
  const pb::Selector& selector = scope.selector;
  FP_ASSIGN_OR_RETURN(Plan plan, MakePlan(places_, selector, scope.wait));
  if (MayHaveRaced(plan)) {
    FP_ASSIGN_OR_RETURN(plan, MakePlan(places_, selector, scope.wait));
  }
  if (selector.session_id().empty()) return plan;
  if (!plan.sessions.empty()) {
    NoteSessionLosses(plan);
    return plan;
  }
  const std::string name = selector.session_id() + (selector.instance().empty() ? "" : "@" + selector.instance());
  const bool is_narrowed =
      !selector.device().empty() || selector.has_device_matcher() || !selector.label_matchers().empty();
  if (plan.coverage.complete())
    return Error(Code::kNotFound, "there is no session '{}'{}", name, is_narrowed ? " of that device and labels" : "");
  return Error(Code::kUnavailable, "no session '{}' is known, but {}", name, plan.coverage.missing.front().message);
}

absl::StatusOr<Coverage> Reader::Read(Scope scope, Need need,
                                      const std::function<absl::Status(Reading&)>& attempt) const {
  pb::Selector& selector = scope.selector;
  selector.set_is_brief(true);
  if (need == Need::kSeries && selector.session_id().empty()) selector.set_listing(pb::Selector::SUMMARIES);
  for (bool is_first = true;; is_first = false) {
    FP_ASSIGN_OR_RETURN(Plan plan, List(scope));
    if (selector.session_id().empty()) {
      DropCopies(plan);
      NoteSessionLosses(plan);
    }
    NoteHeldBackEvents(plan, /*only_counters=*/need != Need::kTables);
    if (selector.listing() == pb::Selector::SUMMARIES) ChooseSummaries(plan);
    Reading reading(std::move(plan), cache_);
    FP_RETURN_IF_ERROR(attempt(reading));
    if (!reading.has_failed_ || reading.is_committed_ || (!is_first && !reading.has_summary_failed_))
      return std::move(reading.plan_.coverage);
    // Summaries are derived, so no answer need lack anything for theirs.
    if (!is_first) selector.clear_listing();
  }
}

absl::StatusOr<Plan> Reader::AskAll(Nanos wait, const std::function<absl::Status(size_t, BlockSource&)>& ask) const {
  pb::Selector nothing;
  nothing.set_listing(pb::Selector::NOTHING);
  FP_ASSIGN_OR_RETURN(Plan plan, MakePlan(places_, nothing, wait));
  plan.coverage.warnings.clear();
  const auto outcomes = InParallel(plan.sources.size(), [&](size_t i) { return ask(i, *plan.sources[i]); });
  auto failures = plan.silent;
  // The owners of its partitions know all that it did.
  std::erase_if(failures, [](const auto& silent) { return !silent.first->worker().bucket().empty(); });
  std::set<std::string> whole_replicas;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (!outcomes[i].ok()) failures.emplace_back(plan.sources[i], outcomes[i]);
    whole_replicas.insert(plan.sources[i]->worker().replica());
  }
  for (const auto& [source, reason] : failures) whole_replicas.erase(source->worker().replica());
  for (const auto& [source, reason] : failures) {
    if (whole_replicas.empty() &&
        std::ranges::count(plan.coverage.missing, source->name(), &Coverage::Missing::source) == 0)
      plan.coverage.NoteFailure(source->name(), reason);
  }
  return plan;
}

}  // namespace fleetprof
