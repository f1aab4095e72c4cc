// memory-plugin's payload, flattened. Text points into the segment.
#pragma once

#include <array>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "parse/plugins/plugin.h"
#include "parse/plugins/wire_shapes.h"

namespace fleetprof::memory {

// Fields 3 to 11 of a process, which come from /proc/PID/status, and then fields 14 to 17.
inline constexpr size_t kStatusValues = 9;
inline constexpr size_t kProcessValues = 13;

struct Process {
  int32_t pid = 0;
  // A bit for each value that was reported.
  uint32_t reported = 0;
  std::string_view name;
  std::array<int64_t, kProcessValues> values{};
};

// Sizes in KiB; kNull where the device's version has no such field.
struct Mapping {
  // Into Message::processes.
  size_t process = 0;
  std::string_view start;
  std::string_view end;
  std::string_view permission;
  std::string_view path;
  int64_t size = 0;
  int64_t rss = 0;
  int64_t pss = 0;
  double reside = 0;
  // Fields 9 to 16.
  enum Detail : uint8_t { kDirty, kSwapper, kPrivateClean, kPrivateDirty, kSharedClean, kSharedDirty, kSwap, kSwapPss };
  std::array<int64_t, 8> details{};
};

struct Ashmem {
  std::string_view process_name;
  std::string_view name;
  int32_t pid = 0;
  int32_t adj = 0;
  int32_t fd = 0;
  int32_t id = 0;
  int64_t size = 0;
  int64_t time = 0;
  int64_t ref_count = 0;
  int64_t purged = 0;
};

struct DmaBuffer {
  std::string_view process_name;
  std::string_view exporter_task;
  std::string_view name;
  std::string_view exporter;
  int32_t pid = 0;
  int32_t fd = 0;
  int32_t inode = 0;
  int32_t exporter_pid = 0;
  int64_t size = 0;
};

struct GpuContext {
  std::string_view address;
  int32_t pid = 0;
  int32_t tid = 0;
  int64_t bytes = 0;
};

// A parent's children are those from its predecessor's `end` up to its own.
struct Gpu {
  std::string_view name;
  int64_t bytes = 0;
  size_t end = 0;
};

struct WindowCategory {
  std::string_view module;
  std::string_view name;
  int64_t bytes = 0;
  int32_t count = 0;
};

struct Window {
  std::string_view name;
  int64_t id = 0;
  int64_t purgeable_bytes = 0;
  size_t end = 0;
};

struct Image {
  std::string_view type;
  std::string_view surface;
  int64_t bytes = 0;
  int32_t pid = 0;
};

struct Message : Decoded {
  std::vector<int32_t> configured_pids;

  // Entries that only add to an earlier one of their pid are merged into it.
  std::vector<Process> processes;
  std::vector<Mapping> mappings;
  // Keys and values.
  std::vector<std::array<int64_t, 2>> meminfo;
  std::vector<std::array<int64_t, 2>> vmstat;
  std::optional<int64_t> zram_kb;
  std::optional<int64_t> gpu_limit_bytes;
  std::optional<int64_t> gpu_used_bytes;
  std::vector<Ashmem> ashmem;
  std::vector<DmaBuffer> dma_buffers;
  std::vector<Gpu> gpus;
  std::vector<GpuContext> gpu_contexts;
  std::vector<Window> windows;
  std::vector<WindowCategory> window_categories;
  std::vector<NamedNumber> window_owners;
  std::vector<Image> images;
  std::vector<int64_t> render_cpu_bytes;
  std::vector<NamedNumber> profile_channels;

  void Read();
};

}  // namespace fleetprof::memory
