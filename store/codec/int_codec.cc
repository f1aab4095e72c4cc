#include "store/codec/int_codec.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "proto/time.h"

namespace fleetprof {
namespace {

// Moves the cells that are not NULL to the front, and returns them.
std::span<Cell> EncodeNulls(std::span<Cell> cells, std::string& out) {
  const auto nulls = static_cast<size_t>(std::count(cells.begin(), cells.end(), kNull));
  PutVarint(nulls, out);
  if (nulls == 0 || nulls == cells.size()) return cells.first(cells.size() - nulls);
  std::string bitmap((cells.size() + 7) / 8, '\0');
  size_t kept = 0;
  for (size_t i = 0; i < cells.size(); ++i) {
    const bool is_null = cells[i] == kNull;
    bitmap[i / 8] = static_cast<char>(bitmap[i / 8] | (static_cast<int>(is_null) << (i % 8)));
    cells[kept] = cells[i];
    kept += is_null ? 0 : 1;
  }
  PutPacked(bitmap, out);
  return cells.first(kept);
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

// The greatest common divisor, which takes out page sizes and coarse clocks.
int64_t CommonScale(std::span<const Cell> residuals) {
  int64_t scale = 0;
  for (const Cell residual : residuals) {
    if (residual == kNull) return 1;  // It has no absolute value.
    if (scale == 0 || residual % scale != 0) scale = std::gcd(scale, residual);
    if (scale == 1) break;
  }
  return std::max<int64_t>(scale, 1);
}

void EncodeValues(std::span<Cell> cells, size_t period, std::string& out) {
  const Cell least = *std::min_element(cells.begin(), cells.end());
  const size_t lag = ChooseLag(cells, least, period);
  const Cell base = lag == 0 ? least : cells.front();
  for (size_t i = cells.size(); lag != 0 && i-- > lag;) cells[i] = WrappingSub(cells[i], cells[i - lag]);
  for (Cell& cell : lag == 0 ? cells : cells.first(std::min(lag, cells.size()))) cell = WrappingSub(cell, base);

  const int64_t scale = CommonScale(cells);
  if (scale > 1) {
    for (Cell& cell : cells) cell /= scale;
  }
  uint64_t all_bits = 0;
  for (Cell& cell : cells) {
    if (lag != 0) cell = static_cast<Cell>(ZigZag(cell));
    all_bits |= static_cast<uint64_t>(cell);
  }
  const size_t planes = (std::bit_width(all_bits) + 7) / 8;

  PutVarint(lag, out);
  PutVarint(ZigZag(base), out);
  PutVarint(scale, out);
  PutVarint(planes, out);
  std::string plane(cells.size(), '\0');
  for (size_t byte = 0; byte < planes; ++byte) {
    std::transform(cells.begin(), cells.end(), plane.data(),
                   [shift = 8 * byte](Cell cell) { return static_cast<char>(cell >> shift); });
    PutPacked(plane, out);
  }
}

void DecodeValues(ByteReader& in, std::span<Cell> cells) {
  const uint64_t lag = in.Varint();
  const Cell base = UnZigZag(in.Varint());
  const auto scale = static_cast<int64_t>(in.Varint());
  const uint64_t planes = in.Varint();
  if (planes > sizeof(Cell)) return in.Fail();
  std::string plane;
  for (size_t byte = 0; byte < planes; ++byte) {
    in.Packed(cells.size(), plane);
    for (size_t i = 0; i < cells.size(); ++i) {
      cells[i] |= static_cast<Cell>(uint64_t{static_cast<uint8_t>(plane[i])} << (8 * byte));
    }
  }
  for (size_t i = 0; i < cells.size(); ++i) {
    const Cell residual = lag == 0 ? cells[i] : UnZigZag(cells[i]);
    cells[i] = WrappingAdd(lag == 0 || i < lag ? base : cells[i - lag], WrappingMul(residual, scale));
  }
}

}  // namespace

void EncodeInts(std::span<Cell> cells, size_t period, std::string& out) {
  const std::span<Cell> values = EncodeNulls(cells, out);
  if (!values.empty()) EncodeValues(values, period, out);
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
