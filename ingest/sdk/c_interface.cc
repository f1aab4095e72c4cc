#include <span>

#include "base/text.h"
#include "base/time.h"
#include "ingest/sdk/include/fleetprof/sdk.h"
#include "ingest/sdk/include/fleetprof/sdk_c.h"
#include "ingest/sdk/name_table.h"
#include "ingest/sdk/thread_buffers.h"

namespace fleetprof::sdk {
namespace {

thread_local std::string last_error;

// Never destroyed, since other threads may use it while the process exits.
Session& OnlySession() {
  static auto* const session = new Session();
  return *session;
}

fleetprof_sdk_code CodeOf(Status status) {
  last_error = std::move(status.message);
  return static_cast<fleetprof_sdk_code>(status.code);
}

Status SetOption(std::string_view value, Options& options) {
  std::string_view key = TakeUntil(value, '=');
  const std::map<std::string_view, std::string*> texts = {{"url", &options.url},
                                                          {"brokers", &options.brokers},
                                                          {"file", &options.file},
                                                          {"ca_file", &options.ca_file},
                                                          {"token_file", &options.token_file},
                                                          {"topic_prefix", &options.topic_prefix},
                                                          {"device", &options.device},
                                                          {"name", &options.name},
                                                          {"spool", &options.spool}};
  const std::map<std::string_view, size_t*> sizes = {{"spool_bytes", &options.spool_bytes},
                                                     {"buffer_events", &options.buffer_events}};
  const std::map<std::string_view, int64_t*> times = {{"timeout_ms", &options.timeout_ms},
                                                      {"session_length_ms", &options.session_length_ms}};
  const int64_t number = ParseInt(value).value_or(-1);
  if (texts.contains(key)) {
    *texts.at(key) = value;
  } else if (key.starts_with("label.") || key.starts_with("kafka.")) {
    auto& pairs = TakeUntil(key, '.') == "label" ? options.labels : options.kafka;
    pairs[std::string(key)] = value;
  } else if (!sizes.contains(key) && !times.contains(key)) {
    return {Status::Code::kInvalid, fmt::format("there is no option '{}'", key)};
  } else if (number < 0) {
    return {Status::Code::kInvalid, fmt::format("{} is '{}', which is no whole number", key, value)};
  } else if (sizes.contains(key)) {
    *sizes.at(key) = number;
  } else {
    *times.at(key) = number;
  }
  return {};
}

}  // namespace

// Handles are ids plus 1, so that zeros are no id.
// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

const char* fleetprof_sdk_error() { return last_error.c_str(); }

fleetprof_sdk_code fleetprof_sdk_start(const char* const* options) {
  Options read;
  for (; options != nullptr && *options != nullptr; ++options) {
    if (Status set = SetOption(*options, read); !set.ok()) return CodeOf(std::move(set));
  }
  return CodeOf(OnlySession().Start(read));
}

fleetprof_sdk_code fleetprof_sdk_flush() { return CodeOf(OnlySession().Flush()); }
fleetprof_sdk_code fleetprof_sdk_stop() { return CodeOf(OnlySession().Stop()); }

fleetprof_sdk_counter fleetprof_sdk_find_counter(const char* name, const char* unit) {
  return {NumberName(NameKind::kRealCounter, name, unit == nullptr ? "" : unit) + 1};
}

void fleetprof_sdk_set(fleetprof_sdk_counter counter, double value) {
  RecordEvent([&] { return Event{counter.opaque - 1, false, BootNow(), 0, std::bit_cast<int64_t>(value)}; });
}

fleetprof_sdk_slice fleetprof_sdk_find_slice(const char* name) { return {NumberName(NameKind::kSlice, name, {}) + 1}; }
int64_t fleetprof_sdk_now() { return BootNow(); }

void fleetprof_sdk_record(fleetprof_sdk_slice slice, int64_t start, int64_t end, int64_t value) {
  RecordEvent([&] { return Event{slice.opaque - 1, true, start, end, value}; });
}

uint64_t fleetprof_sdk_dropped() { return CountDropped(); }

fleetprof_sdk_code fleetprof_sdk_report_stack(const char* type, const char* unit, const fleetprof_sdk_frame* frames,
                                              size_t count, int64_t value) {
  StackAmount stack{.value = value};
  for (const fleetprof_sdk_frame& frame : std::span(frames, count))
    stack.frames.push_back({frame.function, frame.file, frame.line});
  return CodeOf(OnlySession().ReportStacks(type, unit, {std::move(stack)}));
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

}  // namespace fleetprof::sdk
