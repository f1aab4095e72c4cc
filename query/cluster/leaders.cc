#include "query/cluster/leaders.h"

#include <algorithm>
#include <cmath>

#include "proto/support/text_map.h"
#include "store/write/peaks.h"

namespace fleetprof {
namespace {

// So that workers never hold the series of the whole fleet.
constexpr size_t kDevicesInARound = 128;

struct Contender {
  // No figure of the device's series is greater.
  double peak = 0;
  std::vector<const PlannedPart*> parts;
};

// The greatest first.
std::vector<Contender> ListContenders(const std::vector<const PlannedPart*>& parts, const pb::SeriesRequest& request,
                                      Figure by) {
  std::vector<Contender> contenders;
  TextMap<size_t> places;
  for (const PlannedPart* part : parts) {
    const auto [place, is_new] = places.try_emplace(part->info.session().device(), contenders.size());
    Contender& device = is_new ? contenders.emplace_back() : contenders[place->second];
    // Peaks say nothing of growth.
    const double peak =
        by == Figure::kGrowth ? HUGE_VAL : PeakOf(part->info, request.name(), /*of_one_process=*/!request.sum_all());
    device.peak = std::max(device.peak, peak);
    device.parts.push_back(part);
  }
  std::ranges::stable_sort(contenders, std::greater(), &Contender::peak);
  return contenders;
}

}  // namespace

absl::StatusOr<std::vector<Ranked>> FindLeaders(const std::vector<const PlannedPart*>& parts,
                                                const pb::SeriesRequest& request, Figure by, size_t limit,
                                                const SeriesSource& read) {
  // A group's figures need all its members.
  if (!request.session_label().empty() || limit == 0) {
    FP_ASSIGN_OR_RETURN(const pb::SeriesList all, read(parts));
    return Rank(all, by, request.session_label(), limit);
  }
  const std::vector<Contender> contenders = ListContenders(parts, request, by);
  std::vector<Ranked> leaders;
  auto next = contenders.begin();
  for (size_t round = limit;; round = std::max(limit, std::min(2 * round, kDevicesInARound))) {
    const double last = leaders.size() == limit ? leaders.back().Merit(by) : -HUGE_VAL;
    std::vector<const PlannedPart*> wanted;
    for (size_t taken = 0; taken < round && next != contenders.end() && next->peak >= last; ++taken, ++next)
      wanted.insert(wanted.end(), next->parts.begin(), next->parts.end());
    if (wanted.empty()) return leaders;
    FP_ASSIGN_OR_RETURN(const pb::SeriesList list, read(std::move(wanted)));
    std::ranges::move(Rank(list, by, "", limit), std::back_inserter(leaders));
    // As in one list of all series, of equal figures the first device's comes first.
    std::ranges::stable_sort(
        leaders, {}, [&](const Ranked& each) { return std::pair(-each.Merit(by), std::string_view(each.device)); });
    leaders.resize(std::min(leaders.size(), limit));
  }
}

}  // namespace fleetprof
