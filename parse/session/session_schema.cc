#include "parse/session/session_schema.h"

#include "parse/described/event_table.h"
#include "parse/plugins/registry.h"
#include "parse/session/named_views.h"
#include "parse/session/smartperf_views.h"
#include "parse/trackers/measures.h"
#include "parse/trackers/raw_segments.h"
#include "store/read/fleet_rows.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

const FleetRows& ProcessRows() {
  const auto own = [](const char* column) { return FieldOf(ProcessTable(), column); };
  const Field started = [](ScanColumns& columns) -> FieldGetter {
    return [&starts = columns.Open(ProcessTable(), "started"),
            offset = columns.part().info().unix_offset_ns()](RowId row) {
      const Cell start = starts.Number(row);
      return start == kNull ? FieldValue() : static_cast<double>(SaturatingAdd(start, offset)) / kSecond;
    };
  };
  // Every session has a row for the idle task.
  const Field is_real = [](ScanColumns& columns) -> FieldGetter {
    return
        [&pids = columns.Open(ProcessTable(), "pid")](RowId row) { return pids.Number(row) > 0 ? row : FieldValue(); };
  };
  static const FleetRows rows{"process",
                              ProcessTable(),
                              {{"pid", own("pid")},
                               {"process", own("name")},
                               {"program", FieldIf(own("agent_program"), own("agent_program"), own("name"))},
                               {"unit", own("agent_unit")},
                               {"user", own("agent_user")},
                               {"container", own("container")},
                               {"pod", own("pod")},
                               {"started", started}},
                              is_real};
  return rows;
}

Schema Assemble() {
  Schema schema = CoreSchema();
  schema.fleet_rows = {&ProcessRows()};
  schema.tables.insert(schema.tables.end(), {&ThreadTable(), &RawSegmentTable(), &EventTable()});
  SessionInfo::Declare(schema);
  ClockTracker::Declare(schema);
  Stats::Declare(schema);
  DeclareMeasureViews(schema);
  DeclareSmartPerfViews(schema);
  for (const Plugin& plugin : Plugins()) {
    schema.tables.insert(schema.tables.end(), plugin.schema.tables.begin(), plugin.schema.tables.end());
    schema.views.insert(schema.views.end(), plugin.schema.views.begin(), plugin.schema.views.end());
    schema.stacks.insert(schema.stacks.end(), plugin.schema.stacks.begin(), plugin.schema.stacks.end());
    std::ranges::copy(plugin.schema.fleet_rows, std::back_inserter(schema.fleet_rows));
  }
  DeclareNamedViews(schema);
  return schema;
}

}  // namespace

const Schema& SessionSchema() {
  static const Schema schema = Assemble();
  return schema;
}

}  // namespace fleetprof
