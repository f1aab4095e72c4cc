// In many tables a row lasts until the next of its owner, such as its thread or CPU. What is stored of such a duration
// is how far it differs from that, which is nearly always 0.
#pragma once

#include <span>

#include "store/schema/cell.h"

namespace fleetprof {

// The places of a block's columns that predict its durations.
struct DurationBasis {
  size_t time = 0;
  size_t owner = 0;
};

// The three are columns of one block, and NULL stays NULL. Subtracting returns false if a result would pass for NULL.
[[nodiscard]] bool SubtractGaps(std::span<const Cell> times, std::span<const Cell> owners, std::span<Cell> durations);
void AddGaps(std::span<const Cell> times, std::span<const Cell> owners, std::span<Cell> differences);

}  // namespace fleetprof
