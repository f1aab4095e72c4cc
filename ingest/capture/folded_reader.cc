// Folded stacks, as flame graph tools write them: a line "outer;inner COUNT" for each stack.
#include <algorithm>

#include "base/text.h"
#include "ingest/capture/lines.h"
#include "ingest/capture/segment_reader.h"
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
  // Nothing if it is a number that cannot be a count.
  std::optional<int64_t> count;

  // Nothing unless the line ends in something like a number.
  static std::optional<FoldedLine> Parse(std::string_view line) {
    const size_t space = line.find_last_of(" \t");
    if (space == std::string_view::npos) return std::nullopt;
    std::string_view number = line.substr(space + 1);
    if (number.find_first_not_of("0123456789.,-") != std::string_view::npos) return std::nullopt;
    // "12.0" is whole, but "12.000" may be twelve thousand.
    if (number.ends_with(".0") || number.ends_with(".00")) number = number.substr(0, number.rfind('.'));
    return FoldedLine{Trim(line.substr(0, space)), number.starts_with('-') ? std::nullopt : ParseInt(number)};
  }
};

bool IsFoldedComment(std::string_view line) { return line.empty() || line == "#" || line.starts_with("# "); }

class FoldedReader final : public SegmentReader {
 public:
  FoldedReader(Lookahead& input, char line_end, bool growing) : input_(input), line_end_(line_end), growing_(growing) {
    encoder_.AddValueType("samples", "count", "samples");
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
    const std::optional<FoldedLine> line = FoldedLine::Parse(text);
    if (!line) return "a line is not a stack, a space and a count";
    if (!line->count) return "a count is not a whole number of plain digits, from 0 to 2^63 - 1";
    frames_.clear();
    for (std::string_view rest = line->stack; !rest.empty() && frames_.size() <= kMaxStackFrames;) {
      const size_t separator = rest.rfind(';');
      frames_.push_back(encoder_.Frame({.function = Trim(rest.substr(separator + 1))}));
      rest = rest.substr(0, separator == std::string_view::npos ? 0 : separator);
    }
    encoder_.Add({.frames = frames_, .values = {&*line->count, 1}});
    return {};
  }

  Lookahead& input_;
  const char line_end_;
  const bool growing_;
  bool in_long_line_ = false;
  ProfileEncoder encoder_{pb::ProfileData::NONE};
  std::vector<uint32_t> frames_;
  std::string segment_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<SegmentReader>> MakeFoldedReader(Lookahead& input, bool growing) {
  const TextLayout layout = TextLayout::Of(input, kMaxFoldedLineBytes);
  size_t stacks = 0;
  size_t others = 0;
  size_t with_callers = 0;
  size_t with_two_counts = 0;
  for (size_t at = layout.start; at < kFoldedSniffBytes;) {
    const std::string_view whole = PeekLine(input, at, layout.line_end, kMaxFoldedLineBytes);
    if (whole.find('\0') != std::string_view::npos) return nullptr;
    if (whole.empty()) break;
    at += whole.size();
    if (IsFoldedComment(Trim(whole))) continue;
    const std::optional<FoldedLine> line = FoldedLine::Parse(Trim(whole));
    ++(line ? stacks : others);
    if (line && line->stack.find(';') != std::string_view::npos) ++with_callers;
    if (line && FoldedLine::Parse(line->stack)) ++with_two_counts;
  }
  // Names and numbers alone could be any file.
  if (with_callers == 0 || stacks < others) return nullptr;
  if (stacks > 1 && with_two_counts == stacks)
    return absl::InvalidArgumentError("its stacks have two counts each, as in a diff; give the two profiles instead");
  input.Take(layout.start);
  return std::make_unique<FoldedReader>(input, layout.line_end, growing);
}

}  // namespace fleetprof
