#include "parse/trackers/args_tracker.h"

#include "store/schema/core_tables.h"

namespace fleetprof {

const Table& ArgsTable() {
  static const Table table("args", "Named values of slices, interrupts and thread states. args_view is easier to read.",
                           {Column::Id(), Column::Int("key", "The name, in data_dict.").To(DictionaryTable),
                            Column::Int("datatype", "data_type.typeId."),
                            Column::Int("value", "The number, or for a string its row in data_dict.")
                                .To(DictionaryTable)
                                .Where("datatype", ArgsTracker::kText),
                            Column::Int("argset", "The set that it belongs to.").To(ArgsTable, "argset")});
  return table;
}

ArgsTracker::ArgsTracker(PartWriter& part, Cell& sets) : part_(part), table_(part.table(ArgsTable())), sets_(sets) {}

void ArgsTracker::Declare(Schema& schema) {
  schema.tables.push_back(&ArgsTable());
  schema.views.push_back({"args_view", "args, with names and strings resolved.", R"(
    SELECT argset, (SELECT data FROM data_dict WHERE id = args.key) AS keyName, id,
        CASE datatype WHEN 0 THEN 'int32_t' WHEN 1 THEN 'string' WHEN 2 THEN 'double' ELSE 'boolean' END AS "desc",
        iif(datatype = 1, (SELECT data FROM data_dict WHERE id = args.value), value) AS strValue
    FROM args)"});
}

}  // namespace fleetprof
