// Text traces travel as segments of whole lines, which the ftrace plugin decodes.
#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "ingest/capture/lines.h"
#include "ingest/capture/segment_reader.h"
#include "ingest/capture/trace_line.h"
#include "proto/envelope.h"

namespace fleetprof {
namespace {

// The kernel's own limit for a line is a page or two.
constexpr size_t kMaxLineBytes = size_t{64} << 10;
constexpr size_t kSegmentBytes = size_t{128} << 10;
constexpr size_t kSniffBytes = size_t{64} << 10;

bool StartsWithAnyCase(std::string_view text, std::string_view lower) {
  return text.size() >= lower.size() && std::equal(lower.begin(), lower.end(), text.begin(), [](char a, char b) {
           return a == std::tolower(static_cast<unsigned char>(b));
         });
}

class TextReader final : public SegmentReader {
 public:
  TextReader(Lookahead& input, char line_end, bool is_html, bool growing)
      : input_(input), line_end_(line_end), is_html_(is_html), growing_(growing) {}

  std::optional<SegmentView> Next() override {
    lines_.clear();
    uint64_t offset = 0;
    while (lines_.size() < kSegmentBytes) {
      if (growing_ && !lines_.empty() && input_.Buffered().find(line_end_) == std::string_view::npos) break;
      if (lines_.empty()) offset = input_.position();
      const std::string_view line = PeekLine(input_, 0, line_end_, kMaxLineBytes);
      if (line.empty()) break;
      const bool too_long = in_long_line_ || line.size() > kMaxLineBytes;
      const bool is_damage = too_long && (!is_html_ || state_ == State::kInTrace);
      if (is_damage && !lines_.empty()) break;
      in_long_line_ = too_long && !line.ends_with(line_end_);
      input_.Take(line.size());
      if (is_damage) return SegmentView{.data = line, .offset = offset, .damage = "a line is over the limit of 64 KiB"};
      lines_ += is_html_ ? TraceTextOf(line) : line;
    }
    if (lines_.empty()) return std::nullopt;
    if (line_end_ != '\n') std::ranges::replace(lines_, line_end_, '\n');
    WrapPayload(kTextTracePlugin, lines_, segment_);
    return SegmentView{.data = segment_, .offset = offset};
  }

 private:
  enum class State : uint8_t { kOutside, kAtDataStart, kInTrace };

  // Systrace's page has the viewer's code, then script elements with the trace or with JSON about the capture.
  std::string_view TraceTextOf(std::string_view line) {
    if (state_ == State::kOutside) {
      if (line.find("<script class=\"trace-data\"") != std::string_view::npos) state_ = State::kAtDataStart;
      return {};
    }
    if (state_ == State::kAtDataStart && !Trim(line).empty())
      state_ = Trim(line).starts_with('{') ? State::kOutside : State::kInTrace;
    if (state_ != State::kInTrace) return {};
    const size_t end = line.find("</script>");
    if (end == std::string_view::npos) return line;
    state_ = State::kOutside;
    last_line_ = fmt::format("{}\n", line.substr(0, end));
    return last_line_;
  }

  Lookahead& input_;
  const char line_end_;
  const bool is_html_;
  const bool growing_;
  State state_ = State::kOutside;
  bool in_long_line_ = false;
  std::string lines_;
  std::string last_line_;
  std::string segment_;
};

}  // namespace

std::unique_ptr<SegmentReader> MakeTextReader(Lookahead& input, bool growing) {
  const auto [start, line_end] = TextLayout::Of(input, kMaxLineBytes);
  // Tools print a few lines of their own first.
  for (size_t at = start; at < kSniffBytes;) {
    const std::string_view whole = PeekLine(input, at, line_end, kMaxLineBytes);
    const std::string_view line = Trim(whole);
    // A NUL means a binary format, whose markers might pass for lines.
    if (whole.empty() || whole.find('\0') != std::string_view::npos) break;
    const bool is_html = StartsWithAnyCase(line, "<!doctype html") || StartsWithAnyCase(line, "<html");
    if (is_html || line.starts_with("# tracer") || line.starts_with("# TRACE") || ParseTraceLine(line)) {
      input.Take(start);
      return std::make_unique<TextReader>(input, line_end, is_html, growing);
    }
    at += whole.size();
  }
  return nullptr;
}

}  // namespace fleetprof
