#include "ingest/capture/trace_line.h"

#include "base/text.h"

namespace fleetprof {
namespace {

// Before the event's name.
constexpr size_t kMaxPrefixBytes = 256;

std::optional<int32_t> ParseId(std::string_view text) {
  const std::optional<int64_t> id = ParseInt(Trim(text));
  if (!id || *id < 0 || *id > INT32_MAX) return std::nullopt;
  return static_cast<int32_t>(*id);
}

// In integers, since a double cannot hold the nanoseconds of a long uptime. Clocks that count, such as
// x86-tsc, print no point, and their ticks are taken for nanoseconds.
std::optional<Nanos> ParseSeconds(std::string_view text) {
  const size_t dot = text.find('.');
  if (text.find_first_not_of("0123456789.") != std::string_view::npos) return std::nullopt;
  if (dot == std::string_view::npos) return ParseInt(text);
  const std::string_view digits = text.substr(dot + 1, 9);
  const std::optional<int64_t> seconds = ParseInt(text.substr(0, dot));
  std::optional<int64_t> fraction = ParseInt(digits);
  if (!seconds || !fraction) return std::nullopt;
  for (size_t i = digits.size(); i < 9; ++i) *fraction *= 10;
  return FromTimespec(*seconds, *fraction);
}

// `width` is that of the name's column.
bool ParseTask(std::string_view text, size_t width, TraceLine& line) {
  if (text.ends_with(')')) {
    const size_t open = text.rfind('(');
    if (open == std::string_view::npos) return false;
    line.tgid = ParseId(text.substr(open + 1, text.size() - open - 2)).value_or(0);
    text = Trim(text.substr(0, open));
  }
  const size_t dash = text.rfind('-');
  const std::optional<int32_t> tid = dash == std::string_view::npos ? std::nullopt : ParseId(text.substr(dash + 1));
  line.tid = tid.value_or(0);
  std::string_view task = text.substr(0, dash);
  const bool follows_buffer = task.size() > width && task.substr(0, task.size() - width).ends_with(": ");
  if (follows_buffer) task = Trim(task.substr(task.size() - width));
  if (task != "<...>") line.task = task;
  return tid.has_value();
}

bool ParseEvent(std::string_view text, TraceLine& line) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos) return false;
  const std::string_view flags_and_time = text.substr(0, colon);
  const std::optional<Nanos> time = ParseSeconds(flags_and_time.substr(flags_and_time.find_last_of(" \t") + 1));
  std::string_view rest = Trim(text.substr(colon + 1));
  if (rest.starts_with("(+")) rest = Trim(rest.substr(rest.find(')') + 1));
  // System calls print as "sys_read(fd: 3, ...)" and "sys_read -> 0x1".
  const size_t end = std::min(rest.find_first_of(":( "), rest.size());
  line.time = time.value_or(0);
  line.event = rest.substr(0, end);
  line.body = Trim(rest.substr(rest.substr(end).starts_with(':') ? end + 1 : end));
  return time && end != 0;
}

// That of `trace-cmd report -l`: "sh-96  0d..2.  3.617552: EVENT".
std::optional<TraceLine> ParseLatencyLine(std::string_view line) {
  constexpr size_t kWidth = 8;
  const std::string_view prefix = line.substr(0, kMaxPrefixBytes);
  for (size_t colon = prefix.find(": "); colon != std::string_view::npos; colon = prefix.find(": ", colon + 1)) {
    const size_t time = prefix.rfind(' ', colon);
    const size_t cpu = prefix.rfind(' ', prefix.find_last_not_of(' ', time));
    if (time == std::string_view::npos || cpu >= time) continue;
    const size_t flags = prefix.find_first_not_of("0123456789", cpu + 1);
    const std::optional<int32_t> number = ParseId(prefix.substr(cpu, flags - cpu));
    TraceLine parsed{.cpu = static_cast<uint32_t>(number.value_or(0))};
    const bool has_flags = prefix.find(' ', flags) - flags >= 4;
    if (!number || !has_flags || !ParseTask(Trim(prefix.substr(0, cpu)), kWidth, parsed)) continue;
    if (parsed.task.size() >= kWidth) parsed.task = {};
    if (ParseEvent(line.substr(time), parsed)) return parsed;
  }
  return std::nullopt;
}

}  // namespace

std::optional<TraceLine> ParseTraceLine(std::string_view line) {
  // A task's name has at most 15 bytes, but they may be brackets too, so several are tried as the CPU's.
  const std::string_view prefix = line.substr(0, kMaxPrefixBytes);
  for (size_t open = prefix.find('['); open != std::string_view::npos; open = prefix.find('[', open + 1)) {
    const size_t close = prefix.find(']', open);
    if (close == std::string_view::npos) break;
    const std::optional<int32_t> cpu = ParseId(line.substr(open + 1, close - open - 1));
    TraceLine parsed{.cpu = static_cast<uint32_t>(cpu.value_or(0))};
    if (cpu && ParseTask(Trim(line.substr(0, open)), /*width=*/16, parsed) &&
        ParseEvent(line.substr(close + 1), parsed))
      return parsed;
  }
  return ParseLatencyLine(line);
}

}  // namespace fleetprof
