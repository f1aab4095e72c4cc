#include "store/codec/text_codec.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/text_map.h"
#include "store/codec/int_codec.h"

namespace fleetprof {
namespace {

// Stands for a number. A pattern has no other digit but the zeros in front of one, so nothing needs escaping.
constexpr char kNumberMark = '1';
constexpr size_t kMaxDigits = 18;
// The first numbers of all rows are coded together, then the second ones; the last stream takes the rest.
constexpr size_t kStreams = 8;
// Bounds the memory that a column can ask for.
constexpr size_t kMaxNumbers = size_t{1} << 23;
constexpr size_t kLeastRows = 1024;
constexpr size_t kLeastUsesOfAPattern = 8;

bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Copies up to the next digit or the end, and perhaps 7 bytes too many.
[[gnu::always_inline]] inline void CopyToDigit(const char*& from, const char* end, char*& to) {
  constexpr uint64_t kOnes = 0x0101010101010101;
  for (uint64_t word = 0; std::endian::native == std::endian::little && end - from >= 8; from += 8, to += 8) {
    std::memcpy(&word, from, 8);
    std::memcpy(to, &word, 8);
    const uint64_t values = word ^ ('0' * kOnes);
    const uint64_t digits = ~(((values & (127 * kOnes)) + ((128 - 10) * kOnes)) | values) & (128 * kOnes);
    if (digits == 0) continue;
    const int before = std::countr_zero(digits) / 8;
    from += before;
    to += before;
    return;
  }
  while (from != end && !IsDigit(*from)) *to++ = *from++;
}

// Appends the text's numbers, and returns its pattern, which lies in `buffer`.
std::string_view TakeOutNumbers(std::string_view text, std::string& buffer, std::vector<Cell>& numbers) {
  if (buffer.size() < text.size()) buffer.resize(text.size());
  char* to = buffer.data();
  const char* from = text.data();
  const char* const end = from + text.size();
  for (CopyToDigit(from, end, to); from != end; CopyToDigit(from, end, to)) {
    while (*from == '0' && from + 1 != end && IsDigit(from[1])) *to++ = *from++;
    const char* const limit = from + std::min<size_t>(end - from, kMaxDigits);
    Cell number = 0;
    while (from != limit && IsDigit(*from)) number = (number * 10) + (*from++ - '0');
    numbers.push_back(number);
    *to++ = kNumberMark;
  }
  return {buffer.data(), to};
}

// Where numbers lie: by their place in their pattern, then by pattern, then by row. So like stands beside like.
class NumberOrder {
 public:
  // `rows` has each row's pattern, or NULL.
  NumberOrder(const ColumnView& patterns, std::span<const Cell> rows) : first_mark_{0} {
    std::vector<size_t> uses(patterns.cells.size());
    for (const Cell pattern : rows) {
      if (pattern != kNull) ++uses[pattern];
    }
    for (size_t pattern = 0; pattern < uses.size(); ++pattern) {
      const size_t marks = std::ranges::count(patterns.BytesOf(patterns.cells[pattern]), kNumberMark);
      first_mark_.push_back(first_mark_.back() + marks);
      for (size_t mark = 0; mark < marks; ++mark) {
        const size_t stream = std::min(mark, kStreams - 1);
        places_.push_back({stream, std::exchange(sizes_[stream], sizes_[stream] + uses[pattern])});
      }
    }
  }

  size_t size(size_t stream) const { return sizes_[stream]; }

  // Call it for each row in turn. Visits the stream and index of each of its numbers.
  template <typename Visit>
  void NextRow(Cell pattern, Visit visit) {
    for (size_t mark = first_mark_[pattern]; mark < first_mark_[pattern + 1]; ++mark)
      visit(places_[mark].stream, places_[mark].index++);
  }

 private:
  struct Place {
    size_t stream;
    size_t index;
  };
  // By pattern, into places_.
  std::vector<size_t> first_mark_;
  std::vector<Place> places_;
  std::array<size_t, kStreams> sizes_{};
};

// The bytes of the rows' patterns together; nothing if a row has none, or the encoder would not have written them.
std::optional<size_t> PatternBytes(const ColumnData& patterns, std::span<const Cell> rows) {
  if (std::ranges::count(patterns.cells, kNull) != 0) return std::nullopt;
  std::vector<size_t> uses(patterns.cells.size());
  for (const Cell pattern : rows) {
    if (pattern == kNull) continue;
    if (static_cast<size_t>(pattern) >= uses.size()) return std::nullopt;
    ++uses[pattern];
  }
  size_t bytes = 0;
  size_t numbers = 0;
  for (size_t pattern = 0; pattern < uses.size(); ++pattern) {
    if (uses[pattern] == 0) return std::nullopt;
    const std::string_view text = patterns.BytesOf(patterns.cells[pattern]);
    bytes += uses[pattern] * text.size();
    numbers += uses[pattern] * std::ranges::count(text, kNumberMark);
  }
  return bytes < ColumnData::kMaxBytes && numbers <= kMaxNumbers ? std::optional(bytes) : std::nullopt;
}

}  // namespace

void EncodeBytes(const ColumnView& column, size_t period, std::string& out) {
  std::vector<Cell> lengths(column.cells.begin(), column.cells.end());
  for (Cell& cell : lengths) cell = cell == kNull ? kNull : std::ssize(column.BytesOf(cell));
  EncodeInts(lengths, period, out);
  PutPacked(column.bytes, out);
}

ColumnData DecodeBytes(ByteReader& in, size_t rows) {
  ColumnData column{.has_bytes = true};
  DecodeInts(in, rows, column.cells);
  size_t offset = 0;
  for (Cell& cell : column.cells) {
    if (cell == kNull) continue;
    const auto size = static_cast<size_t>(cell);
    if (size >= ColumnData::kMaxBytes - offset) in.Fail();
    if (!in.ok()) return {};
    cell = ColumnData::BytesCell(offset, size);
    offset += size;
  }
  in.Packed(offset, column.bytes);
  return column;
}

bool EncodePatterns(const ColumnView& column, std::string& out) {
  if (column.cells.size() < kLeastRows) return false;
  ColumnData patterns{.has_bytes = true};
  TextMap<Cell> ids;
  std::vector<Cell> rows(column.cells.size(), kNull);
  std::vector<Cell> numbers;
  std::string buffer;
  for (size_t row = 0; row < rows.size(); ++row) {
    if (column.cells[row] == kNull) continue;
    const std::string_view pattern = TakeOutNumbers(column.BytesOf(column.cells[row]), buffer, numbers);
    if (numbers.size() > kMaxNumbers) return false;
    const auto [known, is_new] = ids.try_emplace(pattern, std::ssize(patterns.cells));
    rows[row] = known->second;
    if (!is_new) continue;
    if (patterns.cells.size() * kLeastUsesOfAPattern >= rows.size()) return false;
    patterns.cells.push_back(ColumnData::BytesCell(patterns.bytes.size(), pattern.size()));
    patterns.bytes += pattern;
  }

  PutVarint(patterns.cells.size(), out);
  EncodeBytes(patterns.view(), 0, out);
  EncodeInts(rows, 0, out);
  NumberOrder order(patterns.view(), rows);
  std::array<std::vector<Cell>, kStreams> streams;
  for (size_t stream = 0; stream < kStreams; ++stream) streams[stream].resize(order.size(stream));
  const Cell* next = numbers.data();
  for (const Cell pattern : rows) {
    if (pattern != kNull)
      order.NextRow(pattern, [&](size_t stream, size_t index) { streams[stream][index] = *next++; });
  }
  for (const std::vector<Cell>& stream : streams) EncodeInts(stream, 0, out);
  return true;
}

ColumnData DecodePatterns(ByteReader& in, size_t rows) {
  const uint64_t count = in.Varint();
  if (count > rows) in.Fail();
  const ColumnData patterns = DecodeBytes(in, in.ok() ? count : 0);
  ColumnData column{.has_bytes = true};
  DecodeInts(in, rows, column.cells);
  const std::optional<size_t> pattern_bytes = in.ok() ? PatternBytes(patterns, column.cells) : std::nullopt;
  if (!pattern_bytes) in.Fail();
  if (!in.ok()) return {};

  NumberOrder order(patterns.view(), column.cells);
  std::array<std::vector<Cell>, kStreams> streams;
  for (size_t stream = 0; stream < kStreams && in.ok(); ++stream) DecodeInts(in, order.size(stream), streams[stream]);
  std::string& bytes = column.bytes;
  bytes.reserve(*pattern_bytes + (*pattern_bytes / 4));
  for (Cell& cell : column.cells) {
    if (cell == kNull || !in.ok()) continue;
    const size_t offset = bytes.size();
    std::string_view rest = patterns.BytesOf(patterns.cells[cell]);
    order.NextRow(cell, [&](size_t stream, size_t index) {
      std::array<char, 20> digits;
      const size_t mark = rest.find(kNumberMark);
      bytes += rest.substr(0, mark);
      bytes.append(digits.data(),
                   std::to_chars(digits.begin(), digits.end(), streams[stream][index]).ptr - digits.data());
      rest.remove_prefix(mark + 1);
    });
    bytes += rest;
    if (bytes.size() >= ColumnData::kMaxBytes) in.Fail();
    cell = ColumnData::BytesCell(offset, bytes.size() - offset);
  }
  return column;
}

}  // namespace fleetprof
