#include "parse/session/session_schema.h"

#include "parse/described/event_table.h"
#include "parse/plugins/registry.h"
#include "parse/session/named_views.h"
#include "parse/session/smartperf_views.h"
#include "parse/trackers/measures.h"
#include "parse/trackers/raw_segments.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

Schema Assemble() {
  Schema schema = CoreSchema();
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
