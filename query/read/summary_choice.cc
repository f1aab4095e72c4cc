#include "query/read/summary_choice.h"

#include "base/text_map.h"

namespace fleetprof {
namespace {

bool IsOfHour(const pb::PartInfo& part, const pb::DaySummary& day, const pb::Summary& hour) {
  const auto text_of = [](const pb::Label& label) { return std::tie(label.key(), label.value()); };
  return FloorTo(part.start_ns(), kHour) == FloorTo(hour.start_ns(), kHour) &&
         std::ranges::equal(part.session().labels(), day.labels(), {}, text_of, text_of);
}

// `parts` are the device's, in order of their start. Returns whether the hour can be used, and then covers its parts.
bool Cover(const PlannedDay& day, const pb::Summary& hour, const std::vector<PlannedPart*>& parts) {
  const auto start_of = [](const PlannedPart* part) { return part->info.start_ns(); };
  std::vector<PlannedPart*> own(std::ranges::lower_bound(parts, hour.start_ns(), {}, start_of),
                                std::ranges::upper_bound(parts, hour.end_ns(), {}, start_of));
  std::erase_if(own, [&](const PlannedPart* part) {
    return part->is_covered || std::ranges::count(part->summarisers, day.source.get()) == 0 ||
           !IsOfHour(part->info, day.summary, hour);
  });
  if (own.size() != hour.parts()) return false;
  for (PlannedPart* part : own) part->is_covered = true;
  return true;
}

}  // namespace

std::set<std::string> FindDisputes(const std::vector<absl::StatusOr<pb::PartList>>& listings) {
  std::set<std::string> disputed;
  TextMap<uint64_t> agreed;
  for (size_t i = 0; i < listings.size() && listings.size() > 1; ++i) {
    if (!listings[i].ok()) continue;
    TextMap<uint64_t> own;
    for (const pb::PartList::Entry& entry : listings[i]->entries()) own.try_emplace(entry.part().session().device());
    for (const pb::DaySummary& day : listings[i]->days()) {
      for (const pb::Summary& hour : day.hours()) own[day.device()] += hour.fingerprint();
    }
    for (const auto& [device, fingerprint] : own) {
      if (agreed.try_emplace(device, fingerprint).first->second != fingerprint) disputed.insert(device);
    }
  }
  return disputed;
}

void ChooseSummaries(Plan& plan) {
  TextMap<std::vector<PlannedPart*>> disputed_parts;
  for (PlannedSession& session : plan.sessions) {
    for (PlannedPart& part : session.parts) {
      if (plan.disputed.contains(part.info.session().device())) {
        disputed_parts[part.info.session().device()].push_back(&part);
      } else {
        part.is_covered = !part.summarisers.empty();
      }
    }
  }
  for (auto& [device, parts] : disputed_parts)
    std::ranges::sort(parts, {}, [](const PlannedPart* part) { return part->info.start_ns(); });
  TextMap<const BlockSource*> chosen;
  for (PlannedDay& day : plan.days) {
    const std::string& device = day.summary.device();
    auto& hours = *day.summary.mutable_hours();
    if (!plan.disputed.contains(device)) {
      if (chosen.try_emplace(device, day.source.get()).first->second != day.source.get()) hours.Clear();
      continue;
    }
    const auto is_unusable = [&](const pb::Summary& hour) {
      if (Cover(day, hour, disputed_parts[device])) return false;
      if (hour.is_in_day()) day.summary.clear_day();
      return true;
    };
    hours.erase(std::remove_if(hours.begin(), hours.end(), is_unusable), hours.end());
  }
  std::erase_if(plan.days, [](const PlannedDay& day) { return day.summary.hours().empty(); });
}

}  // namespace fleetprof
