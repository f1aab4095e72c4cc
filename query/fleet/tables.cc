#include "query/fleet/tables.h"

#include <fmt/core.h>

#include <array>

namespace fleetprof {
namespace {

using enum FleetType;
using Source = FleetTable::Source;
using FleetColumns = std::vector<FleetColumn>;

FleetColumns OfSession(FleetColumns columns) {
  columns.insert(columns.begin(), {{"device", kVarchar, ""},
                                   {"session_id", kVarchar, ""},
                                   {"labels", kMap, "The session's, as in `labels['build']`."}});
  return columns;
}

FleetColumns OfEvent(FleetColumns columns) {
  columns.insert(columns.begin(), {{"time", kDouble, "Unix seconds."}, {"utc", kTimestamp, "The same instant."}});
  return OfSession(std::move(columns));
}

constexpr FleetColumn kPid = {"pid", kBigint, ""};
constexpr FleetColumn kProcess = {"process", kVarchar, "Its name."};
constexpr FleetColumn kProgram = {"program", kVarchar, "An interpreter's script or module, and otherwise the name."};
constexpr FleetColumn kTid = {"tid", kBigint, ""};
constexpr FleetColumn kThread = {"thread", kVarchar, "Its name."};
constexpr FleetColumn kDuration = {"duration", kDouble, "Seconds; NULL if it never ended."};
constexpr FleetColumn kTs = {"ts", kBigint, "Boot time, ns."};
constexpr FleetColumn kDur = {"dur", kBigint, "The duration in ns."};
constexpr FleetColumn kHeld = {
    "held", kDouble, "Seconds for which the value stood. A session's last snapshot counts as long as the one before."};

std::vector<FleetTable> SampleTables() {
  return {
      {"gpu_memory", Source::kGpuMemory, "A sample of one process's memory on one GPU.",
       OfEvent({{"gpu", kVarchar, ""}, kPid, kProcess, kProgram, {"bytes", kBigint, ""}, kHeld})},
      {"counter", Source::kSamples, "A sample of any counter. `fleetprof counters` lists the names.",
       OfEvent({{"name", kVarchar, ""},
                {"value", kDouble, ""},
                {"unit", kVarchar, ""},
                {"pid", kBigint, "If it is a process's."},
                kProcess,
                kProgram,
                {"track_labels", kVarchar, "What else it is of, like `gpu=0,region=gtt`."},
                kHeld})},
  };
}

std::vector<FleetTable> EventTables() {
  return {
      {"log_line", Source::kRows, "A line of a log.",
       OfEvent(
           {{"level", kVarchar, "D, I, W, E or F."}, {"tag", kVarchar, ""}, kPid, kTid, {"message", kVarchar, ""}})},
      {"slice", Source::kRows, "A marker, an application's slice, or a run of an accelerator's task.",
       OfEvent({kDuration,
                {"name", kVarchar, ""},
                {"depth", kBigint, "Of a marker: how many are open around it."},
                kPid,
                kProcess,
                kTid,
                kThread,
                {"track", kVarchar, "Set on one that is no thread's."},
                kTs,
                kDur})},
      {"sched", Source::kRows, "A thread's stay on a CPU. The idle task has tid 0.",
       OfEvent({kDuration,
                {"cpu", kBigint, ""},
                kPid,
                kProcess,
                kTid,
                kThread,
                {"end_state", kVarchar, "In which it left the CPU."},
                {"priority", kBigint, ""},
                kTs,
                kDur})},
      {"frame", Source::kRows, "A frame that an application drew, or that the render service composed.",
       OfEvent({kDuration,
                {"deadline", kDouble, "Unix seconds by which it was to end."},
                {"late", kBigint, "1 if it ended after that, else 0."},
                {"vsync", kBigint, "The number of the vsync that began it."},
                kPid,
                kProcess,
                kTid,
                kThread,
                kTs,
                kDur})},
      {"stack_sample", Source::kRows, "A sampled stack, once for each type of value; or a native allocation.",
       OfEvent({{"type", kVarchar, "samples, cpu, native_allocated, or a file's own."},
                {"value", kBigint, ""},
                {"unit", kVarchar, ""},
                kPid,
                kProcess,
                {"stack", kList, "Function names, outermost first."}})},
  };
}

std::vector<FleetTable> ListingTables() {
  return {
      {"process", Source::kRows, "One process in one session.",
       OfSession({kPid,
                  kProcess,
                  kProgram,
                  {"unit", kVarchar, "Its systemd unit."},
                  {"user", kVarchar, ""},
                  {"container", kVarchar, ""},
                  {"pod", kVarchar, ""},
                  {"started", kDouble, "Unix seconds, if an agent said so."}})},
      {"session", Source::kSessions, "A capture, or a stretch of an agent's run.",
       OfSession({{"instance", kVarchar, "Tells apart those of one id."},
                  {"state", kVarchar, "open, closed or sealed."},
                  {"start", kDouble, "Unix seconds of its first row."},
                  {"end", kDouble, "And of its last. Write it as `\"end\"`."},
                  {"first_received", kDouble, "On the log's clock."},
                  {"last_received", kDouble, ""},
                  {"bytes", kBigint, "Of its segments."},
                  {"stored_bytes", kBigint, ""}})},
      {"device",
       Source::kDevices,
       "A device, as it is now.",
       {{"name", kVarchar, ""},
        {"device", kVarchar, "The same, for `USING (device)`."},
        {"labels", kMap, "Of its last session."},
        {"state", kVarchar, "live, silent or unknown."},
        {"last_seen", kDouble, "Unix seconds, on the log's clock."},
        {"last_session", kVarchar, ""},
        {"data_end", kDouble, "Of its newest data, on its own clock."}}},
  };
}

}  // namespace

std::string_view NameOf(FleetType type) {
  constexpr std::array<std::string_view, 6> kNames = {"BIGINT",    "DOUBLE",    "VARCHAR",
                                                      "TIMESTAMP", "VARCHAR[]", "MAP(VARCHAR, VARCHAR)"};
  return kNames[static_cast<size_t>(type)];
}

const std::vector<FleetTable>& FleetTables() {
  static const std::vector<FleetTable> tables = [] {
    std::vector<FleetTable> all;
    for (const auto& some : {SampleTables(), EventTables(), ListingTables()})
      all.insert(all.end(), some.begin(), some.end());
    return all;
  }();
  return tables;
}

std::string DocumentFleetTables() {
  std::string text;
  for (const FleetTable& table : FleetTables()) {
    text += fmt::format("### {}\n\n{}\n\n| Column | Type | Meaning |\n|---|---|---|\n", table.name, table.doc);
    for (const FleetColumn& column : table.columns)
      text += fmt::format("| {} | {} | {} |\n", column.name, NameOf(column.type), column.doc);
    text += '\n';
  }
  return text;
}

}  // namespace fleetprof
