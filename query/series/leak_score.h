#pragma once

#include <span>

#include "store/series/step.h"

namespace fleetprof {

// Orders series by how much they look like a leak that is going on. It is about the rise for a steady climb, and next
// to nothing for a start-up that has levelled off, a spike or a sawtooth. The steps must have samples, and not be none.
double LeakScore(std::span<const Step> steps, bool is_real);

}  // namespace fleetprof
