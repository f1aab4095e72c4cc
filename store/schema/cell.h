// In memory every cell is an int64, so one codec and one patch mechanism serve all column types.
#pragma once

#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace fleetprof {

using Cell = int64_t;
using RowId = int64_t;

// The least int64, which is also the bits of -0.0.
inline constexpr Cell kNull = std::numeric_limits<Cell>::min();

// Text that is stored once, in the table data_dict.
struct Symbol {
  Cell id = kNull;

  bool is_null() const { return id == kNull; }
  bool operator==(const Symbol&) const = default;
};

// NaN becomes NULL, and -0.0 becomes 0.0.
inline Cell RealCell(double value) { return std::isnan(value) ? kNull : std::bit_cast<Cell>(value + 0.0); }
inline double RealOf(Cell cell) { return std::bit_cast<double>(cell); }

}  // namespace fleetprof
