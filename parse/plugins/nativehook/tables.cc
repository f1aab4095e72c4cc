#include "parse/plugins/nativehook/tables.h"

namespace fleetprof::nativehook {
namespace {

Column CallchainId() { return Column::Int("callchain_id", "native_hook_frame.callchain_id; -1 without a stack."); }
Column SubType() { return Column::Int("sub_type_id", "The mapping's type or the tag, in data_dict."); }
Column LastLibrary() {
  return Column::Int("last_lib_id", "File of the innermost frame outside the C and C++ runtimes, in data_dict.");
}
Column LastSymbol() { return Column::Int("last_symbol_id", "That frame's function, in data_dict."); }

}  // namespace

const Table& HookTable() {
  static const Table table(
      "native_hook", "Allocations and their releases. Each process's live bytes are the track `native.live`.",
      {
          Column::Id(),
          CallchainId(),
          Column::Int("ipid", "The process."),
          Column::Int("itid", "The thread."),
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
  static const Table table("native_hook_frame", "The stacks of allocations, each once.",
                           {
                               Column::Id(),
                               Column::Int("callchain_id", "The stack, numbered from 1 by first use."),
                               Column::Int("depth", "0 is the outermost frame."),
                               Column::Int("ip", "The instruction's address."),
                               Column::Int("symbol_id", "The function, in data_dict."),
                               Column::Int("file_id", "Its file, in data_dict."),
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
          Column::Int("ipid", "The process."),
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

}  // namespace fleetprof::nativehook
