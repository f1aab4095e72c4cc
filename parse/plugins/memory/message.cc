#include "parse/plugins/memory/message.h"

#include <algorithm>

#include "base/text.h"

namespace fleetprof::memory {
namespace {

constexpr uint32_t kStatusBits = (1U << kStatusValues) - 1;

// Up to OpenHarmony 3.2 a mapping was its line of /proc/PID/maps, and then size, rss and pss.
Mapping ReadOldMapping(Wire wire) {
  Mapping mapping;
  mapping.details.fill(kNull);
  std::string_view line;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: line = wire.Bytes(); break;
      case 2: mapping.size = wire.Int32(); break;
      case 3: mapping.rss = wire.Int32(); break;
      case 4: mapping.pss = wire.Int32(); break;
      default: wire.Skip();
    }
  }
  const auto take_until = [&](char separator) { return TakeUntil(line = Trim(line), separator); };
  mapping.start = take_until('-');
  mapping.end = take_until(' ');
  mapping.permission = take_until(' ');
  for (int skipped = 0; skipped < 3; ++skipped) take_until(' ');  // Offset, device and inode.
  mapping.path = Trim(line);
  mapping.reside = 100.0 * static_cast<double>(mapping.rss) / static_cast<double>(mapping.size);
  return mapping;
}

Mapping ReadMapping(std::string_view bytes) {
  Mapping mapping;
  for (Wire wire(bytes); wire.Next();) {
    const uint32_t field = wire.field();
    if (field >= 2 && field <= 4 && wire.is_varint()) return ReadOldMapping(Wire(bytes));
    switch (field) {
      case 1: mapping.start = wire.Bytes(); break;
      case 2: mapping.end = wire.Bytes(); break;
      case 3: mapping.permission = wire.Bytes(); break;
      case 4: mapping.path = wire.Bytes(); break;
      case 5: mapping.size = wire.Int(); break;
      case 6: mapping.rss = wire.Int(); break;
      case 7: mapping.pss = wire.Int(); break;
      case 8: mapping.reside = wire.Double(); break;
      default:
        if (field <= 16) {
          mapping.details[field - 9] = wire.Int();
        } else {
          wire.Skip();
        }
    }
  }
  return mapping;
}

// The device sends a configured pid's graphics memory in an entry of its own, without name or status.
void MergeLastProcess(size_t first_mapping, Message& message) {
  const Process extra = message.processes.back();
  const auto others = std::span(message.processes).first(message.processes.size() - 1);
  // From the back and not far, so that a list of such entries stays cheap.
  const auto recent = others.last(std::min<size_t>(others.size(), 4096));
  const auto earlier =
      std::find_if(recent.rbegin(), recent.rend(), [&](const Process& p) { return p.pid == extra.pid; });
  if (earlier == recent.rend()) return;
  for (size_t i = kStatusValues; i < kProcessValues; ++i) {
    if (((extra.reported >> i) & 1) != 0) earlier->values[i] = extra.values[i];
  }
  earlier->reported |= extra.reported;
  for (Mapping& mapping : std::span(message.mappings).subspan(first_mapping))
    mapping.process = &*earlier - others.data();
  message.processes.pop_back();
}

void ReadProcess(Wire wire, Message& message) {
  const size_t first_mapping = message.mappings.size();
  Process& process = AddEntry(message.processes, kMaxListedSeries);
  if (wire.NextIsInt(1)) process.pid = wire.Int32();
  if (wire.NextIsBytes(2)) process.name = wire.Bytes();
#pragma GCC unroll 9
  for (uint32_t i = 0; i < kStatusValues; ++i) {
    if (wire.NextIsInt(3 + i)) process.values[i] = wire.Int();
  }
  while (wire.Next()) {
    const uint32_t field = wire.field();
    if (field >= 3 && field <= 11) {
      process.values[field - 3] = wire.Int();
    } else if (field == 1) {
      process.pid = wire.Int32();
    } else if (field == 2) {
      process.name = wire.Bytes();
    } else if (field == 12) {
      AddEntry(message.mappings, kMaxListEntries, ReadMapping(wire.Bytes())).process = message.processes.size() - 1;
    } else if (field >= 14 && field <= 17) {
      process.values[kStatusValues + field - 14] = wire.Int();
      process.reported |= 1U << (kStatusValues + field - 14);
    } else {
      wire.Skip();
    }
  }
  // Zeros are left out on the wire, so a kernel thread has only its name to show that its status was read.
  const auto status = std::span(process.values).first(kStatusValues);
  if (!process.name.empty() || std::any_of(status.begin(), status.end(), [](int64_t value) { return value != 0; })) {
    process.reported |= kStatusBits;
  } else {
    MergeLastProcess(first_mapping, message);
  }
}

Ashmem ReadAshmem(Wire wire) {
  Ashmem region;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: region.process_name = wire.Bytes(); break;
      case 2: region.pid = wire.Int32(); break;
      case 3: region.adj = wire.Int32(); break;
      case 4: region.fd = wire.Int32(); break;
      case 5: region.name = wire.Bytes(); break;
      case 6: region.size = wire.Int(); break;
      case 7: region.id = wire.Int32(); break;
      case 8: region.time = wire.Int(); break;
      case 9: region.ref_count = wire.Int(); break;
      case 10: region.purged = wire.Int(); break;
      default: wire.Skip();
    }
  }
  return region;
}

DmaBuffer ReadDmaBuffer(Wire wire) {
  DmaBuffer buffer;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: buffer.process_name = wire.Bytes(); break;
      case 2: buffer.pid = wire.Int32(); break;
      case 3: buffer.fd = wire.Int32(); break;
      case 4: buffer.size = wire.Int(); break;
      case 5: buffer.inode = wire.Int32(); break;
      case 6: buffer.exporter_pid = wire.Int32(); break;
      case 7: buffer.exporter_task = wire.Bytes(); break;
      case 8: buffer.name = wire.Bytes(); break;
      case 9: buffer.exporter = wire.Bytes(); break;
      default: wire.Skip();
    }
  }
  return buffer;
}

GpuContext ReadGpuContext(Wire wire) {
  GpuContext context;
  if (wire.NextIsBytes(1)) context.address = wire.Bytes();
  if (wire.NextIsInt(2)) context.pid = wire.Int32();
  if (wire.NextIsInt(3)) context.tid = wire.Int32();
  if (wire.NextIsInt(4)) context.bytes = wire.Int();
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: context.address = wire.Bytes(); break;
      case 2: context.pid = wire.Int32(); break;
      case 3: context.tid = wire.Int32(); break;
      case 4: context.bytes = wire.Int(); break;
      default: wire.Skip();
    }
  }
  return context;
}

void ReadGpu(Wire wire, Message& message) {
  Gpu& gpu = AddEntry(message.gpus, kMaxListedSeries);
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: gpu.name = wire.Bytes(); break;
      case 2: gpu.bytes = wire.Int(); break;
      case 3: AddEntry(message.gpu_contexts, kMaxListedSeries, ReadGpuContext(wire.Message())); break;
      default: wire.Skip();
    }
  }
  gpu.end = message.gpu_contexts.size();
}

void ReadWindowModule(std::string_view bytes, Message& message) {
  // Read first, since one of the device's encoders writes fields out of order.
  const std::string_view module = ReadNamedNumber(Wire(bytes), 0, 1).name;
  ForEachMessage(bytes, 2, [&](Wire wire) {
    WindowCategory& category = AddEntry(message.window_categories, kMaxListEntries, WindowCategory{.module = module});
    while (wire.Next()) {
      switch (wire.field()) {
        case 1: category.name = wire.Bytes(); break;
        case 2: category.bytes = wire.Int(); break;
        case 3: category.count = wire.Int32(); break;
        default: wire.Skip();
      }
    }
  });
}

void ReadWindow(Wire wire, Message& message) {
  Window& window = AddEntry(message.windows, kMaxListedSeries);
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: window.name = wire.Bytes(); break;
      case 2: window.id = wire.Int(); break;
      case 3: ReadWindowModule(wire.Bytes(), message); break;
      case 4: window.purgeable_bytes = wire.Int(); break;
      default: wire.Skip();
    }
  }
  window.end = message.window_categories.size();
}

Image ReadImage(Wire wire) {
  Image image;
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: image.bytes = wire.Int(); break;
      case 2: image.type = wire.Bytes(); break;
      case 3: image.pid = wire.Int32(); break;
      case 4: image.surface = wire.Bytes(); break;
      default: wire.Skip();
    }
  }
  return image;
}

void ReadConfig(Wire wire, Message& message) {
  while (wire.Next()) {
    if (wire.field() == 9) {
      wire.Ints([&](int64_t pid) { AddEntry(message.configured_pids, kMaxListedSeries, static_cast<int32_t>(pid)); });
    } else {
      wire.Skip();
    }
  }
}

}  // namespace

void Message::Read() {
  Wire wire(envelope.payload);
  if (envelope.is_config()) return ReadConfig(wire, *this);
  processes.reserve(std::min<size_t>(envelope.payload.size() / 48, 1024));
  while (wire.Next()) {
    switch (wire.field()) {
      case 1: ReadProcess(wire.Message(), *this); break;
      case 2: AddEntry(meminfo, kMaxListedSeries, ReadInts<2>(wire.Message())); break;
      case 3: AddEntry(vmstat, kMaxListedSeries, ReadInts<2>(wire.Message())); break;
      case 4: zram_kb = wire.Int(); break;
      case 5: AddEntry(ashmem, 4 * kMaxListedSeries, ReadAshmem(wire.Message())); break;
      case 6: AddEntry(dma_buffers, 4 * kMaxListedSeries, ReadDmaBuffer(wire.Message())); break;
      case 7: ReadGpu(wire.Message(), *this); break;
      case 8: ReadWindow(wire.Message(), *this); break;
      case 9: gpu_limit_bytes = wire.Int(); break;
      case 10: gpu_used_bytes = wire.Int(); break;
      case 11: AddEntry(images, 4 * kMaxListedSeries, ReadImage(wire.Message())); break;
      case 12: AddEntry(render_cpu_bytes, kMaxListedSeries, ReadInts<1>(wire.Message())[0]); break;
      case 13: AddEntry(window_owners, kMaxListedSeries, ReadNamedNumber(wire.Message(), 2, 1)); break;
      case 14: AddEntry(profile_channels, kMaxListedSeries, ReadNamedNumber(wire.Message(), 2, 1)); break;
      default: wire.Skip();
    }
  }
}

}  // namespace fleetprof::memory
