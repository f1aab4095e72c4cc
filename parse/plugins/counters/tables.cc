#include "parse/plugins/counters/tables.h"

#include <fmt/core.h>

#include "parse/trackers/process_tracker.h"
#include "parse/trackers/thread_fields.h"
#include "store/schema/core_tables.h"

namespace fleetprof::counters {

const Table& CounterTable() {
  static const Table table(
      "__counter", "Ties a counter's number to its track.",
      {Column::Int("counter_id", "").Joined(OnJoin::kKey), Column::Symbol("counter_name", "NULL until named."),
       Column::Int("track_id", "").To(TrackTable).Joined(OnJoin::kKey)});
  return table;
}

const Table& SliceObjectTable() {
  static const Table table("slice_object", "The names of an application's slices.",
                           {Column::Int("slice_id", "The application's number.").Joined(OnJoin::kKey),
                            Column::Symbol("slice_name", "Its last name.")});
  return table;
}

const Table& SliceDataTable() {
  static const Table table(
      "slice_data", "An application's slices.",
      {Column::Time("start_ts"), Column::Int("end_ts", "Boot time, ns."),
       Column::Int("value", "The application's value."), Column::Int("slice_id", "slice_object.slice_id."),
       Column::Internal(Column::Int("itid", "From our SDK, its thread.").To(ThreadTable))});
  return table;
}

const FleetRows& SliceRows() {
  const Field name = [](ScanColumns& columns) -> FieldGetter {
    ColumnReader& ids = columns.Open(SliceObjectTable(), "slice_id");
    absl::flat_hash_map<Cell, RowId> objects;
    for (RowId row = 0; row < columns.part().table(SliceObjectTable()).rows(); ++row) objects[ids.Number(row)] = row;
    return [objects = std::move(objects), &own = columns.Open(SliceDataTable(), "slice_id"),
            name_of = FieldOf(SliceObjectTable(), "slice_name")(columns)](RowId row) {
      const auto object = objects.find(own.Number(row));
      return object == objects.end() ? FieldValue() : name_of(object->second);
    };
  };
  const Field dur = [](ScanColumns& columns) -> FieldGetter {
    return [&starts = columns.Open(SliceDataTable(), "start_ts"),
            &ends = columns.Open(SliceDataTable(), "end_ts")](RowId row) {
      return ends.Number(row) == kNull ? FieldValue() : WrappingSub(ends.Number(row), starts.Number(row));
    };
  };
  static const FleetRows rows{
      "slice",
      SliceDataTable(),
      WithThreadFields(
          SliceDataTable(), "itid",
          {{"dur", dur}, {"name", name}, {"track", FieldIf(FieldOf(SliceDataTable(), "itid"), nullptr, name)}}),
      nullptr,
      {.kind = "app",
       .owner = {"pid", "tid", "track"},
       .keys = {"itid", "slice_id"},
       .end = "end_ts",
       .may_overlap = true,
       .name = name}};
  return rows;
}

Schema Tables() {
  Schema schema{
      .tables = {&CounterTable(), &SliceObjectTable(), &SliceDataTable()},
      .views =
          {{"gpu_counter_object", "The names of an application's counters, which are also its tracks' names.",
            "SELECT counter_id, counter_name FROM __counter WHERE counter_name IS NOT NULL"},
           {"gpu_counter", "The samples of an application's counters.",
            "SELECT ts, counter_id, value FROM __counter CROSS JOIN track_sample USING (track_id)"},
           {"app_counter", "The same with their names, and from our SDK their units and processes.",
            "SELECT ts, name, value, unit, ipid FROM __counter CROSS JOIN track ON track.id = __counter.track_id "
            "CROSS JOIN track_sample s ON s.track_id = track.id"},
           {"app_slice", "An application's slices with their names, and from our SDK their threads.",
            "SELECT start_ts AS ts, end_ts - start_ts AS dur, slice_name AS name, value, _itid AS itid FROM slice_data "
            "LEFT JOIN slice_object USING (slice_id)"}},
      .fleet_rows = {&SliceRows()}};
  const std::initializer_list<std::pair<const char*, const char*>> aliases = {
      {"counter_table", "gpu_counter"},
      {"slice_table", "slice_data"},
      {"slice_object_table", "slice_object"},
      {"mock_plugin_counter_table", "gpu_counter"},
      {"mock_plugin_counterobj_table", "gpu_counter_object"},
      {"mock_plugin_slice_table", "slice_data"},
      {"mock_plugin_sliceobj_table", "slice_object"},
  };
  for (const auto& [alias, table] : aliases) {
    schema.views.push_back(
        {alias, fmt::format("SmartPerf's name for {}.", table), fmt::format("SELECT * FROM {}", table)});
  }
  return schema;
}

}  // namespace fleetprof::counters
