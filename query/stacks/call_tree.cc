#include "query/stacks/call_tree.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "base/time.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxCallTreeNodes = 2'000'000;

// The first type is the default.
ptrdiff_t PrecedenceOf(const pb::Stacks::Type& type) {
  constexpr std::array<std::string_view, 5> kFirst = {"samples", "cpu", "slices", "native_live", "inuse_space"};
  return std::ranges::find(kFirst, type.name()) - kFirst.begin();
}

}  // namespace

void CallTree::AddType(std::string_view name, std::string_view unit) {
  units_.emplace(ValidUtf8(name), ValidUtf8(unit));
}

CallTree::FrameId CallTree::Frame(std::string_view name, std::string_view file, bool is_process) {
  const auto [found, is_new] = frame_ids_.try_emplace({ValidUtf8(name), ValidUtf8(file), is_process}, frames_.size());
  if (is_new) frames_.push_back(found->first);
  return found->second;
}

CallTree::NodeId CallTree::Child(NodeId parent, FrameId frame) {
  const auto [found, is_new] = children_.try_emplace({parent, frame}, nodes_.size());
  if (is_new) nodes_.push_back({parent, frame});
  return found->second;
}

void CallTree::Add(NodeId node, int64_t value) { nodes_[node].value = SaturatingAdd(nodes_[node].value, value); }

absl::Status CallTree::Merge(const CallTree& other, int64_t factor) {
  std::vector<FrameId> frames;
  frames.reserve(other.frames_.size());
  for (const auto& [name, file, is_process] : other.frames_) frames.push_back(Frame(name, file, is_process));
  std::vector<NodeId> nodes = {kRoot};
  for (size_t i = 1; i < other.nodes_.size(); ++i) {
    const Node& node = other.nodes_[i];
    nodes.push_back(Child(nodes[node.parent], frames[node.frame]));
    Add(nodes.back(), std::clamp(node.value, INT64_MIN / factor, INT64_MAX / factor) * factor);
  }
  return CheckSize();
}

absl::Status CallTree::CheckSize() const {
  if (nodes_.size() <= kMaxCallTreeNodes) return absl::OkStatus();
  return Error(Code::kResourceExhausted, "the stacks have over {} call paths; choose less time, or a process",
               kMaxCallTreeNodes);
}

pb::Stacks CallTree::Finish() const {
  pb::Stacks stacks;
  for (const auto& [name, unit] : units_) {
    pb::Stacks::Type& type = *stacks.add_types();
    type.set_name(name);
    type.set_unit(unit);
  }
  std::ranges::stable_sort(*stacks.mutable_types(), {}, [&](const pb::Stacks::Type& type) {
    return std::pair(!preferred_.contains(type.name()), PrecedenceOf(type));
  });

  std::vector<std::vector<NodeId>> children(nodes_.size());
  for (NodeId id = nodes_.size() - 1; id != kRoot; --id) {
    if (nodes_[id].value != 0 || !children[id].empty()) children[nodes_[id].parent].push_back(id);
  }
  absl::flat_hash_map<FrameId, uint32_t> frame_numbers;
  // Each is a node, and its parent's number.
  std::vector<std::pair<NodeId, uint32_t>> waiting = {{kRoot, 0}};
  for (uint32_t number = 0; !waiting.empty(); ++number) {
    const auto [id, parent] = waiting.back();
    waiting.pop_back();
    stacks.add_node_parents(parent);
    stacks.add_node_values(nodes_[id].value);
    std::ranges::sort(children[id], std::greater(),
                      [&](NodeId child) -> const FrameKey& { return frames_[nodes_[child].frame]; });
    for (const NodeId child : children[id]) waiting.emplace_back(child, number);
    if (id == kRoot) {
      stacks.add_node_frames(0);
      continue;
    }
    const auto [frame_number, is_new] = frame_numbers.try_emplace(nodes_[id].frame, stacks.frames_size());
    stacks.add_node_frames(frame_number->second);
    if (!is_new) continue;
    pb::Stacks::Frame& frame = *stacks.add_frames();
    std::tie(*frame.mutable_name(), *frame.mutable_file(), std::ignore) = frames_[nodes_[id].frame];
    frame.set_is_process(std::get<bool>(frames_[nodes_[id].frame]));
  }
  return stacks;
}

}  // namespace fleetprof
