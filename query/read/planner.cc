#include "query/read/planner.h"

#include <algorithm>
#include <map>
#include <set>
#include <thread>

#include "base/parallel.h"
#include "base/text.h"
#include "query/read/instances.h"
#include "query/read/summary_choice.h"

namespace fleetprof {
namespace {

using Listings = std::vector<absl::StatusOr<pb::PartList>>;

// For each partition, the node that vouches for its list: of those that have read to its end one that lost nothing,
// or else the one that has read furthest.
struct BestReader {
  size_t node = 0;
  pb::PartitionProgress progress;
};
using BestReaders = std::map<Partition, BestReader>;

Offset EndOf(const EndOffsets& ends, Partition partition) {
  const auto found = ends.find(partition);
  return found == ends.end() ? 0 : found->second;
}

void Consider(size_t node, const pb::Progress& progress, const EndOffsets& ends, BestReaders& best_readers) {
  for (const pb::PartitionProgress& partition : progress.partitions()) {
    const auto merit = [end = EndOf(ends, partition.partition())](const pb::PartitionProgress& p) {
      return std::tuple(std::min(p.next_offset(), end), p.lost().empty(), p.history_gap().empty(), !p.is_restoring(),
                        !p.has_acknowledged_losses(), p.next_offset());
    };
    const auto [held, is_first] = best_readers.try_emplace(partition.partition(), BestReader{node, partition});
    if (!is_first && merit(partition) > merit(held->second.progress)) held->second = {node, partition};
  }
}

bool UsesBucket(const DataPlaces& places, const Sources& nodes) {
  return places.has_bucket ||
         std::ranges::any_of(nodes, [](const auto& node) { return !node->worker().bucket().empty(); });
}

bool IsCaughtUp(const BestReaders& best_readers, const EndOffsets& ends, bool has_bucket) {
  return std::ranges::all_of(ends, [&](const auto& end) {
    const auto best = best_readers.find(end.first);
    if (best == best_readers.end()) return end.second == 0 && !has_bucket;
    return best->second.progress.next_offset() >= end.second && !best->second.progress.is_restoring();
  });
}

// Looks for the nodes anew each time, since one that is just starting may be the one that is awaited.
absl::Status AwaitSources(const DataPlaces& places, const EndOffsets& ends, Nanos deadline, Plan& plan) {
  for (Nanos pause = kMillisecond;; pause = std::min(2 * pause, 100 * kMillisecond)) {
    FP_ASSIGN_OR_RETURN(const Sources nodes, places.sources());
    const auto answers = InParallel(nodes.size(), [&](size_t i) { return nodes[i]->Progress({}); });
    BestReaders best_readers;
    for (size_t i = 0; i < nodes.size(); ++i) Consider(i, answers[i].value_or(pb::Progress()), ends, best_readers);
    plan.has_bucket = UsesBucket(places, nodes);
    if (IsCaughtUp(best_readers, ends, plan.has_bucket) || SteadyNow() >= deadline) {
      for (size_t i = 0; i < nodes.size(); ++i)
        answers[i].ok() ? plan.sources.push_back(nodes[i]) : plan.silent.push_back({nodes[i], answers[i].status()});
      return absl::OkStatus();
    }
    std::this_thread::sleep_for(std::chrono::nanoseconds(pause));
  }
}

// What only such a node has shows up as a partition without a worker, or a part without a holder; but not what was
// imported into it, or what the replica that vouches has lost.
void NoteSilence(const BlockSource& node, const absl::Status& reason, const BestReaders& best_readers, Plan& plan) {
  const std::string message = fmt::format("{} is not answering: {}", node.name(), MessageOf(reason));
  const auto may_know_less = [&](const auto& entry) {
    const BestReader& best = entry.second;
    return best.progress.has_acknowledged_losses() &&
           plan.sources[best.node]->worker().replica() != node.worker().replica();
  };
  if (node.worker().holds_imports()) {
    plan.coverage.missing.push_back(
        {"worker", message + "; it holds imported sessions", kNoPartition, false, "", node.name()});
  } else if (std::ranges::any_of(best_readers, may_know_less)) {
    plan.coverage.missing.push_back(
        {"worker", message + "; it may hold what another replica has lost", kNoPartition, false, "", node.name()});
  } else {
    plan.coverage.warnings.push_back(message);
  }
}

void NotePartitions(const BestReaders& best_readers, const EndOffsets& ends, Plan& plan) {
  Coverage& coverage = plan.coverage;
  for (const auto& [partition, end] : ends) {
    const auto note = [&coverage, number = partition](const std::string& what) {
      coverage.missing.push_back({"partition", fmt::format("partition {} {}", number, what), number});
    };
    const auto best = best_readers.find(partition);
    if (best == best_readers.end()) {
      if (end == 0 && !plan.has_bucket) continue;
      note("has no worker");
      plan.unread[partition].second = end;
      continue;
    }
    const pb::PartitionProgress& progress = best->second.progress;
    if (progress.next_offset() < end) {
      note(fmt::format("is catching up, {} records behind", end - progress.next_offset()));
      plan.unread[partition] = {progress, end};
    }
    if (!progress.history_gap().empty()) note(progress.history_gap());
    for (const pb::LostRange& lost : progress.lost()) {
      note(DescribeLoss(lost));
      coverage.missing.back().is_for_good = true;
    }
  }
}

// Whether the node's open parts of a partition are as good as its best reader's.
bool IsUpToDate(size_t node, const pb::PartList& listing, Partition partition, const BestReaders& best_readers,
                const EndOffsets& ends) {
  const auto best = best_readers.find(partition);
  if (best == best_readers.end() || best->second.node == node) return true;
  return std::ranges::any_of(listing.progress().partitions(), [&](const pb::PartitionProgress& own) {
    return own.partition() == partition && own.lost().empty() && best->second.progress.lost().empty() &&
           ends.contains(partition) && own.next_offset() >= ends.at(partition);
  });
}

// For each node, the partitions that another worker of its replica reads. What it has only heard of them may have
// expired since, and that worker knows all the rest.
std::vector<std::set<Partition>> FindOutdated(const Sources& nodes, const Listings& listings) {
  std::vector<std::set<Partition>> outdated(nodes.size());
  for (size_t reader = 0; reader < nodes.size(); ++reader) {
    if (!listings[reader].ok()) continue;
    for (size_t node = 0; node < nodes.size(); ++node) {
      if (nodes[node]->worker().replica() != nodes[reader]->worker().replica()) continue;
      for (const pb::PartitionProgress& each : listings[reader]->progress().partitions())
        outdated[node].insert(each.partition());
    }
  }
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (!listings[node].ok()) continue;
    for (const pb::PartitionProgress& own : listings[node]->progress().partitions())
      outdated[node].erase(own.partition());
  }
  return outdated;
}

// An ended part is the same wherever it lies. An open one is taken only from a node that is up to date.
std::map<std::string, PlannedPart> CollectParts(const Sources& nodes, Listings& listings,
                                                const BestReaders& best_readers, const EndOffsets& ends) {
  std::map<std::string, PlannedPart> parts;
  const std::vector<std::set<Partition>> outdated = FindOutdated(nodes, listings);
  for (size_t node = 0; node < nodes.size(); ++node) {
    if (!listings[node].ok()) continue;
    for (pb::PartList::Entry& entry : *listings[node]->mutable_entries()) {
      pb::PartInfo& info = *entry.mutable_part();
      const bool is_open = info.state() == pb::PartInfo::OPEN;
      if ((is_open && !IsUpToDate(node, *listings[node], info.partition(), best_readers, ends)) ||
          info.sequences().empty())
        continue;
      if (!is_open && !entry.held() && outdated[node].contains(info.partition())) continue;
      const auto [found, is_new] = parts.try_emplace(PartKey(info));
      PlannedPart& part = found->second;
      // An ended copy beats an open one, unless nobody who answers has it.
      const auto merit = [](const pb::PartInfo& copy, bool held) {
        return std::tuple(held, copy.state() != pb::PartInfo::OPEN, copy.last_offset(), copy.relabelled_ns());
      };
      const bool is_best = is_new || merit(info, entry.held()) > merit(part.info, !part.holders.empty());
      const bool is_same =
          is_best || (info.state() == part.info.state() && info.relabelled_ns() == part.info.relabelled_ns() &&
                      SequenceSet(info.sequences()) == SequenceSet(part.info.sequences()));
      if (is_best) part = {std::move(info)};
      if (entry.held() && is_same) part.holders.push_back(nodes[node]);
      if (entry.is_summarised() && is_same) part.summarisers.push_back(nodes[node].get());
    }
  }
  return parts;
}

// Parts overlap where a file was both imported and published. The larger is used.
PlannedSession ResolveOverlaps(std::vector<PlannedPart> parts, Coverage& coverage) {
  std::ranges::stable_sort(parts, std::greater(), [](const PlannedPart& part) {
    return std::tuple(!part.holders.empty(), SequenceSet(part.info.sequences()).size(),
                      part.info.partition() != kNoPartition);
  });
  PlannedSession session;
  for (PlannedPart& part : parts) {
    if (!session.sequences.HoldsAny(part.info.sequences())) {
      session.sequences.Add(part.info.sequences());
      session.parts.push_back(std::move(part));
    } else if (!session.sequences.HoldsAll(part.info.sequences())) {
      coverage.missing.push_back({"part", fmt::format("a part of session {} is left out, since it overlaps another",
                                                      SessionName(part.info.session()))});
    }
  }
  std::ranges::sort(session.parts, {}, [](const PlannedPart& part) {
    return std::tuple(part.info.sequences(0).first(), part.info.first_offset());
  });
  return session;
}

void GroupSessions(std::map<std::string, PlannedPart> parts, const pb::Selector& selector, Plan& plan) {
  std::map<std::string, std::vector<PlannedPart>> by_session;
  for (auto& [key, part] : parts) by_session[SessionKey(part.info.session())].push_back(std::move(part));
  for (auto& [key, own] : by_session) {
    if (selector.limit() != 0 && plan.sessions.size() == selector.limit()) break;
    plan.sessions.push_back(ResolveOverlaps(std::move(own), plan.coverage));
  }
}

// Trouble in other partitions cannot touch a session that is whole. One that is not may go on in any, if partitions
// were added meanwhile.
void KeepOneSession(Plan& plan) {
  if (plan.sessions.empty()) return;
  PlannedSession newest = std::move(NewestInstance(plan.sessions));
  if (plan.sessions.size() > 1) {
    plan.coverage.warnings.push_back(fmt::format("{} sessions have the id {}; this is the newest, {}",
                                                 plan.sessions.size(), newest.header().id(),
                                                 SessionName(newest.header())));
  }
  // Of an imported session the partition is not known, and a newer instance may be waiting in any.
  const bool was_imported = newest.parts.back().info.partition() == kNoPartition;
  const bool is_whole = newest.state() == pb::PartInfo::CLOSED && newest.sequences.Gaps().empty();
  std::erase_if(plan.coverage.missing, [&](const Coverage::Missing& missing) {
    if (missing.is_for_good && is_whole) return true;
    return !was_imported && is_whole && missing.partition &&
           std::ranges::none_of(newest.parts,
                                [&](const PlannedPart& part) { return part.info.partition() == missing.partition; });
  });
  plan.sessions.clear();
  plan.sessions.push_back(std::move(newest));
}

// Where the sources' summaries differ, only the parts themselves can be compared.
Listings ListUntilUndisputed(pb::Selector selector, Plan& plan) {
  for (int round = 0;; ++round) {
    Listings listings = InParallel(plan.sources.size(), [&](size_t i) { return plan.sources[i]->Parts(selector); });
    const size_t known = plan.disputed.size();
    if (selector.listing() != pb::Selector::PARTS) plan.disputed.merge(FindDisputes(listings));
    if (plan.disputed.size() == known || selector.listing() == pb::Selector::SUMMARIES_AND_PARTS) return listings;
    *selector.mutable_devices_in_full() = {plan.disputed.begin(), plan.disputed.end()};
    if (round == 1) selector.set_listing(pb::Selector::SUMMARIES_AND_PARTS);
  }
}

}  // namespace

std::string DescribeLoss(const pb::LostRange& lost) {
  constexpr char kAdvice[] = "; `fleetprof acknowledge` accepts that";
  if (lost.damaged_ns() != 0) {
    return fmt::format("was found damaged at {}, and has lost whatever it had from offset {} on{}",
                       FormatTime(FloorTo(lost.damaged_ns(), kSecond)), lost.begin(), kAdvice);
  }
  if (lost.remade_after_ns() != 0) {
    return fmt::format("was deleted and made again after {}, and what was not stored by then is lost{}",
                       FormatTime(FloorTo(lost.remade_after_ns(), kSecond)), kAdvice);
  }
  return fmt::format("lost offsets {} to {}, which the log dropped before they were stored{}", lost.begin(),
                     lost.end() - 1, kAdvice);
}

pb::PartRef PlannedPart::ref() const {
  pb::PartRef ref;
  ref.set_key(PartKey(info));
  ref.set_last_offset(info.last_offset());
  return ref;
}

std::optional<TimeRange> PlannedSession::span() const {
  std::optional<TimeRange> span;
  for (const PlannedPart& part : parts) {
    if (!part.info.has_start_ns()) continue;
    const TimeRange own{part.info.start_ns(), part.info.end_ns()};
    span = span ? TimeRange{std::min(span->from, own.from), std::max(span->to, own.to)} : own;
  }
  return span;
}

pb::PartInfo::State PlannedSession::state() const {
  // A record that comes after the closing one opens a part, but not the session.
  const auto is_closed = [](const PlannedPart& part) { return part.info.state() == pb::PartInfo::CLOSED; };
  return std::ranges::any_of(parts, is_closed) ? pb::PartInfo::CLOSED : parts.back().info.state();
}

absl::StatusOr<Plan> MakePlan(const DataPlaces& places, const pb::Selector& selector, Nanos wait) {
  Plan plan;
  Coverage& coverage = plan.coverage;
  coverage.as_of_ns = UnixNow();
  const absl::StatusOr<EndOffsets> read_ends = places.end_offsets();
  if (!read_ends.ok()) coverage.missing.push_back({"log", MessageOf(read_ends.status())});
  const EndOffsets ends = read_ends.value_or(EndOffsets());
  FP_RETURN_IF_ERROR(AwaitSources(places, ends, SaturatingAdd(SteadyNow(), wait), plan));

  // Times narrow a session's data, and do not choose among its instances.
  pb::Selector listed = selector;
  if (!selector.session_id().empty()) {
    listed.clear_from_ns();
    listed.clear_to_ns();
  }
  Listings listings = ListUntilUndisputed(std::move(listed), plan);
  if (listings.size() == 1 && absl::IsDataLoss(listings[0].status())) return listings[0].status();
  BestReaders best_readers;
  for (size_t i = 0; i < listings.size(); ++i) {
    if (listings[i].ok()) {
      Consider(i, listings[i]->progress(), ends, best_readers);
      for (pb::DaySummary& day : *listings[i]->mutable_days())
        plan.days.push_back({std::move(day), plan.sources[i], listings[i]->run()});
    } else {
      plan.silent.emplace_back(plan.sources[i], listings[i].status());
      plan.has_changed = true;
    }
  }
  for (const auto& [node, reason] : plan.silent) NoteSilence(*node, reason, best_readers, plan);
  NotePartitions(best_readers, ends, plan);
  GroupSessions(CollectParts(plan.sources, listings, best_readers, ends), selector, plan);
  std::erase_if(plan.sources, [&](const auto& node) {
    return std::ranges::any_of(plan.silent, [&](const auto& silent) { return silent.first == node; });
  });
  if (!selector.session_id().empty()) KeepOneSession(plan);
  return plan;
}

void NoteHeldBackEvents(Plan& plan, bool only_counters) {
  for (const PlannedSession& session : plan.sessions) {
    const uint64_t events = session.parts.back().info.held_back_events();
    if (events == 0 || (only_counters && !session.header().boot_id().empty())) continue;
    plan.coverage.missing.push_back(
        {.kind = "rows",
         .message = fmt::format("{} of session {} wait to be put in order, until later ones come or it ends",
                                Counted(events, "event"), SessionName(session.header())),
         .device = session.header().device()});
  }
}

void NoteSessionLosses(Plan& plan) {
  Coverage& coverage = plan.coverage;
  for (const PlannedSession& session : plan.sessions) {
    const std::string name = SessionName(session.header());
    if (session.state() == pb::PartInfo::SEALED) {
      coverage.warnings.push_back(
          fmt::format("session {} went silent before its closing record, so it may be cut short", name));
    }
    for (const pb::SequenceRange& gap : session.sequences.Gaps()) {
      coverage.missing.push_back(
          {.kind = "records",
           .message = fmt::format("session {} lacks records {} to {}", name, gap.first(), gap.last()),
           .device = session.header().device()});
    }
    for (const PlannedPart& part : session.parts) {
      const pb::PartInfo& info = part.info;
      if (part.holders.empty() && info.state() == pb::PartInfo::OPEN) {
        coverage.missing.push_back(
            {"part", fmt::format("session {} is not decoded until it ends, or its worker has memory to spare", name)});
      } else if (part.holders.empty() && plan.has_bucket && info.partition() != kNoPartition) {
        coverage.missing.push_back(
            {"part",
             fmt::format("no worker has found offsets {} to {} of session {} in the bucket; the one of partition "
                         "{} rebuilds them if the log has them, or `fleetprof delete --missing` gives it up",
                         info.first_offset(), info.last_offset(), name, info.partition())});
      } else if (part.holders.empty() && info.partition() == kNoPartition) {
        coverage.missing.push_back(
            {"part", fmt::format("the imported session {} of {} was lost with a damaged store; import its file again, "
                                 "or `fleetprof delete --missing` gives it up",
                                 name, info.session().device())});
      } else if (part.holders.empty()) {
        coverage.missing.push_back(
            {"part",
             fmt::format(
                 "no worker that answers holds offsets {} to {} of session {}, in partition {}; "
                 "`fleetprof replay` rebuilds it while the log has them, and `fleetprof delete --missing` gives it up",
                 info.first_offset(), info.last_offset(), name, info.partition())});
      }
      if (!info.damage().empty()) {
        coverage.warnings.push_back(fmt::format("the capture of session {} was damaged at byte {}: {}", name,
                                                info.damage(0).offset(), info.damage(0).reason()));
      }
    }
  }
}

}  // namespace fleetprof
