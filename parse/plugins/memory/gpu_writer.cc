#include "parse/plugins/memory/gpu_writer.h"

#include "parse/plugins/memory/tables.h"
#include "store/schema/core_tables.h"

namespace fleetprof::memory {

GpuWriter::GpuWriter(Session& session)
    : session_(session), part_(session.part), gpu_sums_(part_), window_sums_(part_), render_sums_(part_) {}

size_t GpuWriter::memory_bytes() const {
  return gpu_sums_.memory_bytes() + window_sums_.memory_bytes() + render_sums_.memory_bytes();
}

void GpuWriter::Write(const Message& message, Nanos ts) {
  if (!message.gpus.empty()) WriteContexts(message, ts);
  if (!message.windows.empty() || !message.window_owners.empty()) WriteWindows(message, ts);
  WriteRenderService(message, ts);
}

void GpuWriter::WriteContexts(const Message& message, Nanos ts) {
  session_.stats.Count("trace_gpu_process_mem");
  TableWriter& table = part_.table(ProcessGpuTable());
  size_t next = 0;
  for (const Gpu& gpu : message.gpus) {
    const std::string_view id = part_.Name(gpu.name);
    const Symbol name = part_.Intern(id);
    auto& by_process = gpu_tracks_[id];
    const auto add = [&](std::string_view track, Ipid ipid, int64_t bytes) {
      gpu_sums_.Add(by_process[ipid], bytes, [&] {
        return TrackSpec{.name = track, .unit = tracks::kBytes, .ipid = ipid, .labels = {{tracks::kGpuLabel, id}}};
      });
    };
    const Cell total = gpu.bytes == -1 ? kNull : Size(gpu.bytes);
    add(tracks::kGpuMemory, kNull, total);
    for (; next < gpu.end; ++next) {
      const GpuContext& context = message.gpu_contexts[next];
      const Ipid ipid = session_.processes.Process(context.pid, ts);
      const Itid itid = session_.processes.Thread(context.tid, context.pid);
      const Cell bytes = Size(context.bytes);
      table.Append(ts, name.id, total, part_.Intern(context.address), ipid, itid, bytes);
      add(tracks::kGpuProcessMemory, ipid, bytes);
    }
  }
  gpu_sums_.Write(ts);
}

GpuWriter::WindowState& GpuWriter::WindowNamed(std::string_view name) {
  WindowState& window = windows_[name];
  if (window.owner_row == kNull) window.owner_row = part_.table(WindowOwnerTable()).Append(kNull);
  return window;
}

void GpuWriter::WriteWindows(const Message& message, Nanos ts) {
  if (!message.window_owners.empty()) session_.stats.Count("trace_window_manager_service");
  for (const auto& [pid, name] : message.window_owners) {
    WindowState& window = WindowNamed(part_.Name(name));
    if (window.owner != kNull) continue;
    window.owner = session_.processes.Process(static_cast<int32_t>(pid), ts);
    part_.table(WindowOwnerTable()).Set(window.owner_row, 0, window.owner);
    if (window.track)
      part_.table(TrackTable()).Set(window_sums_.track_id(*window.track), TrackTable().SlotOf("ipid"), window.owner);
  }

  if (!message.windows.empty()) session_.stats.Count("trace_gpu_window_mem");
  size_t next = 0;
  for (const Window& window : message.windows) {
    const std::string_view title = part_.Name(window.name);
    WindowState& state = WindowNamed(title);
    const Cell purgeable_bytes = Size(window.purgeable_bytes);
    for (; next < window.end; ++next) {
      const WindowCategory& category = message.window_categories[next];
      const auto [name, module, kind] = part_.InternAll(title, part_.Name(category.module), category.name);
      const Cell bytes = Size(category.bytes);
      part_.table(WindowGpuTable())
          .Append(ts, name.id, window.id, module.id, kind.id, bytes, category.count, purgeable_bytes, state.owner_row);
      window_sums_.Add(state.track, bytes, [&] {
        return TrackSpec{.name = tracks::kGpuWindowMemory,
                         .unit = tracks::kBytes,
                         .ipid = state.owner,
                         .labels = {{tracks::kWindowLabel, title}}};
      });
    }
  }
  window_sums_.Write(ts);
}

void GpuWriter::WriteRenderService(const Message& message, Nanos ts) {
  for (const Image& image : message.images) {
    const Ipid ipid = session_.processes.Process(image.pid, ts);
    const auto [type, surface] = part_.InternAll(image.type, image.surface);
    part_.table(ImageTable()).Append(ipid, ts, Size(image.bytes), type.id, surface.id);
  }
  for (const int64_t sent : message.render_cpu_bytes) {
    const Cell bytes = Size(sent);
    part_.table(RenderCpuTable()).Append(ts, bytes);
    render_sums_.Add(render_cpu_track_, bytes, [] { return TrackSpec{"render.memory.cpu", tracks::kBytes}; });
  }
  for (const NamedNumber& channel : message.profile_channels) {
    const std::string_view name = part_.Name(channel.name);
    const Cell bytes = Size(channel.number);
    part_.table(ProfileTable()).Append(ts, part_.Intern(name).id, bytes);
    render_sums_.Add(channel_tracks_[name], bytes, [&] {
      return TrackSpec{.name = "gpu.memory.channel", .unit = tracks::kBytes, .labels = {{"channel", name}}};
    });
  }
  render_sums_.Write(ts);
}

}  // namespace fleetprof::memory
