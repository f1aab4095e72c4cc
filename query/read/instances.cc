#include "query/read/instances.h"

#include <algorithm>

#include "base/text_map.h"
#include "proto/content_marks.h"

namespace fleetprof {
namespace {

const pb::PartInfo& FirstPart(const PlannedSession& session) { return session.parts.front().info; }

std::pair<Nanos, Offset> ArrivalOf(const PlannedSession& session) {
  return {FirstPart(session).first_receipt_ns(), FirstPart(session).first_offset()};
}

bool IsSameCapture(const pb::PartInfo& a, const pb::PartInfo& b) {
  const pb::ClockSnapshot& own = a.session().clocks();
  const pb::ClockSnapshot& other = b.session().clocks();
  // A device writes the snapshot a little after the first segments.
  const bool has_other_clocks = own.boottime() != 0 && other.boottime() != 0 &&
                                (own.boottime() != other.boottime() || own.realtime() != other.realtime());
  if (has_other_clocks || a.session().device() != b.session().device()) return false;
  if (!a.content().marks().empty() && !b.content().marks().empty()) return BeginAlike(a.content(), b.content());
  // A part has no marks if it lacks the capture's start, or was stored before there were any.
  const auto first_ts = [](const pb::PartInfo& part) { return WrappingSub(part.start_ns(), part.unix_offset_ns()); };
  return a.has_start_ns() && b.has_start_ns() && first_ts(a) == first_ts(b) && first_ts(a) != 0;
}

bool HoldsAllOf(const PlannedSession& whole, const PlannedSession& piece) {
  if (!IsSameCapture(FirstPart(whole), FirstPart(piece))) return false;
  const auto has_marks = [](const PlannedSession& each) {
    return each.parts.size() == 1 && FirstPart(each).has_content();
  };
  const auto merit = [by_marks = has_marks(whole) && has_marks(piece)](const PlannedSession& session) {
    uint64_t bytes = 0;
    for (const PlannedPart& part : session.parts)
      bytes += by_marks ? part.info.content().bytes() : part.info.segment_bytes();
    return std::tuple(bytes, FirstPart(session).damage().empty(), ArrivalOf(session));
  };
  return merit(whole) > merit(piece);
}

}  // namespace

PlannedSession& NewestInstance(std::vector<PlannedSession>& instances) {
  PlannedSession* newest = &*std::ranges::max_element(instances, {}, ArrivalOf);
  for (PlannedSession& other : instances) {
    if (HoldsAllOf(other, *newest)) newest = &other;
  }
  return *newest;
}

void DropCopies(Plan& plan) {
  // A file's instance is the hash of its content.
  TextMap<const PlannedSession*> first_by_instance;
  for (const PlannedSession& session : plan.sessions) {
    if (!session.header().boot_id().empty()) continue;
    const PlannedSession*& first = first_by_instance[session.header().instance()];
    if (first == nullptr || ArrivalOf(session) < ArrivalOf(*first)) first = &session;
  }
  const auto first_like = [&](const PlannedSession& session) {
    const auto found = first_by_instance.find(session.header().instance());
    return session.header().is_named_after_file() && found != first_by_instance.end() ? found->second : &session;
  };
  std::vector<bool> is_kept;
  for (const PlannedSession& session : plan.sessions) {
    const auto id_of = [](const PlannedSession& other) -> const std::string& { return other.header().id(); };
    const PlannedSession* holder = first_like(session);
    for (const PlannedSession& other : std::ranges::equal_range(plan.sessions, session.header().id(), {}, id_of)) {
      if (holder == &session && &other != &session && HoldsAllOf(other, session)) holder = &other;
    }
    is_kept.push_back(holder == &session);
    if (is_kept.back()) continue;
    plan.coverage.warnings.push_back(fmt::format("session {} is left out, since {} holds all of it",
                                                 SessionName(session.header()), SessionName(holder->header())));
  }
  const PlannedSession* const first = plan.sessions.data();
  std::erase_if(plan.sessions, [&](const PlannedSession& session) { return !is_kept[&session - first]; });
}

}  // namespace fleetprof
