#pragma once

#include <absl/container/flat_hash_map.h>

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/status.h"
#include "proto/answers.pb.h"

namespace fleetprof {

// Merges stacks by the names and files of their frames. For one thread.
class CallTree {
 public:
  using NodeId = uint32_t;
  using FrameId = uint32_t;
  static constexpr NodeId kRoot = 0;

  CallTree() : nodes_(1) {}

  void AddType(std::string_view name, std::string_view unit);
  FrameId Frame(std::string_view name, std::string_view file, bool is_process = false);
  NodeId Child(NodeId parent, FrameId frame);
  void Add(NodeId node, int64_t value);
  // A type keeps the unit that it was given first.
  void PreferType(std::string_view name) { preferred_.emplace(name); }
  void AddTypesOf(const CallTree& other) {
    units_.insert(other.units_.begin(), other.units_.end());
    preferred_.insert(other.preferred_.begin(), other.preferred_.end());
  }
  std::optional<std::string> UnitOf(const std::string& type) const {
    return units_.contains(type) ? std::optional(units_.at(type)) : std::nullopt;
  }
  // Adds its stacks, with their values times `factor`.
  absl::Status Merge(const CallTree& other, int64_t factor);

  // Makes negative values 0.
  void DropLosses() {
    for (Node& node : nodes_) node.value = std::max<int64_t>(node.value, 0);
  }

  // kResourceExhausted once it has too many nodes.
  absl::Status CheckSize() const;

  // Has only the nodes that lead to a value, in an order that does not depend on how they were added.
  pb::Stacks Finish() const;

 private:
  struct Node {
    NodeId parent = kRoot;
    FrameId frame = 0;
    int64_t value = 0;
  };
  using FrameKey = std::tuple<std::string, std::string, bool>;

  std::map<std::string, std::string> units_;
  std::set<std::string> preferred_;
  absl::flat_hash_map<FrameKey, FrameId> frame_ids_;
  std::vector<FrameKey> frames_;
  absl::flat_hash_map<std::pair<NodeId, FrameId>, NodeId> children_;
  std::vector<Node> nodes_;
};

// Calls visit(frames, value) for each stack that has a value, with its outermost frame first.
template <typename Visit>
void ForEachStack(const pb::Stacks& stacks, Visit visit) {
  std::vector<uint32_t> frames;
  for (int node = 1; node < stacks.node_values_size(); ++node) {
    if (stacks.node_values(node) == 0) continue;
    frames.clear();
    for (int at = node; at != 0; at = static_cast<int>(stacks.node_parents(at)))
      frames.push_back(stacks.node_frames(at));
    std::ranges::reverse(frames);
    visit(frames, stacks.node_values(node));
  }
}

}  // namespace fleetprof
