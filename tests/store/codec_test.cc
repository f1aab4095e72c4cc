#include <random>

#include "store/codec/column_codec.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

std::vector<Cell> RandomCells(std::mt19937_64& random, size_t period) {
  constexpr std::array<Cell, 5> kEdges = {0, -1, INT64_MAX, INT64_MIN + 1, kNull};
  std::vector<Cell> cells(1 + (random() % 700));
  const uint64_t shape = random() % 5;
  const uint64_t spread = uint64_t{1} << (random() % 64);
  const int64_t scale = std::array{1, 1000, 4096}[random() % 3];
  for (size_t i = 0; i < cells.size(); ++i) {
    const int64_t noise = WrappingMul(static_cast<int64_t>(random() % spread), scale);
    const size_t lag = shape == 1 ? 1 : period;
    cells[i] =
        shape == 0 ? kEdges[random() % kEdges.size()] : WrappingAdd(noise, shape < 3 && i >= lag ? cells[i - lag] : -7);
  }
  const uint64_t null_share = random() % 4;
  for (Cell& cell : cells) cell = random() % 3 < null_share ? kNull : cell;
  return cells;
}

TEST(ColumnCodec, GivesBackAnyCells) {
  std::mt19937_64 random(1);
  for (int round = 0; round < 3000; ++round) {
    const size_t period = 1 + (random() % 50);
    const std::vector<Cell> cells = RandomCells(random, period);
    ASSERT_EQ(Unwrap(DecodeColumn(EncodeColumn({.cells = cells}, period), cells.size())).cells, cells) << round;
  }
}

TEST(ColumnCodec, StoresASteadyClockInAFewBytes) {
  std::vector<Cell> times(30'000);
  for (size_t i = 0; i < times.size(); ++i)
    times[i] = 1'790'000'000'000'000'000 + (static_cast<Cell>(i) * 10 * kMillisecond);
  EXPECT_LT(EncodeColumn({.cells = times}, 0).size(), 64);
}

TEST(ColumnCodec, RefusesEveryTruncation) {
  std::mt19937_64 random(2);
  ColumnData column{.has_bytes = true};
  for (int row = 0; row < 200; ++row) {
    const std::string text(random() % 9, static_cast<char>('a' + (random() % 3)));
    column.cells.push_back(row % 7 == 0 ? kNull : ColumnData::BytesCell(column.bytes.size(), text.size()));
    if (row % 7 != 0) column.bytes += text;
  }
  const std::string value = EncodeColumn(column, 0);
  EXPECT_EQ(Unwrap(DecodeColumn(value, 200)).cells, column.cells);
  EXPECT_EQ(Unwrap(DecodeColumn(value, 200)).bytes, column.bytes);
  for (size_t size = 0; size < value.size(); ++size)
    EXPECT_TRUE(absl::IsDataLoss(DecodeColumn(value.substr(0, size), 200).status()));
}

}  // namespace
}  // namespace fleetprof
