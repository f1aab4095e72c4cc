#include "store/codec/duration_codec.h"

#include <vector>

#include "base/time.h"

namespace fleetprof {
namespace {

// Visits each row with the time to the next of its owner, or 0 for the last.
template <typename Visit>
void ForEachGap(std::span<const Cell> times, std::span<const Cell> owners, Visit visit) {
  // A constant of the format. Owners that are equal modulo this count as one, which costs only space.
  constexpr uint64_t kOwners = 8192;
  std::vector<uint32_t> next_rows(kOwners);
  for (size_t row = times.size(); row-- > 0;) {
    const size_t next = std::exchange(next_rows[static_cast<uint64_t>(owners[row]) % kOwners], row);
    visit(row, WrappingSub(times[next == 0 ? row : next], times[row]));
  }
}

}  // namespace

bool SubtractGaps(std::span<const Cell> times, std::span<const Cell> owners, std::span<Cell> durations) {
  bool is_clear = true;
  ForEachGap(times, owners, [&](size_t row, Cell gap) {
    if (durations[row] == kNull) return;
    durations[row] = WrappingSub(durations[row], gap);
    is_clear &= durations[row] != kNull;
  });
  return is_clear;
}

void AddGaps(std::span<const Cell> times, std::span<const Cell> owners, std::span<Cell> differences) {
  ForEachGap(times, owners, [&](size_t row, Cell gap) {
    if (differences[row] != kNull) differences[row] = WrappingAdd(differences[row], gap);
  });
}

}  // namespace fleetprof
