// Folded stacks, as flame graph tools write them: a line "outer;inner COUNT" for each stack.
#include <algorithm>
#include <set>

#include "base/text.h"
#include "ingest/capture/convert/decimals.h"
#include "ingest/capture/formats/formats.h"
#include "ingest/capture/lines.h"
#include "ingest/profile/profile_encoder.h"
#include "proto/envelope.h"
#include "proto/profile_names.h"

namespace fleetprof {
namespace {

// Deep stacks of templates make long lines.
constexpr size_t kMaxFoldedLineBytes = size_t{1} << 20;
constexpr size_t kFoldedSniffBytes = size_t{64} << 10;

struct FoldedLine {
  std::string_view stack;
  std::string_view number;

  bool has_fraction() const {
    const std::optional<double> real = number.find('.') == std::string_view::npos ? std::nullopt : ParseReal(number);
    return real && *real > 0 && *real != std::floor(*real);
  }
  // Nothing if the number cannot be a count.
  std::optional<int64_t> Count() const {
    // "12.0" is whole, but "12.000" may be twelve thousand.
    const bool is_whole = number.ends_with(".0") || number.ends_with(".00");
    return number.starts_with('-') ? std::nullopt : ParseInt(is_whole ? number.substr(0, number.rfind('.')) : number);
  }

  // Nothing unless the line ends in something like a number.
  static std::optional<FoldedLine> Parse(std::string_view line) {
    // Spaces before a lone number stand after an empty stack.
    line = line.substr(0, line.find_last_not_of(" \t\r\n") + 1);
    const size_t space = line.find_last_of(" \t");
    if (space == std::string_view::npos) return std::nullopt;
    const std::string_view number = line.substr(space + 1);
    if (number.find_first_not_of("0123456789.,-") != std::string_view::npos) return std::nullopt;
    return FoldedLine{Trim(line.substr(0, space)), number};
  }
};

// Outermost first. Names have semicolons too: in brackets, as in `[u8; 32]`, and after a Java class.
void SplitStack(std::string_view stack, std::vector<std::string_view>& names) {
  names.clear();
  std::vector<size_t> separators;
  // Each open bracket, with the separators before it.
  std::vector<std::pair<char, size_t>> open;
  for (size_t i = 0; i < stack.size(); ++i) {
    if (stack[i] == '(' || stack[i] == '[') open.emplace_back(stack[i] == '(' ? ')' : ']', separators.size());
    if (!open.empty() && stack[i] == open.back().first) {
      separators.resize(open.back().second);
      open.pop_back();
    }
    if (stack[i] != ';') continue;
    const size_t start = separators.empty() ? 0 : separators.back() + 1;
    const bool ends_return_type =
        stack.substr(i + 1).starts_with(';') && stack.substr(start, i - start).find(")L") != std::string_view::npos;
    if (!ends_return_type && !stack.substr(i + 1).starts_with("::")) separators.push_back(i);
  }
  size_t start = 0;
  for (const size_t end : separators) {
    names.push_back(Trim(stack.substr(start, end - start)));
    start = end + 1;
  }
  // Some writers put one after every frame.
  if (!Trim(stack.substr(start)).empty()) names.push_back(Trim(stack.substr(start)));
}

// A table with semicolons has as many in each line, and a header or a column of numbers.
class TableSigns {
 public:
  void Add(std::string_view line, bool has_count) {
    widths_.insert(std::ranges::count(line, ';'));
    if (lines_++ == 0) has_header_ = !has_count;
    bool has_number = false;
    // The first may be a pid, and the last has the count.
    for (TakeUntil(line, ';'); line.find(';') != std::string_view::npos;) {
      const std::string_view field = Trim(TakeUntil(line, ';'));
      has_number |= !field.empty() && field.find_first_not_of("0123456789.,-:/ ") == std::string_view::npos;
    }
    with_numbers_ += has_number ? 1 : 0;
  }

  bool AreThere() const { return lines_ > 1 && widths_.size() == 1 && (has_header_ || with_numbers_ == lines_); }

 private:
  std::set<ptrdiff_t> widths_;
  size_t lines_ = 0;
  size_t with_numbers_ = 0;
  bool has_header_ = false;
};

bool IsFoldedComment(std::string_view line) { return line.empty() || line == "#" || line.starts_with("# "); }

class FoldedReader final : public SegmentReader {
 public:
  FoldedReader(Lookahead& input, char line_end, bool growing, bool has_fractions)
      : input_(input), line_end_(line_end), growing_(growing), has_fractions_(has_fractions) {
    has_fractions ? encoder_.AddValueType("weight", kMillionths, "")
                  : encoder_.AddValueType("samples", "count", "samples");
  }

  std::optional<SegmentView> Next() override {
    if (encoder_.is_scope_full()) encoder_.Restart(encoder_.scope() + 1);
    const uint64_t start = input_.position();
    while (!encoder_.is_large()) {
      if (growing_ && !encoder_.is_empty() && input_.Buffered().find(line_end_) == std::string_view::npos) break;
      const uint64_t offset = input_.position();
      const std::string_view line = PeekLine(input_, 0, line_end_, kMaxFoldedLineBytes);
      if (line.empty()) break;
      const bool too_long = in_long_line_ || line.size() > kMaxFoldedLineBytes;
      const std::string_view damage = too_long ? "a line is over the limit of 1 MiB" : AddLine(line);
      if (!damage.empty() && !encoder_.is_empty()) break;
      in_long_line_ = too_long && !line.ends_with(line_end_);
      input_.Take(line.size());
      if (!damage.empty()) return SegmentView{.data = line, .offset = offset, .damage = damage};
    }
    if (encoder_.is_empty()) return std::nullopt;
    WrapPayload(kProfilePlugin, encoder_.TakeMessage(), segment_);
    return SegmentView{.data = segment_, .offset = start};
  }

 private:
  // Adds nothing if it returns what is wrong.
  std::string_view AddLine(std::string_view whole) {
    const std::string_view text = Trim(whole);
    if (IsFoldedComment(text)) return {};
    if (!whole.ends_with(line_end_) && !input_.status().ok()) return "the last line is cut";
    const std::optional<FoldedLine> line = FoldedLine::Parse(whole);
    if (!line) return "a line is not a stack, a space and a count";
    const std::optional<int64_t> count = has_fractions_ ? ParseScaled(line->number, kMillion) : line->Count();
    if (!count && has_fractions_) return "a weight is not a number of plain digits, from 0 to 4 trillion";
    if (!count) return "a count is not a whole number of plain digits, from 0 to 2^63 - 1";
    frames_.clear();
    SplitStack(line->stack, names_);
    for (auto name = names_.rbegin(); name != names_.rend() && frames_.size() <= kMaxStackFrames; ++name)
      frames_.push_back(encoder_.Frame({.function = *name}));
    encoder_.Add({.frames = frames_, .values = {&*count, 1}});
    return {};
  }

  Lookahead& input_;
  const char line_end_;
  const bool growing_;
  const bool has_fractions_;
  bool in_long_line_ = false;
  ProfileEncoder encoder_{pb::ProfileData::NONE};
  std::vector<std::string_view> names_;
  std::vector<uint32_t> frames_;
  std::string segment_;
};

// The first segment must have the unit of all.
bool HasFractions(Lookahead& input, char line_end, size_t looked_at) {
  for (size_t at = 0; at < looked_at;) {
    const std::string_view whole = PeekLine(input, at, line_end, kMaxFoldedLineBytes);
    if (whole.empty()) break;
    const std::optional<FoldedLine> line = IsFoldedComment(Trim(whole)) ? std::nullopt : FoldedLine::Parse(whole);
    if (line && line->has_fraction()) return true;
    at += whole.size();
  }
  return false;
}

}  // namespace

MaybeReader MakeFoldedReader(Lookahead& input, const ReadOptions& options) {
  const TextLayout layout = TextLayout::Of(input, kMaxFoldedLineBytes);
  size_t stacks = 0;
  size_t others = 0;
  size_t with_callers = 0;
  size_t with_two_counts = 0;
  TableSigns table;
  for (size_t at = layout.start; at < kFoldedSniffBytes;) {
    const std::string_view whole = PeekLine(input, at, layout.line_end, kMaxFoldedLineBytes);
    if (whole.find('\0') != std::string_view::npos) return nullptr;
    if (whole.empty()) break;
    at += whole.size();
    if (IsFoldedComment(Trim(whole))) continue;
    const std::optional<FoldedLine> line = FoldedLine::Parse(whole);
    table.Add(whole, line.has_value());
    ++(line ? stacks : others);
    if (line && line->stack.find(';') != std::string_view::npos) ++with_callers;
    if (line && FoldedLine::Parse(line->stack)) ++with_two_counts;
  }
  // Names and numbers alone could be any file.
  if (with_callers == 0 || stacks < others || table.AreThere()) return nullptr;
  if (stacks > 1 && with_two_counts == stacks)
    return absl::InvalidArgumentError("its stacks have two counts each, as in a diff; give the two profiles instead");
  input.Take(layout.start);
  const bool has_fractions =
      HasFractions(input, layout.line_end, options.growing ? kFoldedSniffBytes : size_t{16} << 20);
  return std::make_unique<FoldedReader>(input, layout.line_end, options.growing, has_fractions);
}

}  // namespace fleetprof
