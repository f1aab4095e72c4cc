// Lines of a text trace.
#include <cctype>
#include <charconv>

#include "base/text.h"
#include "ingest/capture/trace_line.h"
#include "parse/plugins/ftrace/event.h"
#include "parse/plugins/ftrace/text_body.h"
#include "parse/trackers/reorder_window.h"

namespace fleetprof::ftrace {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Where the next word of the form KEY= starts, at `from` or later.
size_t FindKey(std::string_view text, size_t from) {
  for (size_t equals = text.find('=', from); equals != kNone; equals = text.find('=', equals + 1)) {
    size_t start = equals;
    while (start > from && (std::isalnum(static_cast<unsigned char>(text[start - 1])) != 0 || text[start - 1] == '_'))
      --start;
    if (start != equals && (start == 0 || text[start - 1] == ' ')) return start;
  }
  return text.size();
}

Kind KindOfName(std::string_view name) {
  // Older kernels print a marker under the name 0.
  if (name == "tracing_mark_write" || name == "0") return Kind::kMarker;
  return static_cast<Kind>(std::ranges::find(kKinds, name, &KindInfo::name) - kKinds.begin());
}

// The bits that a binary event has for those letters.
int64_t ParseState(std::string_view text) {
  constexpr std::string_view kLetters = "SDTtXZPI";
  int64_t state = 0;
  for (char letter : text) {
    if (letter == 'K' || letter == 'x') letter = letter == 'K' ? 'I' : 'X';
    if (const size_t bit = kLetters.find(letter); bit != kNone) state |= int64_t{1} << bit;
    if (letter == '+') state |= 2048;
  }
  return state;
}

std::optional<int64_t> ParseValue(std::string_view key, std::string_view value) {
  value = TakeUntil(value, ' ');
  if (key == "prev_state") return ParseState(value);
  if (key == "ret") return value == "handled" ? 1 : 0;
  return ParseNumber(value);
}

// The first of a repeated key wins.
std::optional<std::string_view> FindValue(TextBody body, std::string_view spellings) {
  while (const std::optional<TextBody::Pair> pair = body.NextPair()) {
    for (std::string_view rest = spellings; !rest.empty();) {
      if (TakeUntil(rest, '|') == pair->key) return pair->value;
    }
  }
  return std::nullopt;
}

// "CPU:2 [LOST 120 EVENTS]" in a pipe, and "# entries-in-buffer/entries-written: 6138/7000" in a header.
std::optional<uint64_t> LostEventsOf(std::string_view line) {
  if (const size_t lost = line.find("[LOST "); line.starts_with("CPU:") && lost != kNone) {
    line.remove_prefix(lost + 6);
    return std::max<int64_t>(ParseInt(TakeUntil(line, ' ')).value_or(1), 1);
  }
  if (!line.starts_with("# entries-in-buffer/entries-written:")) return std::nullopt;
  TakeUntil(line, ':');
  const int64_t kept = ParseInt(Trim(TakeUntil(line, '/'))).value_or(0);
  return std::max<int64_t>(WrappingSub(ParseInt(TakeUntil(line, ' ')).value_or(kept), kept), 0);
}

}  // namespace

TextBody::TextBody(std::string_view line) {
  event_ = line.substr(0, line.find_first_of(":( "));
  line.remove_prefix(event_.size());
  whole_ = Trim(line.substr(line.starts_with(':') ? 1 : 0));
  rest_ = whole_.substr(FindKey(whole_, 0));
  bare_words_ = Trim(whole_.substr(0, whole_.size() - rest_.size()));
}

std::optional<TextBody::Pair> TextBody::NextPair() {
  if (rest_.empty()) return std::nullopt;
  const size_t equals = rest_.find('=');
  const size_t next = FindKey(rest_, equals + 1);
  const Pair pair{rest_.substr(0, equals), Trim(rest_.substr(equals + 1, next - equals - 1))};
  rest_.remove_prefix(next);
  return pair;
}

std::optional<int64_t> ParseNumber(std::string_view text) {
  if (text.starts_with('-')) return ParseInt(text);
  const bool is_hex = text.starts_with("0x");
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin() + (is_hex ? 2 : 0), text.end(), value, is_hex ? 16 : 10);
  if (error != std::errc() || end != text.end()) return std::nullopt;
  return static_cast<int64_t>(value);
}

std::optional<Arguments> ReadTextArguments(const Event& event) {
  const KindInfo& info = InfoOf(event.kind);
  const TextBody body(event.body);
  Arguments arguments;
  if (info.keys.empty()) {
    const size_t function = event.kind == Kind::kWorkStart ? body.whole().find("function ") : kNone;
    arguments.texts[0] = function == kNone ? body.whole() : body.whole().substr(function + 9);
    return arguments;
  }
  std::string_view keys = info.keys;
  std::string_view words = body.bare_words();
  size_t numbers = 0;
  size_t texts = 0;
  for (const char type : info.fields) {
    const std::string_view key = TakeUntil(keys, ' ');
    std::optional<std::string_view> value = key == "-" ? "0" : FindValue(body, key);
    // Beside keys the bare words are one name; without keys they are the arguments.
    if (key == "*") value = keys.starts_with('*') ? TakeUntil(words, ' ') : words;
    if (!value) return std::nullopt;
    if (type == 't') arguments.texts[texts++] = *value;
    if (type != 'n') continue;
    const std::optional<int64_t> number = ParseValue(key, *value);
    if (!number) return std::nullopt;
    arguments.numbers[numbers++] = *number;
  }
  return arguments;
}

void Message::ReadText() {
  CpuBatch& batch = batches.emplace_back(CpuBatch{.bytes = envelope.payload.size()});
  for (std::string_view rest = envelope.payload; !rest.empty();) {
    const std::string_view line = Trim(TakeUntil(rest, '\n'));
    ends_recording = line == kEndOfRecordingLine;
    if (const std::optional<uint64_t> lost = LostEventsOf(line)) {
      lost_events += *lost;
    } else if (line.empty() || line.starts_with('#') || line == "TRACE:" || line.starts_with("capturing trace...")) {
      continue;
    } else if (const std::optional<TraceLine> parsed = ParseTraceLine(line)) {
      batch.events.push_back({parsed->time,
                              parsed->cpu,
                              parsed->tid,
                              parsed->tgid,
                              0,
                              parsed->task,
                              {parsed->event.begin(), line.end()},
                              KindOfName(parsed->event)});
    } else {
      unreadable_lines.push_back(line);
    }
  }
  SortByTs(batch.events);
}

}  // namespace fleetprof::ftrace
