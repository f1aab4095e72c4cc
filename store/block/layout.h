// Which blocks make up a part: pb::Manifest, plus the rows that have not reached RocksDB.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "proto/catalog.pb.h"
#include "store/block/row_block.h"

namespace fleetprof {

struct BlockRef {
  uint32_t id = 0;
  uint32_t columns = 0;
  uint32_t rows = 0;
  int64_t key_min = 0;
  int64_t key_max = 0;
  uint64_t patched_columns = 0;
  // Alive until RocksDB has the block, so that a reader always finds it in one place or the other.
  std::weak_ptr<const RowBlock> unwritten;
};

struct TableLayout {
  std::vector<BlockRef> shards;
  // Later values for cells of earlier shards, oldest first. Each block is sorted by row.
  std::vector<BlockRef> patches;
};
enum PatchColumn : uint8_t { kPatchRow, kPatchSlot, kPatchValue, kPatchColumns };

// The samples that one group of tracks took in a stretch of time.
struct TrackChunk {
  // One column: the time of each frame.
  BlockRef frames;
  // A row for each track that has samples here, sorted by track.
  std::vector<BlockRef> pages;
};
// Only format 1 fills those between the track and its runs.
enum PageColumn : uint8_t { kPageTrack, kPageCount, kPageFirstFrame = 6, kPageLastFrame, kPageRuns, kPageColumns };

struct GroupLayout {
  pb::TrackKind kind = pb::UNKNOWN_KIND;
  std::vector<TrackChunk> chunks;
};

struct PartLayout {
  std::map<std::string, TableLayout, std::less<>> tables;
  std::vector<GroupLayout> groups;
  // In a snapshot of an open part: owns the copies of its heads.
  std::vector<std::shared_ptr<const RowBlock>> heads;
};

std::vector<const BlockRef*> BlocksOf(const PartLayout& layout);

pb::Manifest ToManifest(const PartLayout& layout);
PartLayout FromManifest(const pb::Manifest& manifest);

}  // namespace fleetprof
