#include "parse/trackers/measures.h"

#include <fmt/format.h>

namespace fleetprof {
namespace {

std::string InFamilies(std::initializer_list<std::string_view> names, std::string_view column = "family") {
  return fmt::format("{} IN ('{}')", column, fmt::join(names, "', '"));
}

std::string Samples(std::initializer_list<std::string_view> names) {
  return "SELECT 'measure' AS type, ts, dur, value, track_id AS filter_id FROM track_sample WHERE " +
         InFamilies(names, "_family");
}

}  // namespace

void DeclareMeasureViews(Schema& schema) {
  using namespace families;  // NOLINT(google-build-using-namespace)
  constexpr std::string_view kCpuOfTrack =
      "(SELECT CAST(value AS INTEGER) FROM track_label WHERE track_id = track.id AND key = 'cpu')";
  const auto clocks = [&](std::string_view prefix, std::string_view rate, std::string_view enable,
                          std::string_view disable) {
    return fmt::format(
        "SELECT id, CASE family WHEN '{1}' THEN '{0}_set_rate' WHEN '{2}' THEN '{0}_enable' ELSE '{0}_disable' END AS "
        "type, "
        "name, {3} AS cpu FROM track WHERE {4}",
        prefix, rate, enable, kCpuOfTrack, InFamilies({rate, enable, disable}));
  };
  schema.views.insert(
      schema.views.end(),
      {
          {"process_measure", "Samples of process memory (KiB) and of C markers. dur runs to the filter's next sample.",
           Samples({kProcess})},
          {"process_measure_filter", "The series of process_measure.",
           "SELECT id, name, ipid FROM track WHERE " + InFamilies({kProcess})},
          {"sys_mem_measure", "Samples of /proc/meminfo (KiB), /proc/vmstat, and the GPU limit and use (bytes).",
           Samples({kSystemMemory, kVirtualMemory})},
          {"sys_event_filter", "The series of sys_mem_measure.",
           "SELECT id, family AS type, name FROM track WHERE " + InFamilies({kSystemMemory, kVirtualMemory})},
          {"measure", "Samples of CPU frequency (kHz), idle state and clocks.",
           Samples({kCpu, kClockRate, kClockEnable, kClockDisable, kClkRate, kClkEnable, kClkDisable})},
          {"cpu_measure_filter", "The per-CPU series of measure.",
           fmt::format("SELECT id, name, {} AS cpu FROM track WHERE {}", kCpuOfTrack, InFamilies({kCpu}))},
          {"clock_event_filter", "The series of measure that come from clock_* events.",
           clocks("clock", kClockRate, kClockEnable, kClockDisable)},
          {"clk_event_filter", "The series of measure that come from clk_* events.",
           clocks("clk", kClkRate, kClkEnable, kClkDisable)},
          {"measure_filter",
           "The series of all three measure tables. source_arg_set_id is the ipid or the CPU, else -1.",
           fmt::format("SELECT id, family AS type, name, coalesce(ipid, {}, -1) AS source_arg_set_id FROM track WHERE "
                       "family IS NOT NULL",
                       kCpuOfTrack)},
      });
}

}  // namespace fleetprof
