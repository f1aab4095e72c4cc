#include "store/block/layout.h"

namespace fleetprof {
namespace {

using Blocks = google::protobuf::RepeatedPtrField<pb::Block>;

void Save(const BlockRef& ref, pb::Block& block) {
  block.set_id(ref.id);
  block.set_columns(ref.columns);
  block.set_rows(ref.rows);
  block.set_key_min(ref.key_min);
  block.set_key_max(ref.key_max);
  block.set_patched_columns(ref.patched_columns);
}

void Save(const std::vector<BlockRef>& refs, Blocks& blocks) {
  for (const BlockRef& ref : refs) Save(ref, *blocks.Add());
}

BlockRef Load(const pb::Block& block) {
  return {block.id(), block.columns(), block.rows(), block.key_min(), block.key_max(), block.patched_columns()};
}

std::vector<BlockRef> Load(const Blocks& blocks) {
  std::vector<BlockRef> refs;
  refs.reserve(blocks.size());
  for (const pb::Block& block : blocks) refs.push_back(Load(block));
  return refs;
}

}  // namespace

std::vector<const BlockRef*> BlocksOf(const PartLayout& layout) {
  std::vector<const BlockRef*> blocks;
  for (const auto& [name, table] : layout.tables) {
    for (const BlockRef& block : table.shards) blocks.push_back(&block);
    for (const BlockRef& block : table.patches) blocks.push_back(&block);
  }
  for (const GroupLayout& group : layout.groups) {
    for (const TrackChunk& chunk : group.chunks) {
      blocks.push_back(&chunk.frames);
      for (const BlockRef& block : chunk.pages) blocks.push_back(&block);
    }
  }
  return blocks;
}

pb::Manifest ToManifest(const PartLayout& layout) {
  pb::Manifest manifest;
  for (const auto& [name, table] : layout.tables) {
    pb::Manifest::Table& saved = *manifest.add_tables();
    saved.set_name(name);
    Save(table.shards, *saved.mutable_shards());
    Save(table.patches, *saved.mutable_patches());
  }
  for (const auto& [kind, chunks] : layout.groups) {
    pb::Manifest::TrackGroup& group = *manifest.add_groups();
    group.set_kind(kind);
    for (const TrackChunk& chunk : chunks) {
      pb::Manifest::TrackChunk& saved = *group.add_chunks();
      Save(chunk.frames, *saved.mutable_frames());
      Save(chunk.pages, *saved.mutable_pages());
    }
  }
  return manifest;
}

PartLayout FromManifest(const pb::Manifest& manifest) {
  PartLayout layout;
  for (const pb::Manifest::Table& table : manifest.tables()) {
    layout.tables[table.name()] = {Load(table.shards()), Load(table.patches())};
  }
  for (const pb::Manifest::TrackGroup& group : manifest.groups()) {
    std::vector<TrackChunk>& chunks = layout.groups.emplace_back(GroupLayout{group.kind()}).chunks;
    for (const pb::Manifest::TrackChunk& chunk : group.chunks()) {
      chunks.push_back({Load(chunk.frames()), Load(chunk.pages())});
    }
  }
  return layout;
}

}  // namespace fleetprof
