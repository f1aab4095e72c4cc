#pragma once

#include "store/read/fleet_rows.h"

namespace fleetprof {

// Adds pid, process, tid and thread, from a column that has an itid.
inline std::map<std::string_view, Field> WithThreadFields(const Table& table, const std::string& itid,
                                                          std::map<std::string_view, Field> fields) {
  fields.insert({{"pid", FieldOf(table, itid + ".ipid.pid")},
                 {"process", FieldOf(table, itid + ".ipid.name")},
                 {"tid", FieldOf(table, itid + ".tid")},
                 {"thread", FieldOf(table, itid + ".name")}});
  return fields;
}

}  // namespace fleetprof
