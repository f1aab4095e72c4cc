// For the readers of text files.
#pragma once

#include "ingest/capture/byte_source.h"

namespace fleetprof {

// The line at `at`, with its end; without one at the end of the input, or once it is over `max_bytes`.
inline std::string_view PeekLine(Lookahead& input, size_t at, char line_end, size_t max_bytes) {
  for (size_t searched = 0;;) {
    const std::string_view rest = input.Buffered().substr(at, max_bytes + 1);
    if (const size_t end = rest.find(line_end, searched); end != std::string_view::npos) return rest.substr(0, end + 1);
    searched = rest.size();
    if (searched > max_bytes || input.Peek(at + searched + 1).size() == at + searched) {
      return input.Buffered().substr(at, searched);
    }
  }
}

struct TextLayout {
  // After the byte order mark.
  size_t start = 0;
  char line_end = '\n';

  // Consumes nothing.
  static TextLayout Of(Lookahead& input, size_t max_line_bytes) {
    constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
    const size_t start = input.Peek(kByteOrderMark.size()) == kByteOrderMark ? kByteOrderMark.size() : 0;
    const std::string_view first = PeekLine(input, start, '\n', max_line_bytes);
    return {start, !first.ends_with('\n') && first.find('\r') != std::string_view::npos ? '\r' : '\n'};
  }
};

}  // namespace fleetprof
