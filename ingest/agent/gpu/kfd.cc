#include "ingest/agent/gpu/kfd.h"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/time.h"
#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {

Kfd::Kfd(const std::string& root, const std::vector<DrmCard>& cards) : directory_(root + "/sys/class/kfd/kfd") {
  for (const std::string& number : ListDirectory(directory_ + "/topology/nodes")) {
    const std::string node = fmt::format("{}/topology/nodes/{}/", directory_, number);
    std::map<std::string, int64_t, std::less<>> properties;
    ForEachKey(ReadText(node + "properties").value_or(""), ' ', [&](std::string_view key, std::string_view value) {
      properties.emplace(key, std::clamp<int64_t>(ParseInt(value).value_or(0), 0, UINT32_MAX));
    });
    // Partitions of one GPU differ in the PCI function.
    const int64_t location = properties["location_id"];
    const std::string slot =
        fmt::format("{:04x}:{:02x}:{:02x}.", properties["domain"], (location >> 8) & 0xFF, (location >> 3) & 0x1F);
    auto card = std::ranges::find(cards, slot + std::to_string(location & 7), &DrmCard::id);
    if (card == cards.end()) card = std::ranges::find(cards, slot + "0", &DrmCard::id);
    const int64_t gpu_id = ReadNumber(node + "gpu_id").value_or(0);
    if (gpu_id == 0 || card == cards.end()) continue;
    nodes_.push_back({std::to_string(gpu_id), *card});
    if (properties["simd_per_cu"] != 0)
      compute_units_[card->id] += properties["simd_count"] / properties["simd_per_cu"];
  }
}

Kfd::Uses Kfd::Read() const {
  Uses uses;
  if (nodes_.empty()) return uses;
  for (const int32_t pid : ListNumbers(directory_ + "/proc").value_or(std::vector<int32_t>())) {
    const std::string process = fmt::format("{}/proc/{}/", directory_, pid);
    std::set<std::string> queued;
    for (const std::string& queue : ListDirectory(process + "queues"))
      queued.insert(ReadText(fmt::format("{}queues/{}/gpuid", process, queue)).value_or(""));
    auto& by_card = uses[pid];
    for (const Node& node : nodes_) {
      const int64_t bytes = std::max<int64_t>(ReadNumber(process + "vram_" + node.gpu_id).value_or(0), 0);
      if (bytes == 0 && !queued.contains(node.gpu_id)) continue;
      Use& use = by_card[node.card.id];
      use.vram_bytes = SaturatingAdd(use.vram_bytes, bytes);
      const auto units = compute_units_.find(node.card.id);
      if (units == compute_units_.end() || IsAsleep(node.card.device)) continue;
      const int64_t filled = ReadNumber(fmt::format("{}stats_{}/cu_occupancy", process, node.gpu_id)).value_or(0);
      if (filled > 0 && filled <= units->second)
        use.occupancy += static_cast<double>(filled) / static_cast<double>(units->second);
    }
  }
  return uses;
}

}  // namespace fleetprof::agent
