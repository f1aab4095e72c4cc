#include <random>

#include "store/codec/column_codec.h"
#include "store/codec/int_codec.h"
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

void AppendText(std::optional<std::string_view> text, ColumnData& column) {
  column.cells.push_back(text ? ColumnData::BytesCell(column.bytes.size(), text->size()) : kNull);
  column.bytes += text.value_or("");
}

// Lines of a few formats, whose numbers are written in every way.
ColumnData RandomLog(std::mt19937_64& random) {
  using std::string_view_literals::operator""sv;
  constexpr std::array kFormats = {"{}"sv, "took {} us, {}"sv, "\xFF\0/:{}\xB0\xB9 and a long tail"sv, ""sv,
                                   "{0}.{1}.{0}.{1}.{0}.{1}.{0}.{1}.{0}.{1}"sv};
  constexpr std::array kOdd = {"0"sv,
                               "000"sv,
                               "007"sv,
                               "-1"sv,
                               "999999999999999999"sv,
                               "9223372036854775808"sv,
                               "1000000000000000000000000000000000000001"sv};
  const auto number = [&] {
    return random() % 20 == 0 ? std::string(kOdd[random() % kOdd.size()]) : std::to_string(random() % 5000);
  };
  ColumnData column{.has_bytes = true};
  for (int row = 0; row < 2000; ++row) {
    const std::array numbers = {number(), number()};
    const std::string text = fmt::format(fmt::runtime(kFormats[random() % kFormats.size()]), numbers[0], numbers[1]);
    AppendText(random() % 9 == 0 ? std::nullopt : std::optional<std::string_view>(text), column);
  }
  return column;
}

TEST(ColumnCodec, GivesBackLogLinesFromTheirPatterns) {
  std::mt19937_64 random(3);
  for (int round = 0; round < 20; ++round) {
    const ColumnData column = RandomLog(random);
    const std::string value = EncodeColumn(column.view(), 0);
    ASSERT_EQ(value[0], 3) << "the codec of patterns";
    const ColumnData decoded = Unwrap(DecodeColumn(value, column.cells.size()));
    ASSERT_EQ(decoded.cells, column.cells);
    ASSERT_EQ(decoded.bytes, column.bytes);
    for (int cut = 0; cut < 20; ++cut) {
      EXPECT_TRUE(absl::IsDataLoss(VerifyColumn(value.substr(0, random() % value.size()), column.cells.size())));
    }
  }
}

TEST(ColumnCodec, RefusesPatternsThatWouldTakeGigabytes) {
  constexpr size_t kRows = 32'768;
  const ColumnData pattern{
      .cells = {ColumnData::BytesCell(0, 60'000)}, .has_bytes = true, .bytes = std::string(60'000, '1')};
  std::string value = "\x03\x01" + EncodeColumn(pattern.view(), 0).substr(1);
  // Every row has that pattern, and every number is 0.
  for (int ints = 0; ints < 9; ++ints) EncodeInts(std::vector<Cell>(kRows), 0, value);
  EXPECT_TRUE(absl::IsDataLoss(VerifyColumn(value, kRows)));
}

TEST(ColumnCodec, StoresDurationsThatLastUntilTheirOwnersNextRowInAFewBytes) {
  std::mt19937_64 random(4);
  const auto times = std::make_shared<ColumnData>();
  const auto owners = std::make_shared<ColumnData>();
  std::vector<Cell> durations(10'000, kNull);
  std::map<Cell, size_t> open;
  for (size_t row = 0; row < durations.size(); ++row) {
    const Cell ts = times->cells.emplace_back(static_cast<Cell>((row * 10'000) + (random() % 10'000)));
    const auto [last, is_first] = open.try_emplace(owners->cells.emplace_back(random() % 8), row);
    if (!is_first) durations[last->second] = ts - times->cells[last->second];
    last->second = row;
  }
  const auto encode = [&] { return EncodeDurations(durations, {0, 1}, times->cells, owners->cells); };
  const auto siblings = [&](size_t column) { return std::shared_ptr<const ColumnData>(column == 0 ? times : owners); };
  EXPECT_LT(encode().size(), 64);
  EXPECT_EQ(Unwrap(DecodeColumn(encode(), durations.size(), siblings)).cells, durations);
  // The last differs from its gap by just the value of NULL.
  for (const Cell other : {Cell{-5}, INT64_MAX, WrappingAdd(kNull, durations[0])}) {
    durations[0] = other;
    EXPECT_EQ(Unwrap(DecodeColumn(encode(), durations.size(), siblings)).cells, durations);
  }
}

TEST(ColumnCodec, RefusesEveryTruncation) {
  std::mt19937_64 random(2);
  ColumnData column{.has_bytes = true};
  for (int row = 0; row < 200; ++row) {
    const std::string text(random() % 9, static_cast<char>('a' + (random() % 3)));
    AppendText(row % 7 == 0 ? std::nullopt : std::optional<std::string_view>(text), column);
  }
  const std::string value = EncodeColumn(column.view(), 0);
  EXPECT_EQ(Unwrap(DecodeColumn(value, 200)).cells, column.cells);
  EXPECT_EQ(Unwrap(DecodeColumn(value, 200)).bytes, column.bytes);
  for (size_t size = 0; size < value.size(); ++size)
    EXPECT_TRUE(absl::IsDataLoss(DecodeColumn(value.substr(0, size), 200).status()));
}

}  // namespace
}  // namespace fleetprof
