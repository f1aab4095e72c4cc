// Text traces travel as segments of whole lines, which the ftrace plugin decodes.
#include <absl/strings/escaping.h>

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "ingest/capture/formats/formats.h"
#include "ingest/capture/formats/wrapped_trace.h"
#include "ingest/capture/lines.h"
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

// Editors drop a file's last line end, so its lack alone is no damage. But a value that may have lost digits is no
// sample.
bool EndsInAValue(std::string_view line) {
  const std::optional<TraceLine> parsed = ParseTraceLine(Trim(line));
  if (!parsed || std::isdigit(static_cast<unsigned char>(line.back())) == 0) return false;
  const size_t counter = parsed->body.find("C|");
  const bool is_counter = counter == 0 || (parsed->event == "print" && counter != std::string_view::npos);
  return is_counter || parsed->event == "gpu_mem_total" || parsed->event == "clk_set_rate";
}

class TextReader final : public SegmentReader {
 public:
  TextReader(Lookahead& input, char line_end, bool is_html, bool growing)
      : input_(input), line_end_(line_end), is_html_(is_html), growing_(growing) {}

  std::optional<SegmentView> Next() override {
    while (true) {
      if (std::optional<SegmentView> segment = embedded_ ? embedded_->Next() : std::nullopt) {
        segment->offset = input_.position();
        return segment;
      }
      embedded_.reset();
      if (const std::optional<SegmentView> segment = NextLines()) return segment;
      if (base64_.empty()) return std::nullopt;
      if (base64_.size() <= kMaxWrappedBytes) embedded_ = MakeEmbeddedTraceReader(base64_);
      base64_.clear();
      state_ = State::kOutside;
      if (!embedded_) return SegmentView{.offset = input_.position(), .damage = "an element viewer-data has no trace"};
    }
  }

 private:
  enum class State : uint8_t { kOutside, kAtDataStart, kInTrace, kInString, kInBase64, kAfterBase64 };

  std::string_view DamageOf(std::string_view line, bool too_long) const {
    if (is_html_ && state_ != State::kInTrace && state_ != State::kInString) return {};
    if (too_long) return "a line is over the limit of 64 KiB";
    if (line.ends_with(line_end_) || (is_html_ && line.find("</script>") != std::string_view::npos)) return {};
    if (is_html_ || !input_.status().ok()) return "the last line is cut";
    return EndsInAValue(line) ? "the last line has no end, so its value may be cut" : "";
  }

  std::optional<SegmentView> NextLines() {
    lines_.clear();
    uint64_t offset = 0;
    while (lines_.size() < kSegmentBytes && state_ != State::kAfterBase64) {
      if (growing_ && !lines_.empty() && input_.Buffered().find(line_end_) == std::string_view::npos) break;
      if (lines_.empty()) offset = input_.position();
      const std::string_view line = PeekLine(input_, 0, line_end_, kMaxLineBytes);
      if (line.empty()) break;
      const bool too_long = in_long_line_ || line.size() > kMaxLineBytes;
      const std::string_view damage = DamageOf(line, too_long);
      if (!damage.empty() && !lines_.empty()) break;
      in_long_line_ = too_long && !line.ends_with(line_end_);
      input_.Take(line.size());
      if (!damage.empty()) return SegmentView{.data = line, .offset = offset, .damage = damage};
      lines_ += is_html_ ? TraceTextOf(line) : line;
    }
    if (lines_.empty()) return std::nullopt;
    if (line_end_ != '\n') std::ranges::replace(lines_, line_end_, '\n');
    WrapPayload(kTextTracePlugin, lines_, segment_);
    return SegmentView{.data = segment_, .offset = offset};
  }

  // Systrace's page has the viewer's code, then script elements with the trace or with JSON about the capture. Old ones
  // have the trace as a string of JavaScript, and trace2html's has it in base64.
  std::string_view TraceTextOf(std::string_view line) {
    if (state_ == State::kOutside) {
      if (line.find("<script class=\"trace-data\"") != std::string_view::npos) state_ = State::kAtDataStart;
      if (Trim(line) == "var linuxPerfData = \"\\") state_ = State::kInString;
      if (Trim(line).starts_with("<script id=\"viewer-data\"")) state_ = State::kInBase64;
      return {};
    }
    if (state_ == State::kInBase64) {
      const size_t end = line.find('<');
      if (base64_.size() <= kMaxWrappedBytes) base64_ += Trim(line.substr(0, end));
      if (end != std::string_view::npos) state_ = base64_.empty() ? State::kOutside : State::kAfterBase64;
      return {};
    }
    if (state_ == State::kInString) {
      line = Trim(line);
      if (!line.ends_with('\\')) state_ = State::kOutside;
      const std::string escaped(line.substr(0, line.rfind(state_ == State::kOutside ? '"' : '\\')));
      // Systrace itself escaped nothing but the line ends.
      if (!absl::CUnescape(escaped, &last_line_)) last_line_ = escaped.substr(0, escaped.rfind("\\n"));
      return last_line_ += last_line_.ends_with('\n') ? "" : "\n";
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
  std::string base64_;
  std::unique_ptr<SegmentReader> embedded_;
  std::string segment_;
};

std::unique_ptr<SegmentReader> FindTextTrace(Lookahead& input, bool growing, bool may_be_a_page) {
  const auto [start, line_end] = TextLayout::Of(input, kMaxLineBytes);
  // Tools print a few lines of their own first.
  for (size_t at = start; at < kSniffBytes;) {
    const std::string_view whole = PeekLine(input, at, line_end, kMaxLineBytes);
    const std::string_view line = Trim(whole);
    // A NUL means a binary format, whose markers might pass for lines.
    if (whole.empty() || whole.find('\0') != std::string_view::npos) break;
    const bool is_html = StartsWithAnyCase(line, "<!doctype html") || StartsWithAnyCase(line, "<html");
    if (is_html && !may_be_a_page) break;
    if (is_html || line.starts_with("# tracer") || line.starts_with("# TRACE") || ParseTraceLine(line)) {
      input.Take(start);
      return std::make_unique<TextReader>(input, line_end, is_html, growing);
    }
    at += whole.size();
  }
  return nullptr;
}

}  // namespace

MaybeReader MakeTextReader(Lookahead& input, const ReadOptions& options) {
  return FindTextTrace(input, options.growing, /*may_be_a_page=*/true);
}

std::unique_ptr<SegmentReader> MakeInnerTextReader(Lookahead& input) {
  return FindTextTrace(input, /*growing=*/false, /*may_be_a_page=*/false);
}

}  // namespace fleetprof
