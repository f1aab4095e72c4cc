#pragma once

#include <absl/container/flat_hash_map.h>

#include "parse/plugins/ascend/tables.h"
#include "store/write/part_writer.h"

namespace fleetprof::ascend {

// Where task lines and hwts records meet.
class TaskKeys {
 public:
  explicit TaskKeys(PartWriter& part) : part_(part) {}

  static std::string Spell(int64_t stream, int64_t task) {
    return IsKnownAlone(task) ? std::to_string(task) : fmt::format("{}_{}", stream, task);
  }

  // In KeyTable.
  RowId RowOf(uint32_t device, int64_t stream, int64_t task) {
    const auto [row, is_new] = rows_.try_emplace({device, IsKnownAlone(task) ? -1 : stream, task});
    if (is_new) row->second = part_.table(KeyTable()).Append(Symbol{});
    return row->second;
  }

  void Name(uint32_t device, int64_t stream, int64_t task, Symbol name) {
    part_.table(KeyTable()).Set(RowOf(device, stream, task), KeyTable().SlotOf("full_op_name"), name.id);
  }

  size_t memory_bytes() const { return rows_.capacity() * 40; }

 private:
  // The stream of such a task differs between the two sources.
  static bool IsKnownAlone(int64_t task) { return task >= 25000; }

  PartWriter& part_;
  absl::flat_hash_map<std::tuple<uint32_t, int64_t, int64_t>, RowId> rows_;
};

}  // namespace fleetprof::ascend
