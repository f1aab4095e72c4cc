#pragma once

#include <array>
#include <cstdint>

#include "base/text_map.h"
#include "base/time.h"

namespace fleetprof::agent {

// Adds up N counters of devices that come, go and are reset, into totals that never fall.
template <size_t N>
class RisingSum {
 public:
  using Values = std::array<int64_t, N>;

  // Returns what the device has added since the round before. A counter that fell has started again from 0.
  // A device that turns up later may be one that was renamed or briefly gone, so its past is not added.
  Values Add(std::string_view device, const Values& values) {
    const auto found = before_.find(device);
    Values added = found == before_.end() && !is_first_round_ ? Values{} : values;
    for (size_t i = 0; i < N; ++i) {
      if (found != before_.end() && values[i] >= found->second[i]) added[i] = WrappingSub(values[i], found->second[i]);
      totals_[i] = WrappingAdd(totals_[i], added[i]);
    }
    now_[device] = values;
    return added;
  }

  // Forgets the devices that the round did not have.
  const Values& EndRound() {
    std::swap(before_, now_);
    now_.clear();
    is_first_round_ = false;
    return totals_;
  }

 private:
  TextMap<Values> before_;
  TextMap<Values> now_;
  Values totals_{};
  bool is_first_round_ = true;
};

}  // namespace fleetprof::agent
