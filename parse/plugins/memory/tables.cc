#include "parse/plugins/memory/tables.h"

#include "store/schema/core_tables.h"

#include "parse/trackers/process_tracker.h"

namespace fleetprof::memory {
namespace {

Column Ipid() { return Column::Int("ipid", "The process.").To(ProcessTable); }
Column Flag() {
  return Column::Int("flag",
                     "Within one sample: 1 if the process listed it before, 2 if another process owns it, else 0.");
}

}  // namespace

const Table& SmapsTable() {
  static const Table table(
      "smaps", "Memory mappings of the configured processes. Sizes are KiB. A hidden column `ipid` has the process.",
      {
          Column::Id(),
          Column::Time("timeStamp"),
          Column::Symbol("start_addr", "In hex, with 0x."),
          Column::Symbol("end_addr", "In hex, with 0x."),
          Column::Int("dirty", "Dirty pages."),
          Column::Int("swapper", "Swapped pages, as the device sums them."),
          Column::Int("resident_size", "Resident set size."),
          Column::Int("pss", "Proportional set size."),
          Column::Int("virtaul_size", "Size of the mapping (SmartPerf's spelling)."),
          Column::Real("reside", "Percent that is resident."),
          Column::Int("protection_id", "Permissions, in data_dict.").To(DictionaryTable),
          Column::Int("path_id", "Path, in data_dict.").To(DictionaryTable),
          Column::Int("shared_clean", "Shared and clean."),
          Column::Int("shared_dirty", "Shared and dirty."),
          Column::Int("private_clean", "Private and clean."),
          Column::Int("private_dirty", "Private and dirty."),
          Column::Int("swap", "Swapped out."),
          Column::Int("swap_pss", "Its proportional share."),
          Column::Int("type",
                      "0 system code, 1 app code, 2 system data, 3 app data, 4 anonymous, 5 stack, 6 JS heap, "
                      "7 Java VM, 8 native heap, 9 ashmem, 10 other, 11 other of the app, 12 font."),
          Column::Hidden(Ipid()),
      });
  return table;
}

const Table& AshmemTable() {
  static const Table table(
      "memory_ashmem", "Purgeable shared memory regions.",
      {
          Column::Id(),
          Column::Time(),
          Ipid(),
          Column::Int("adj", "The process's OOM adjustment."),
          Column::Int("fd", "Its file descriptor."),
          Column::Int("ashmem_name_id", "The region's name, in data_dict.").To(DictionaryTable),
          Column::Int("size", "Bytes."),
          Column::Int("pss",
                      "pss + swap_pss of the process's /dev/ashmem/ mappings in this sample, KiB; NULL without smaps."),
          Column::Int("ashmem_id", "With `time`, the region's identity. The lowest ipid owns it."),
          Column::Int("time", "When it was made."),
          Column::Int("ref_count", "References to it."),
          Column::Int("purged", "1 if purged."),
          Flag(),
      });
  return table;
}

const Table& DmaTable() {
  static const Table table(
      "memory_dma", "DMA buffers.",
      {
          Column::Id(),
          Column::Time(),
          Ipid(),
          Column::Int("fd", "Its file descriptor."),
          Column::Int("size", "Bytes."),
          Column::Int("ino",
                      "The buffer's identity. Apps own it before render_service, and that before composer_host."),
          Column::Int("exp_pid", "The exporter's pid."),
          Column::Int("exp_task_comm_id", "The exporter's task, in data_dict.").To(DictionaryTable),
          Column::Int("buf_name_id", "The buffer's name, in data_dict.").To(DictionaryTable),
          Column::Int("exp_name_id", "The exporting driver, in data_dict.").To(DictionaryTable),
          Flag(),
      });
  return table;
}

const Table& ProcessGpuTable() {
  static const Table table(
      "memory_process_gpu", "GPU memory by context. Summed in the tracks `gpu.memory.process` and `gpu.memory.used`.",
      {
          Column::Id(),
          Column::Time(),
          Column::Int("gpu_name_id", "The GPU, in data_dict.").To(DictionaryTable),
          Column::Int("all_gpu_size", "Bytes in use on the whole GPU. It repeats on every row: never sum it."),
          Column::Symbol("addr", "The context's address."),
          Ipid(),
          Column::Int("itid", "The thread that made the context.").To(ThreadTable),
          Column::Int("used_gpu_size", "Bytes that the context holds."),
      });
  return table;
}

const Table& WindowOwnerTable() {
  static const Table table("__window_owner", "A row for each window name.",
                           {Column::Int("ipid", "NULL until an owner is reported.").To(ProcessTable)});
  return table;
}

const Table& WindowGpuTable() {
  static const Table table(
      "memory_window_gpu", "GPU memory by window and category. Summed in the track `gpu.memory.window`.",
      {
          Column::Id(),
          Column::Time(),
          Column::Int("window_name_id", "The window, in data_dict.").To(DictionaryTable),
          Column::Int("window_id", "Its number."),
          Column::Int("module_name_id", "The module, in data_dict.").To(DictionaryTable),
          Column::Int("category_name_id", "The category, in data_dict.").To(DictionaryTable),
          Column::Int("size", "Bytes."),
          Column::Int("count", "Entries."),
          Column::Int("purgeable_size", "Purgeable bytes of the whole window. It repeats on every row: never sum it."),
          Column::Lookup("ipid", "owner_row", WindowOwnerTable(), "ipid",
                         "The first process reported to own a window of that name."),
          Column::Internal(Column::Int("owner_row", "").To(WindowOwnerTable)),
      });
  return table;
}

const Table& ImageTable() {
  static const Table table("memory_rs_image", "Images that the render service holds.",
                           {Column::Id(), Ipid(), Column::Time(), Column::Int("mem_size", "Bytes."),
                            Column::Int("type_id", "Its type, in data_dict.").To(DictionaryTable),
                            Column::Int("surface_name_id", "Its surface, in data_dict.").To(DictionaryTable)});
  return table;
}

const Table& RenderCpuTable() {
  static const Table table("memory_cpu", "The render service's CPU-side memory. Also the track `render.memory.cpu`.",
                           {Column::Id(), Column::Time(), Column::Int("total_size", "Bytes.")});
  return table;
}

const Table& ProfileTable() {
  static const Table table(
      "memory_profile", "GPU driver memory by channel. Also the track `gpu.memory.channel`.",
      {Column::Id(), Column::Time(), Column::Int("channel_id", "The channel, in data_dict.").To(DictionaryTable),
       Column::Int("total_size", "Bytes.")});
  return table;
}

}  // namespace fleetprof::memory
