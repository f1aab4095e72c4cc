#include "parse/session/named_views.h"

#include <fmt/core.h>

#include "proto/track_names.h"

namespace fleetprof {
namespace {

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
  return fmt::format(
      "{} UNION ALL {}",
      from("callstack", "s.depth", "s.callid", "iif(s.cookie NOTNULL, coalesce(s._track, s.name), NULL)"),
      from("app_slice", "NULL", "s.itid", "iif(s.itid ISNULL, s.name, NULL)"));
}

}  // namespace

void DeclareNamedViews(Schema& schema) {
  const auto add = [&](std::string name, std::string_view doc, std::string select) {
    schema.views.push_back({.name = std::move(name),
                            .doc = fmt::format("{} time is Unix seconds; from and to limit the rows.", doc),
                            .select = std::move(select),
                            .uses_own_functions = true});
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
  add("frame", "Rendered frames. duration is in seconds, and deadline a time; late is 1 if it ended after that.",
      fmt::format(
          "SELECT unix_time(f.ts) AS time, dur / 1e9 AS duration, unix_time(deadline) AS deadline, late, vsync, "
          "p.pid AS pid, p.name AS process, t.tid AS tid, t.name AS thread, ts, dur FROM _frame_slice f "
          "LEFT JOIN thread t ON t.id = f.itid LEFT JOIN process p ON p.id = f.ipid WHERE late NOTNULL AND ts {}",
          kInRange));
  add("log_line", "Log lines.",
      fmt::format("SELECT unix_time(ts) AS time, level, tag, pid, tid, context AS message FROM log WHERE ts {}",
                  kInRange));

  schema.stacks.push_back(
      {"SELECT 'slices', 'nanoseconds' WHERE EXISTS (SELECT 1 FROM slice WHERE track ISNULL)",
       "SELECT 'slices' AS type, pid, process, tid AS owner, max(ts, range_from()) AS begin_ts, "
       "min(coalesce(ts + dur, (SELECT end_ts FROM trace_range)), range_to()) AS end_ts, name, ts, dur "
       "FROM slice WHERE track ISNULL"});
}

}  // namespace fleetprof
