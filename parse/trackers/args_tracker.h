#pragma once

#include <string_view>

#include "store/write/part_writer.h"

namespace fleetprof {

const Table& ArgsTable();

// Fills the table args. A set may grow at any time.
class ArgsTracker {
 public:
  enum Datatype : uint8_t { kInt = 0, kText = 1, kBool = 3 };

  // `sets` counts those of all trackers of the part.
  ArgsTracker(PartWriter& part, Cell& sets);

  static void Declare(Schema& schema);

  Cell NewSet() { return sets_++; }
  void AddInt(Cell set, std::string_view key, int64_t value) { Add(set, key, kInt, value); }
  void AddBool(Cell set, std::string_view key, bool value) { Add(set, key, kBool, value ? 1 : 0); }
  void AddText(Cell set, std::string_view key, std::string_view value) { Add(set, key, kText, part_.Intern(value).id); }
  // For frequent events, whose callers keep the keys.
  void AddInt(Cell set, Symbol key, int64_t value) { table_.Append(key.id, static_cast<int>(kInt), value, set); }
  void AddText(Cell set, Symbol key, Symbol value) { table_.Append(key.id, static_cast<int>(kText), value.id, set); }

 private:
  void Add(Cell set, std::string_view key, Datatype type, Cell value) {
    table_.Append(part_.Intern(key).id, static_cast<int>(type), value, set);
  }

  PartWriter& part_;
  TableWriter& table_;
  Cell& sets_;
};

}  // namespace fleetprof
