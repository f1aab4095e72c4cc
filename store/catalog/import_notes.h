#pragma once

#include <filesystem>
#include <functional>

#include "proto/ids.h"

namespace fleetprof {

// A file for each imported part, in a directory beside the store. No log knows of such parts, so without these a store
// that loses its catalog could neither find nor name them. The caller orders changes.
class ImportNotes {
 public:
  explicit ImportNotes(const std::filesystem::path& store) : directory_(store.string() + ".imports") {}

  // One that is not durable becomes so in MarkReconciled.
  absl::Status Put(const pb::ImportNote& note, bool is_durable = true) const;
  void Remove(const pb::PartInfo& part) const;
  // Passes over a note that cannot be read, with a warning.
  absl::Status ForEach(const std::function<absl::Status(const pb::ImportNote&)>& visit) const;

  bool exists() const;
  // Whether the store's catalog and the notes have been compared since either was replaced.
  bool is_reconciled() const;
  absl::Status MarkReconciled() const;
  void MarkUnreconciled() const;

 private:
  std::filesystem::path PathOf(const pb::PartInfo& part) const;

  const std::filesystem::path directory_;
};

}  // namespace fleetprof
