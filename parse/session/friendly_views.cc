#include "parse/session/friendly_views.h"

#include <fmt/core.h>

#include "proto/track_names.h"

namespace fleetprof {
namespace {

constexpr std::string_view kInRange = "BETWEEN range_from() AND range_to()";

std::string TrackSamples(std::string_view columns, std::string_view condition) {
  return fmt::format(
      "SELECT unix_time(s.ts) AS time, {} FROM track t LEFT JOIN process p ON p.id = t.ipid "
      "CROSS JOIN track_sample s ON s.track_id = t.id WHERE s.ts {} AND {}",
      columns, kInRange, condition);
}

std::string Slices() {
  const auto from = [](std::string_view table, std::string_view depth, std::string_view itid, std::string_view track) {
    return fmt::format(
        "SELECT unix_time(s.ts) AS time, s.dur / 1e9 AS duration, s.name AS name, {} AS depth, p.pid AS pid, "
        "p.name AS process, t.tid AS tid, t.name AS thread, {} AS track, s.ts AS ts, s.dur AS dur FROM {} s "
        "LEFT JOIN thread t ON t.id = {} LEFT JOIN process p ON p.id = t.ipid "
        "WHERE s.ts <= range_to() AND (s.dur ISNULL OR s.ts + s.dur >= range_from())",
        depth, track, table, itid);
  };
  return fmt::format("{} UNION ALL {}", from("callstack", "s.depth", "s.callid", "iif(s.cookie NOTNULL, s.name, NULL)"),
                     from("app_slice", "NULL", "s.itid", "iif(s.itid ISNULL, s.name, NULL)"));
}

StackSource NativeStacks() {
  // Statistics are cumulative, so a range's share is the difference between its ends.
  constexpr std::string_view kSamples =
      "SELECT h.type AS type, p.pid AS pid, p.name AS process, h.stack AS stack, h.value AS value FROM ("
      "SELECT 'native_allocated' AS type, ipid, callchain_id AS stack, heap_size AS value FROM native_hook "
      "WHERE {0} AND start_ts {1} "
      "UNION ALL SELECT 'native_live', ipid, callchain_id, heap_size FROM native_hook "
      "WHERE {0} AND start_ts {1} AND (end_ts ISNULL OR end_ts > range_to()) "
      "UNION ALL SELECT 'native_allocated', ipid, callchain_id, "
      "max(apply_size) - max(iif(ts < range_from(), apply_size, 0)) {2} "
      "UNION ALL SELECT 'native_live', ipid, callchain_id, max(0, max(apply_size) - max(release_size) - "
      "max(iif(ts < range_from(), apply_size, 0)) + max(iif(ts < range_from(), release_size, 0))) {2}"
      ") h LEFT JOIN process p ON p.id = h.ipid";
  return {
      "SELECT column1, 'bytes' FROM (VALUES ('native_live'), ('native_allocated')) "
      "WHERE EXISTS (SELECT 1 FROM native_hook) OR EXISTS (SELECT 1 FROM native_hook_statistic)",
      fmt::format(kSamples, "event_type NOT LIKE '%Free%' AND event_type != 'MunmapEvent'", kInRange,
                  "FROM native_hook_statistic WHERE ts <= range_to() GROUP BY ipid, callchain_id, type, sub_type_id"),
      "SELECT callchain_id, coalesce(nullif(s.data, ''), printf('0x%x', ip)), f.data FROM native_hook_frame "
      "LEFT JOIN data_dict s ON s.id = symbol_id LEFT JOIN data_dict f ON f.id = file_id "
      "ORDER BY callchain_id, depth"};
}

}  // namespace

void DeclareFriendlyViews(Schema& schema) {
  const auto add = [&](std::string name, std::string_view doc, std::string select) {
    schema.views.push_back({.name = std::move(name),
                            .doc = fmt::format("{} time is Unix seconds; from and to limit the rows.", doc),
                            .select = std::move(select),
                            .is_friendly = true});
  };
  add("gpu_memory", "GPU memory by GPU and process.",
      TrackSamples("(SELECT value FROM track_label WHERE track_id = t.id AND key = 'gpu') AS gpu, p.pid AS pid, "
                   "p.name AS process, s.value AS bytes",
                   fmt::format("t.name = '{}' AND t.family IS NOT '{}'", tracks::kGpuProcessMemory,
                               tracks::kApplicationFamily)));
  add("counter", "The samples of every track. labels is like `gpu=0,region=gtt`.",
      TrackSamples("t.name AS name, s.value AS value, t.unit AS unit, p.pid AS pid, p.name AS process, (SELECT "
                   "group_concat(key || '=' || value) FROM track_label WHERE track_id = t.id) AS labels",
                   "1"));
  add("slice", "Markers, and applications' slices. duration is in seconds; track is set on one that is no thread's.",
      Slices());
  add("log_line", "Log lines.",
      fmt::format("SELECT unix_time(ts) AS time, level, tag, pid, tid, context AS message FROM log WHERE ts {}",
                  kInRange));

  schema.stacks = {
      {fmt::format("SELECT DISTINCT type, unit FROM perf_value WHERE ts {}", kInRange),
       fmt::format("SELECT type, pid, process, callchain_id AS stack, value FROM perf_value WHERE ts {}", kInRange),
       "SELECT callchain_id, name, file FROM perf_frame"},
      {"SELECT 'slices', 'nanoseconds' WHERE EXISTS (SELECT 1 FROM slice WHERE track ISNULL)",
       "SELECT 'slices' AS type, pid, process, tid AS lane, max(ts, range_from()) AS begin_ts, "
       "min(coalesce(ts + dur, (SELECT end_ts FROM trace_range)), range_to()) AS end_ts, name, ts, dur "
       "FROM slice WHERE track ISNULL"},
      NativeStacks()};
}

}  // namespace fleetprof
