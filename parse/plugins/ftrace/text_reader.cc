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
  constexpr int64_t kPreempted = 2048;
  // From `trace-cmd report -R`. Each kernel has another bit for preemption, always above those.
  if (const std::optional<int64_t> bits = ParseNumber(text))
    return *bits != 0 && (*bits & 0xFF) == 0 ? kPreempted : *bits & 0xFF;
  int64_t state = 0;
  for (char letter : text) {
    if (letter == 'K' || letter == 'x') letter = letter == 'K' ? 'I' : 'X';
    if (const size_t bit = kLetters.find(letter); bit != kNone) state |= int64_t{1} << bit;
    if (letter == '+') state |= kPreempted;
  }
  return state;
}

std::optional<int64_t> ParseValue(std::string_view key, std::string_view value) {
  value = TakeUntil(value, ' ');
  if (key == "prev_state") return ParseState(value);
  if (key == "ret") return value == "handled" || value == "1" ? 1 : 0;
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

// Takes "NAME:TID [PRIORITY]", as trace-cmd names a thread, and gives what follows it.
struct ShortTask {
  std::string_view name;
  int64_t tid;
  int64_t priority;
  std::string_view rest;

  static std::optional<ShortTask> Parse(std::string_view text) {
    const size_t open = text.rfind(" [");
    const size_t close = text.find(']', open);
    const size_t colon = text.rfind(':', open);
    if (close == kNone || colon == kNone) return std::nullopt;
    const std::optional<int64_t> tid = ParseInt(text.substr(colon + 1, open - colon - 1));
    const std::optional<int64_t> priority = ParseInt(text.substr(open + 2, close - open - 2));
    if (!tid || !priority) return std::nullopt;
    return ShortTask{text.substr(0, colon), *tid, *priority, Trim(text.substr(close + 1))};
  }
};

// "PREV STATE ==> NEXT" for a switch, and "TASK ... CPU:N" for a wakeup.
std::optional<Arguments> ReadShortArguments(Kind kind, std::string_view body) {
  if (kind == Kind::kSwitch) {
    const size_t arrow = body.find(" ==> ");
    const std::optional<ShortTask> before = ShortTask::Parse(body.substr(0, arrow));
    const std::optional<ShortTask> after = ShortTask::Parse(arrow == kNone ? "" : body.substr(arrow + 5));
    if (!before || !after) return std::nullopt;
    // Its table of letters is older than the kernel's idle state.
    return Arguments{{before->tid, ParseState(before->rest == "W" ? "I" : before->rest), after->tid, after->priority},
                     {before->name, after->name}};
  }
  const bool is_wakeup = kind == Kind::kWakeup || kind == Kind::kWakeupNew || kind == Kind::kWaking;
  const std::optional<ShortTask> woken = is_wakeup ? ShortTask::Parse(body) : std::nullopt;
  const size_t cpu = woken ? woken->rest.rfind("CPU:") : kNone;
  const std::optional<int64_t> target = cpu == kNone ? std::nullopt : ParseInt(woken->rest.substr(cpu + 4));
  return woken && target ? std::optional(Arguments{{woken->tid, *target}}) : std::nullopt;
}

// trace-cmd has the event `print`, and then the function that wrote it, or with -R its address.
std::string_view TextOfMarker(const TextBody& body) {
  std::string_view text = body.whole();
  if (body.event() != "print") return text;
  if (const size_t field = text.find(" buf="); text.starts_with("ip=") && field != kNone) return text.substr(field + 5);
  const size_t colon = text.find(": ");
  return colon != kNone && text.find('|') > colon ? text.substr(colon + 2) : text;
}

// What tools print besides the events.
bool IsRemark(std::string_view line) {
  return line.empty() || line.starts_with('#') || line == "TRACE:" || line.starts_with("capturing trace...") ||
         line.starts_with("cpus=") || line.starts_with("version = ") ||
         (line.starts_with("CPU ") && line.ends_with(" is empty"));
}

// "CPU:2 [LOST 120 EVENTS]" in a pipe, "CPU:2 [120 EVENTS DROPPED]" from trace-cmd, and "#
// entries-in-buffer/entries-written: 6138/7000" in a header.
std::optional<uint64_t> LostEventsOf(std::string_view line) {
  if (const size_t lost = line.find("[LOST "); line.starts_with("CPU:") && lost != kNone) {
    line.remove_prefix(lost + 6);
    return std::max<int64_t>(ParseInt(TakeUntil(line, ' ')).value_or(1), 1);
  }
  if (line.starts_with("CPU:") && line.ends_with("EVENTS DROPPED]")) {
    TakeUntil(line, '[');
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
  if (event.kind == Kind::kMarker) return Arguments{.texts = {TextOfMarker(body)}};
  if (info.keys.empty()) {
    // Followed by a space, or from `trace-cmd report -R` by an equals sign.
    const size_t function = event.kind == Kind::kWorkStart ? body.whole().find(" function") : kNone;
    arguments.texts[0] =
        function == kNone ? body.whole() : body.whole().substr(std::min(function + 10, body.whole().size()));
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
    // `trace-cmd report -R` gives them keys too.
    if (key == "*" && value->empty()) value = FindValue(body, type == 't' ? "name" : "rate");
    if (!value) return ReadShortArguments(event.kind, body.whole());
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
    } else if (IsRemark(line)) {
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
