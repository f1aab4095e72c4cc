#pragma once

#include <absl/container/flat_hash_map.h>

#include <memory>

#include "proto/ids.h"
#include "store/block/block_reader.h"
#include "store/read/table_reader.h"

namespace fleetprof {

// A part as it was at one moment, whatever is written, flushed or replaced afterwards. For one thread. It must not
// outlive its source.
class PartReader {
 public:
  PartReader(pb::PartInfo info, PartLayout layout, std::shared_ptr<const BlockReader> blocks)
      : info_(std::move(info)), layout_(std::move(layout)), blocks_(std::move(blocks)) {}
  PartReader(const PartReader&) = delete;
  PartReader& operator=(const PartReader&) = delete;

  const pb::PartInfo& info() const { return info_; }
  const PartLayout& layout() const { return layout_; }
  const BlockReader& blocks() const { return *blocks_; }

  // A table that the part never wrote is empty.
  const TableReader& table(const Table& table) {
    static const TableLayout empty;
    std::unique_ptr<TableReader>& reader = tables_[&table];
    if (!reader) {
      const auto found = layout_.tables.find(table.name());
      reader = std::make_unique<TableReader>(found == layout_.tables.end() ? empty : found->second, *blocks_);
    }
    return *reader;
  }

 private:
  const pb::PartInfo info_;
  const PartLayout layout_;
  const std::shared_ptr<const BlockReader> blocks_;
  absl::flat_hash_map<const Table*, std::unique_ptr<TableReader>> tables_;
};

}  // namespace fleetprof
