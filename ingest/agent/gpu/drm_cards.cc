#include "ingest/agent/gpu/drm_cards.h"

#include <fmt/core.h>

#include "ingest/machine/kernel_files.h"

namespace fleetprof::agent {
namespace {

// A product name where the driver has one, or else the PCI ids or the device tree's name.
std::string ModelOf(const std::string& device) {
  std::string model = ReadText(device + "/product_name").value_or("");
  ForEachKey(ReadText(device + "/uevent").value_or(""), '=', [&](std::string_view key, std::string_view value) {
    if (model.empty() && (key == "PCI_ID" || key == "OF_COMPATIBLE_0")) model = value;
  });
  return model;
}

}  // namespace

std::vector<DrmCard> FindDrmCards(const std::string& root) {
  std::vector<DrmCard> cards;
  for (const auto& [kind, prefix] :
       {std::pair<std::string_view, std::string_view>("drm", "card"), {"accel", "accel"}}) {
    for (const std::string& name : ListDirectory(fmt::format("{}/sys/class/{}", root, kind))) {
      if (!name.starts_with(prefix) || !ParseInt(name.substr(prefix.size()))) continue;
      const std::string device = fmt::format("{}/sys/class/{}/{}/device", root, kind, name);
      DrmCard card{LinkName(device), LinkName(device + "/driver"), ModelOf(device), device};
      if (!card.id.empty()) cards.push_back(std::move(card));
    }
  }
  return cards;
}

bool IsAsleep(const std::string& device) { return ReadText(device + "/power/runtime_status") == "suspended"; }

}  // namespace fleetprof::agent
