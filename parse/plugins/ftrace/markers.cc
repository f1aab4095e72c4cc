#include "parse/plugins/ftrace/markers.h"

#include <charconv>
#include <cmath>

#include "base/text.h"
#include "parse/plugins/ftrace/text_body.h"

namespace fleetprof::ftrace {
namespace {

constexpr size_t kAbsent = std::string_view::npos;
constexpr std::string_view kChainStart = "H:[";

bool IsOnThread(const Marker& marker) {
  return marker.phase == 'B' || marker.phase == 'E' || marker.phase == 'I' || marker.phase == 'N';
}

// A letter and digits. Real names hold bars too, so less would not do.
bool IsLevel(std::string_view field) {
  return field.size() >= 2 && field[0] >= 'A' && field[0] <= 'Z' && field.find_first_not_of("0123456789", 1) == kAbsent;
}

std::optional<int64_t> TakePid(std::string_view& text) {
  constexpr size_t kSafeDigits = 9;
  int64_t pid = 0;
  size_t digits = 0;
  for (; digits < std::min(text.size(), kSafeDigits) && text[digits] >= '0' && text[digits] <= '9'; ++digits)
    pid = (pid * 10) + (text[digits] - '0');
  if (digits == 0 || (digits < text.size() && text[digits] != '|')) return ParseInt(TakeUntil(text, '|'));
  text.remove_prefix(std::min(digits + 1, text.size()));
  return pid;
}

bool ReadNumber(std::string_view text, Marker& marker) {
  if (const std::optional<int64_t> value = ParseNumber(text)) {
    marker.value = *value;
    return true;
  }
  double real = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), real);
  if (marker.phase != 'C' || error != std::errc() || end != text.end() || !std::isfinite(real)) return false;
  marker.real = real;
  return true;
}

// Splits "name|number|rest", or else "name number".
bool ReadNameAndNumber(std::string_view text, Marker& marker) {
  for (size_t bar = text.find('|'); bar != kAbsent; bar = text.find('|', bar + 1)) {
    std::string_view rest = text.substr(bar + 1);
    if (ReadNumber(Trim(TakeUntil(rest, '|')), marker)) {
      marker.name = text.substr(0, bar);
      marker.rest = rest;
      return true;
    }
  }
  const size_t space = text.rfind(' ');
  marker.name = text.substr(0, space);
  return space != kAbsent && ReadNumber(text.substr(space + 1), marker);
}

// From "H:[chain,span,parent]#C##name".
void ReadChain(std::string_view name, SliceDetail& detail) {
  const size_t end = name.find("]#");
  if (!name.starts_with(kChainStart) || end == kAbsent) return;
  std::string_view ids = name.substr(kChainStart.size(), end - kChainStart.size());
  detail.chain_id = TakeUntil(ids, ',');
  detail.span_id = TakeUntil(ids, ',');
  detail.parent_span_id = ids;
  if (const std::string_view role = name.substr(end + 2, 3); role == "C##" || role == "S##")
    detail.flag = role.substr(0, 1);
}

// Takes the level off the front of `rest`, if it is one.
bool ReadLevel(std::string_view& rest, SliceDetail& detail) {
  const std::string_view field = TakeUntil(rest, '|');
  if (!IsLevel(field)) return false;
  detail.level = field.substr(0, 1);
  detail.tag = field.substr(1);
  return true;
}

}  // namespace

std::optional<Marker> Marker::Parse(std::string_view text) {
  text = Trim(text.substr(0, text.find('\0')));
  if (text.empty() || (text.size() > 1 && text[1] != '|')) return std::nullopt;
  Marker marker{.phase = text[0]};
  text.remove_prefix(std::min<size_t>(text.size(), 2));
  const std::optional<int64_t> pid = TakePid(text);
  if ((!pid && marker.phase != 'E') || pid.value_or(0) < 0 || pid > INT32_MAX) return std::nullopt;
  marker.pid = static_cast<int32_t>(pid.value_or(0));
  if (marker.phase == 'G' || marker.phase == 'H' || marker.phase == 'N') marker.category = TakeUntil(text, '|');
  marker.name = text;
  if (IsOnThread(marker)) return marker;
  // Android's H has no name.
  if (const std::optional<int64_t> cookie = marker.phase == 'H' ? ParseNumber(text) : std::nullopt) {
    marker.value = *cookie;
    return marker;
  }
  const bool has_number = std::string_view("SFCGH").find(marker.phase) != kAbsent;
  return has_number && ReadNameAndNumber(text, marker) ? std::optional(marker) : std::nullopt;
}

void Marker::ParseAhead(Event& event) {
  const std::string_view text = event.ShortArguments().texts[0];
  if (!text.starts_with('B') && !text.starts_with('E')) return;
  const std::optional<Marker> marker = Parse(text);
  if (!marker) return;
  const auto offset = static_cast<uint32_t>(marker->name.empty() ? 0 : marker->name.data() - text.data());
  event.short_numbers = {static_cast<uint8_t>(marker->phase), static_cast<uint32_t>(marker->pid), offset,
                         static_cast<uint32_t>(marker->name.size())};
}

bool Markers::Write(Nanos ts, const Event& event, const Marker& marker) {
  ProcessTracker& processes = session_.processes;
  if (IsOnThread(marker)) {
    if (marker.pid != 0) processes.Process(marker.pid, ts);
    const Itid itid = processes.Thread(event.tid, marker.pid);
    if (marker.phase == 'E') return End(ts, itid);
    processes.NameTracedThread(itid, event.comm);
    if (marker.phase == 'B') {
      Begin(ts, itid, marker.name);
    } else {
      const Symbol category = marker.category.empty() ? Symbol{} : session_.part.Intern(marker.category);
      slices_.Instant(itid, ts, category, session_.part.Intern(marker.name), kNull);
    }
    return true;
  }
  const Ipid ipid = processes.Process(marker.pid, ts);
  if (marker.name == Frames::kGpuWork) {
    if (marker.phase == 'S') frames_.BeginGpuWork(ts, ipid, marker.value);
    if (marker.phase == 'F') frames_.EndGpuWork(ts, ipid, marker.value);
  }
  if (marker.phase == 'S' || marker.phase == 'G') return BeginAsync(ts, processes.Thread(event.tid), ipid, marker);
  if (marker.phase == 'H') return slices_.EndAsync({ipid, marker.value, marker.category}, ts);
  if (marker.phase == 'F') return slices_.EndAsync({ipid, marker.value, WithoutChain(marker.name)}, ts);
  counters_.SetProcessCounter(ts, ipid, WithoutChain(marker.name), marker.value, marker.real);
  return true;
}

void Markers::Begin(Nanos ts, Itid itid, std::string_view name) {
  const RowId row = slices_.Begin(itid, ts, SliceTracker::Kind::kMarker, {}, session_.part.Intern(name));
  if (row != kNull) frames_.Begin(ts, itid, name, row);
  const size_t bar = name.find('|');
  if (row == kNull || (bar == kAbsent && !name.starts_with(kChainStart))) return;
  SliceDetail detail;
  ReadChain(name, detail);
  for (std::string_view rest = bar == kAbsent ? "" : name.substr(bar + 1); !rest.empty() && detail.level.empty();) {
    if (ReadLevel(rest, detail)) detail.arguments = rest;
  }
  if (!detail.level.empty() || !detail.chain_id.empty()) slices_.SetDetail(row, detail);
}

bool Markers::End(Nanos ts, Itid itid) {
  const SliceTracker::OpenSlice* slice =
      frames_.has_any() ? slices_.Innermost(itid, SliceTracker::Kind::kMarker) : nullptr;
  if (slice != nullptr) frames_.End(ts, itid, slice->row);
  return slices_.End(itid, ts, SliceTracker::Kind::kMarker);
}

bool Markers::BeginAsync(Nanos ts, Itid emitter, Ipid ipid, const Marker& marker) {
  SliceDetail detail;
  if (std::string_view rest = marker.rest; ReadLevel(rest, detail)) {
    detail.category = TakeUntil(rest, '|');
    detail.arguments = rest;
  }
  const std::string_view whole = WithoutChain(marker.name);
  const size_t split = whole.find("$$");
  const std::string_view category = split == kAbsent ? marker.category : whole.substr(0, split);
  const Symbol name = session_.part.Intern(split == kAbsent ? whole : whole.substr(split + 2));
  const bool is_on_track = marker.phase == 'G';
  return slices_.BeginAsync({ipid, marker.value, is_on_track ? marker.category : whole}, ts, emitter,
                            category.empty() ? Symbol{} : session_.part.Intern(category), name, /*nests=*/is_on_track,
                            detail) != kNull;
}

// The ids differ between a slice's two ends, so they cannot be part of its key.
std::string_view Markers::WithoutChain(std::string_view name) {
  const size_t end = name.starts_with(kChainStart) ? name.find("]#") : kAbsent;
  return end == kAbsent ? name : name_.assign("H:").append(name.substr(end + 2));
}

}  // namespace fleetprof::ftrace
