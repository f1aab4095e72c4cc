#include "parse/plugins/nativehook/tables.h"

#include <fmt/format.h>

#include "store/read/fleet_rows.h"
#include "store/schema/core_tables.h"

#include "parse/trackers/process_tracker.h"

namespace fleetprof::nativehook {
namespace {

Column CallchainId() {
  return Column::Int("callchain_id", "native_hook_frame.callchain_id; -1 without a stack.")
      .To(FrameTable, "callchain_id");
}
Column SubType() {
  return Column::Int("sub_type_id", "The mapping's type or the tag, in data_dict.").To(DictionaryTable);
}
Column LastLibrary() {
  return Column::Int("last_lib_id", "File of the innermost frame outside the C and C++ runtimes, in data_dict.")
      .To(DictionaryTable);
}
Column LastSymbol() {
  return Column::Int("last_symbol_id", "That frame's function, in data_dict.").To(DictionaryTable);
}

}  // namespace

const Table& HookTable() {
  static const Table table(
      "native_hook", "Allocations and their releases. Each process's live bytes are the track `native.live`.",
      {
          Column::Id(),
          CallchainId(),
          Column::Int("ipid", "The process.").To(ProcessTable),
          Column::Int("itid", "The thread.").To(ThreadTable),
          Column::Symbol("event_type",
                         "AllocEvent, FreeEvent, MmapEvent, MunmapEvent, or GPU_{VK,GLES,CL}_{Alloc,Free}_Event."),
          SubType(),
          Column::Time("start_ts"),
          Column::Int("end_ts", "On an allocation: when the last of it was released."),
          Column::Int("dur", "end_ts - start_ts."),
          Column::Int("addr", "Its address."),
          Column::Int("heap_size", "Bytes allocated or released."),
          Column::Int("all_heap_size", "Live bytes of its kind after this row, over all processes."),
          Column::Int("current_size_dur", "ns until all_heap_size next changes; 0 on the last."),
          LastLibrary(),
          LastSymbol(),
      });
  return table;
}

const Table& FrameTable() {
  static const Table table(
      "native_hook_frame", "The stacks of allocations, each once.",
      {
          Column::Id(),
          Column::Int("callchain_id", "The stack, numbered from 1 by first use.").To(FrameTable, "callchain_id"),
          Column::Int("depth", "0 is the outermost frame."),
          Column::Int("ip", "The instruction's address."),
          Column::Int("symbol_id", "The function, in data_dict.").To(DictionaryTable),
          Column::Int("file_id", "Its file, in data_dict.").To(DictionaryTable),
          Column::Int("offset", "The function's offset in the file."),
          Column::Int("symbol_offset", "The instruction's offset in the function."),
          Column::Symbol("vaddr", "The instruction's address in the file, in hex."),
      });
  return table;
}

const Table& StatisticTable() {
  static const Table table(
      "native_hook_statistic",
      "Totals by stack, in statistics mode. They are cumulative, and sent only when they change.",
      {
          Column::Id(),
          CallchainId(),
          Column::Int("ipid", "The process.").To(ProcessTable),
          Column::Time(),
          Column::Int("type",
                      "0 malloc, 1 mmap, 2 file pages, 3 other mappings, 6 to 8 GPU, and the device's later kinds."),
          SubType(),
          Column::Int("apply_count", "Allocations."),
          Column::Int("release_count", "Releases."),
          Column::Int("apply_size", "Bytes allocated."),
          Column::Int("release_size", "Bytes released."),
          LastLibrary(),
          LastSymbol(),
      });
  return table;
}

StackSource StackQueries() {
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

const FleetRows& AllocationRows() {
  const Field function = [](ScanColumns& columns) -> FieldGetter {
    return [symbol_of = FieldOf(FrameTable(), "symbol_id.data")(columns), &ips = columns.Open(FrameTable(), "ip"),
            address = std::string()](RowId row) mutable {
      const FieldValue symbol = symbol_of(row);
      if (!IsNull(symbol) && !std::get<std::string_view>(symbol).empty()) return symbol;
      return FieldValue(address = fmt::format("0x{:x}", static_cast<uint64_t>(ips.Number(row))));
    };
  };
  const Field is_allocation = [](ScanColumns& columns) -> FieldGetter {
    return [&types = columns.Open(HookTable(), "event_type")](RowId row) {
      const std::string_view type = types.Bytes(row).value_or("");
      return type.find("Free") != std::string_view::npos || type == "MunmapEvent" ? FieldValue() : row;
    };
  };
  static const FleetRows rows{"stack_sample",
                              HookTable(),
                              {{"type", FixedField("native_allocated")},
                               {"value", FieldOf(HookTable(), "heap_size")},
                               {"unit", FixedField("bytes")},
                               {"pid", FieldOf(HookTable(), "ipid.pid")},
                               {"process", FieldOf(HookTable(), "ipid.name")},
                               {"stack", StackField(HookTable(), FrameTable(), function)}},
                              is_allocation};
  return rows;
}

}  // namespace fleetprof::nativehook
