#include "ingest/agent/gpu/nvml.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace fleetprof::agent {
namespace {

constexpr uint32_t kMaxListed = 1 << 16;

// The lists change between the call that sizes them and the one that fills them.
template <typename Item, typename Fill>
std::optional<std::vector<Item>> GetList(Fill fill) {
  std::vector<Item> items;
  for (int tries = 0; tries < 8; ++tries) {
    auto count = static_cast<uint32_t>(items.size());
    const Nvml::Result result = fill(items.empty() ? nullptr : items.data(), &count);
    if (result == Nvml::kSuccess && count <= items.size()) {
      items.resize(count);
      return items;
    }
    if ((result != Nvml::kInsufficientSize && result != Nvml::kSuccess) || count > kMaxListed) break;
    items.assign((2 * std::max<size_t>(count, items.size())) + 8, {});
  }
  return std::nullopt;
}

}  // namespace

absl::Status Nvml::Load(const std::string& library) {
  library_ = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  return library_ != nullptr ? absl::OkStatus() : Error(Code::kNotFound, "cannot load {}", dlerror());
}

absl::Status Nvml::Attach() {
  if (!is_attached_) FP_RETURN_IF_ERROR(Check("Init_v2", Call("Init_v2")));
  is_attached_ = true;
  return absl::OkStatus();
}

void Nvml::Detach() {
  if (std::exchange(is_attached_, false)) Call("Shutdown");
}

void* Nvml::Find(std::string_view name) const { return dlsym(library_, fmt::format("nvml{}", name).c_str()); }

absl::Status Nvml::Check(const char* name, Result result) const {
  if (result == kSuccess) return absl::OkStatus();
  const auto describe = reinterpret_cast<const char* (*)(Result)>(Find("ErrorString"));
  const char* text = describe == nullptr ? nullptr : describe(result);
  return Error(result == kDriverNotLoaded ? Code::kNotFound : Code::kUnavailable, "nvml{} returned {}: {}", name,
               static_cast<int>(result), text == nullptr ? "unknown" : text);
}

std::string Nvml::GetText(const char* name, Device device) const {
  std::array<char, 97> text{};
  return Call(name, device, text.data(), static_cast<uint32_t>(text.size() - 1)) == kSuccess ? text.data() : "";
}

Nvml::Result Nvml::GetMemory(Device device, Memory& memory) const {
  struct {
    uint32_t version = 0x02000028;
    int64_t total = 0, reserved = 0, free = 0, used = 0;
  } second;
  std::array<int64_t, 3> first{};
  if (Call("DeviceGetMemoryInfo_v2", device, &second) == kSuccess) {
    memory = {second.total, second.used, second.reserved < 0 ? std::nullopt : std::optional(second.reserved)};
    return kSuccess;
  }
  const Result result = Call("DeviceGetMemoryInfo", device, &first);
  memory = {first[0], first[2]};
  return result;
}

Nvml::Result Nvml::GetProcesses(Device device, std::vector<Process>& processes) const {
  Result trouble = kSuccess;
  for (const char* kind : {"Compute", "Graphics", "MPSCompute"}) {
    const Result result = AddProcesses(kind, device, processes);
    if (trouble == kSuccess && (IsFault(result) || result == kNoPermission)) trouble = result;
  }
  // A process in two lists has its whole memory in each.
  std::ranges::sort(
      processes, [](const Process& a, const Process& b) { return a.pid != b.pid ? a.pid < b.pid : a.bytes > b.bytes; });
  processes.erase(std::ranges::unique(processes, {}, &Process::pid).begin(), processes.end());
  return trouble;
}

Nvml::Result Nvml::AddProcesses(std::string_view kind, Device device, std::vector<Process>& processes) const {
  // Early R535 drivers have longer entries under the same name, and show it only by what they export.
  const bool is_early_535 =
      Find("DeviceGetConfComputeMemSizeInfo") != nullptr && Find("DeviceGetRunningProcessDetailList") == nullptr;
  using Version = std::pair<const char*, size_t>;
  for (const auto& [suffix, entry_bytes] : {Version("_v3", is_early_535 ? 32 : 24), {"_v2", 24}, {"", 16}}) {
    const std::string name = fmt::format("DeviceGet{}RunningProcesses{}", kind, suffix);
    if (Find(name) == nullptr) continue;
    // Always room for the longest entries, so that a wrong guess cannot overrun.
    using Room = std::array<uint64_t, 4>;
    Result result = kSuccess;
    const auto list =
        GetList<Room>([&](Room* items, uint32_t* count) { return result = Call(name.c_str(), device, count, items); });
    for (size_t i = 0; list && i < list->size(); ++i) {
      const char* entry = reinterpret_cast<const char*>(list->data()) + (i * entry_bytes);
      int32_t pid = 0;
      int64_t bytes = 0;
      std::memcpy(&pid, entry, sizeof(pid));
      std::memcpy(&bytes, entry + 8, sizeof(bytes));
      if (pid > 0) processes.push_back({pid, bytes < 0 ? std::nullopt : std::optional(bytes)});
    }
    return result;
  }
  return kFunctionNotFound;
}

std::optional<std::vector<Nvml::ProcessSample>> Nvml::GetProcessSamples(Device device,
                                                                        uint64_t since_microseconds) const {
  return GetList<ProcessSample>([&](ProcessSample* items, uint32_t* count) {
    return Call("DeviceGetProcessUtilization", device, items, count, since_microseconds);
  });
}

}  // namespace fleetprof::agent
