#include "ingest/capture/formats/json/json_formats.h"

#include "ingest/capture/formats/formats.h"
#include "ingest/capture/lines.h"

namespace fleetprof {
namespace {

// The first of these keys decides.
constexpr auto kFormatByKey = std::to_array<std::pair<std::string_view, JsonFormat*>>({
    {"traceEvents", MakeChromeTraceReader},
    {"systemTraceEvents", MakeChromeTraceReader},
    {"baseTimeNanoseconds", MakeChromeTraceReader},
    {"profiles", MakeSpeedscopeReader},
    {"shared", MakeSpeedscopeReader},
    {"nodes", MakeCpuProfileReader},
    {"startTime", MakeCpuProfileReader},
    {"timeDeltas", MakeCpuProfileReader},
});

bool StartsAsJson(Lookahead& input) {
  constexpr size_t kLookedAt = 4096;
  std::string start;
  // A byte at a time, since a pipe may have no more for long.
  for (size_t at = TextLayout::Of(input, 0).start; at < kLookedAt && input.Peek(at + 1).size() > at; ++at) {
    if (std::isspace(static_cast<unsigned char>(input.Buffered()[at])) == 0) start += input.Buffered()[at];
    if (start.size() == 2) break;
  }
  return start == "{\"" || start == "[{";
}

}  // namespace

absl::Status NotATrace(std::string_view what) {
  return Error(Code::kInvalidArgument, "not an .htrace capture, a text trace or a profile: it is JSON {}", what);
}

MaybeReader MakeJsonReader(Lookahead& input, const ReadOptions& /*options*/) {
  if (!StartsAsJson(input)) return nullptr;
  auto json = std::make_unique<JsonCursor>(input);
  if (json->Peek() == '[') return MakeChromeTraceReader(std::move(json), "");
  json->Enter('{');
  for (std::string key; json->NextMember(key); json->Skip()) {
    for (const auto& [telling, make] : kFormatByKey) {
      if (key == telling) return make(std::move(json), key);
    }
  }
  return NotATrace(json->has_failed() ? "that is cut or damaged before any event"
                                      : "without traceEvents, profiles or nodes");
}

}  // namespace fleetprof
