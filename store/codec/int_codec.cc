#include "store/codec/int_codec.h"

#include <algorithm>
#include <bit>
#include <memory>
#include <numeric>

#include "base/time.h"
#include "store/codec/vectorised.h"

namespace fleetprof {
namespace {

// Copies the cells that are not NULL to `values`, and returns how many there are.
size_t EncodeNulls(std::span<const Cell> cells, Cell* values, std::string& out) {
  std::string bitmap((cells.size() + 7) / 8, '\0');
  size_t kept = 0;
  for (size_t first = 0; first < cells.size(); first += 8) {
    const size_t count = std::min<size_t>(cells.size() - first, 8);
    unsigned bits = 0;
#pragma GCC unroll 8
    for (size_t i = 0; i < count; ++i) {
      const Cell cell = values[kept] = cells[first + i];
      bits |= static_cast<unsigned>(cell == kNull) << i;
      kept += static_cast<size_t>(cell != kNull);
    }
    bitmap[first / 8] = static_cast<char>(bits);
  }
  PutVarint(cells.size() - kept, out);
  PutPacked(bitmap, out);
  return kept;
}

// The distance to the cell that predicts best, judged on a sample; 0 to predict the least value.
size_t ChooseLag(std::span<const Cell> cells, Cell least, size_t period) {
  const size_t stride = (cells.size() / 256) | 1;
  const auto cost = [&](size_t lag) {
    size_t bits = 0;
    for (size_t i = std::max<size_t>(period, 1); i < cells.size(); i += stride) {
      // Deltas pay one bit more: they spoil the skew of ids, which the entropy coder would have used.
      bits += lag == 0 ? std::bit_width(static_cast<uint64_t>(WrappingSub(cells[i], least)))
                       : std::bit_width(ZigZag(WrappingSub(cells[i], cells[i - lag]))) + 1;
    }
    return bits;
  };
  size_t best = cost(1) < cost(0) ? 1 : 0;
  if (period > 1 && period < cells.size() && cost(period) < cost(best)) best = period;
  return best;
}

// Replaces each residual by `change` of it, and returns the bits that any result has.
template <typename Change>
uint64_t ChangeAll(std::span<uint64_t> residuals, Change change) {
  return Vectorised([residuals, change] {
    uint64_t bits = 0;
    for (size_t i = 0; i < residuals.size(); ++i) bits |= residuals[i] = change(i, residuals[i]);
    return bits;
  });
}

uint64_t Predict(std::span<const Cell> cells, size_t lag, Cell base, std::span<uint64_t> residuals) {
  const size_t first = lag == 0 ? cells.size() : lag;
  const Cell* values = cells.data();
  const auto from_base = [values, base](size_t i, uint64_t) -> uint64_t { return WrappingSub(values[i], base); };
  const auto from_earlier = [values, lag](size_t i, uint64_t) -> uint64_t {
    return WrappingSub(values[i + lag], values[i]);
  };
  return ChangeAll(residuals.first(first), from_base) | ChangeAll(residuals.subspan(first), from_earlier);
}

// Divides by multiplying with the inverse modulo 2^64, which is exact for multiples, and many times faster.
struct OddDivisor {
  explicit OddDivisor(uint64_t odd) : value(odd), inverse(odd), greatest_quotient(UINT64_MAX / odd) {
    for (int correct_bits = 3; correct_bits < 64; correct_bits *= 2) inverse *= 2 - (odd * inverse);
  }
  bool Divides(uint64_t number) const { return number * inverse <= greatest_quotient; }

  uint64_t value;
  uint64_t inverse;
  uint64_t greatest_quotient;
};

// The odd part of the greatest common divisor, which takes out coarse clocks. The residuals are signed, and not all 0.
OddDivisor CommonOddDivisor(std::span<const uint64_t> residuals) {
  uint64_t common = 0;
  OddDivisor divisor(1);
  for (const uint64_t residual : residuals) {
    const uint64_t size = std::min(residual, 0 - residual);
    if (common == 0 ? size == 0 : divisor.Divides(size)) continue;
    common = std::gcd(common, size >> std::countr_zero(size));
    divisor = OddDivisor(common);
    if (common == 1) break;
  }
  return divisor;
}

void PutParameters(size_t lag, Cell base, uint64_t scale, size_t planes, std::string& out) {
  for (const uint64_t number : {uint64_t{lag}, ZigZag(base), scale, uint64_t{planes}}) PutVarint(number, out);
}

void EncodeValues(std::span<const Cell> cells, const Extremes& extremes, size_t period, std::string& out) {
  if (extremes.least == extremes.greatest) return PutParameters(0, extremes.least, 1, 0, out);
  const size_t lag = ChooseLag(cells, extremes.least, period);
  const Cell base = lag == 0 ? extremes.least : cells.front();
  const auto memory = std::make_unique_for_overwrite<uint64_t[]>(cells.size());
  const std::span<uint64_t> residuals(memory.get(), cells.size());
  uint64_t bits = Predict(cells, lag, base, residuals);

  const int shift = std::countr_zero(bits);
  const OddDivisor odd = CommonOddDivisor(residuals);
  const uint64_t scale = odd.value << shift;
  if (scale != 1) {
    bits = ChangeAll(residuals, [shift, inverse = odd.inverse](size_t, uint64_t residual) {
      return static_cast<uint64_t>(static_cast<int64_t>(residual) >> shift) * inverse;
    });
  }
  if (lag != 0) bits = ChangeAll(residuals, [](size_t, uint64_t residual) { return ZigZag(residual); });

  const size_t planes = (std::bit_width(bits) + 7) / 8;
  PutParameters(lag, base, scale, planes, out);
  const auto plane = std::make_unique_for_overwrite<char[]>(cells.size());
  for (size_t byte = 0; byte < planes; ++byte) {
    Vectorised([residuals, bytes = plane.get(), skipped = 8 * byte] {
      for (size_t i = 0; i < residuals.size(); ++i) bytes[i] = static_cast<char>(residuals[i] >> skipped);
    });
    PutPacked({plane.get(), cells.size()}, out);
  }
}

// The cells must be 0.
void DecodeValues(ByteReader& in, std::span<Cell> cells) {
  const uint64_t lag = in.Varint();
  const Cell base = UnZigZag(in.Varint());
  const auto scale = static_cast<int64_t>(in.Varint());
  const uint64_t planes = in.Varint();
  if (planes > sizeof(Cell)) return in.Fail();
  std::string plane;
  for (size_t byte = 0; byte < planes; ++byte) {
    in.Packed(cells.size(), plane);
    Vectorised([cells, bytes = plane.data(), shift = 8 * byte] {
      for (size_t i = 0; i < cells.size(); ++i)
        cells[i] |= static_cast<Cell>(uint64_t{static_cast<uint8_t>(bytes[i])} << shift);
    });
  }
  if (lag == 0) {
    return Vectorised([cells, base, scale] {
      for (Cell& cell : cells) cell = WrappingAdd(base, WrappingMul(cell, scale));
    });
  }
  for (size_t i = 0; i < cells.size(); ++i)
    cells[i] = WrappingAdd(i < lag ? base : cells[i - lag], WrappingMul(UnZigZag(cells[i]), scale));
}

}  // namespace

Extremes FindExtremes(std::span<const Cell> cells) {
  return Vectorised([cells] {
    Cell least = INT64_MAX;
    Cell greatest = INT64_MIN;
    for (const Cell cell : cells) {
      least = cell < least ? cell : least;
      greatest = cell > greatest ? cell : greatest;
    }
    return Extremes{least, greatest};
  });
}

void EncodeInts(std::span<const Cell> cells, size_t period, std::string& out) {
  static_assert(kNull == INT64_MIN);
  const Extremes extremes = FindExtremes(cells);
  if (extremes.greatest == kNull) return PutVarint(cells.size(), out);
  if (extremes.least != kNull) {
    PutVarint(0, out);
    return EncodeValues(cells, extremes, period, out);
  }
  const auto memory = std::make_unique_for_overwrite<Cell[]>(cells.size());
  const std::span<const Cell> values(memory.get(), EncodeNulls(cells, memory.get(), out));
  EncodeValues(values, FindExtremes(values), period, out);
}

void DecodeInts(ByteReader& in, size_t count, std::vector<Cell>& cells) {
  const uint64_t nulls = in.Varint();
  if (nulls > count) in.Fail();
  cells.assign(count, nulls >= count ? kNull : 0);
  if (nulls >= count) return;
  std::string bitmap;
  if (nulls != 0) in.Packed((count + 7) / 8, bitmap);
  size_t values = count - nulls;
  DecodeValues(in, std::span(cells).first(values));
  if (nulls == 0) return;
  for (size_t i = count; i-- > 0;) {
    const bool is_null = ((bitmap[i / 8] >> (i % 8)) & 1) != 0;
    if (!is_null && values == 0) return in.Fail();
    cells[i] = is_null ? kNull : cells[--values];
  }
  if (values != 0) in.Fail();
}

}  // namespace fleetprof
