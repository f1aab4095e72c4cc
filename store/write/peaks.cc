#include "store/write/peaks.h"

#include <algorithm>
#include <cfloat>
#include <cmath>

#include "proto/track_names.h"

namespace fleetprof {
namespace {

static_assert(tracks::kGauges.size() < 64);

// The size of the list for a name that is not in it.
size_t PlaceAmongGauges(std::string_view name) {
  return std::ranges::find(tracks::kGauges, name, &tracks::Gauge::track) - tracks::kGauges.begin();
}

// With room for the rounding of sums and means.
float RoundedUp(double bound) {
  const double above = bound == 0 ? 0 : std::max<double>(bound * 1.000001, FLT_MIN);
  return above > FLT_MAX ? INFINITY : static_cast<float>(above);
}

}  // namespace

void Peaks::AddTrack(const TrackSpec& spec, const TrackGroup& group, TrackSlot slot) {
  const size_t name = PlaceAmongGauges(spec.name);
  if (name == tracks::kGauges.size()) return;
  tracks_.push_back({name, spec.ipid, &group, slot});
  is_sorted_ = false;
}

void Peaks::NoteRenameTo(std::string_view name) { unbounded_ |= uint64_t{1} << PlaceAmongGauges(name); }

void Peaks::Describe(pb::PartInfo& part) const {
  const auto owner = [](const Track& track) { return std::pair(track.name, track.ipid); };
  if (!std::exchange(is_sorted_, true)) std::ranges::stable_sort(tracks_, {}, owner);
  auto track = tracks_.begin();
  for (size_t name = 0; name < tracks::kGauges.size(); ++name) {
    double of_one = ((unbounded_ >> name) & 1) != 0 ? HUGE_VAL : 0;
    double of_all = of_one;
    while (track != tracks_.end() && track->name == name) {
      double sum = 0;
      for (const auto same = owner(*track); track != tracks_.end() && owner(*track) == same; ++track)
        sum += track->group->Peak(track->slot);
      of_one = std::max(of_one, sum);
      of_all += sum;
    }
    part.add_peaks(RoundedUp(of_one));
    part.add_peaks(RoundedUp(of_all));
  }
}

double PeakOf(const pb::PartInfo& part, std::string_view name, bool of_one_process) {
  const size_t place = PlaceAmongGauges(name);
  const int index = static_cast<int>(2 * place) + (of_one_process ? 0 : 1);
  return place < tracks::kGauges.size() && index < part.peaks_size() ? part.peaks(index) : HUGE_VAL;
}

}  // namespace fleetprof
