#pragma once

#include <absl/container/flat_hash_map.h>

#include <span>
#include <tuple>

#include "parse/plugins/plugin.h"
#include "proto/profile.pb.h"

namespace fleetprof::profile {

// Adds an entry for an id that a device chose, unless the scope has too many.
template <typename Value>
void DefineId(absl::flat_hash_map<uint32_t, Value>& defined, uint32_t id, const Value& value, size_t limit) {
  if (id != 0 && (defined.size() < limit || defined.contains(id))) defined[id] = value;
}

// Writes perf_callchain and perf_files. Stacks are known by their content, so one that is sent again under another id
// keeps its rows.
class Callchains {
 public:
  explicit Callchains(Session& session);

  void Define(const pb::ProfileData& data);
  void ForgetIds() { ids_ = {}; }
  // Calls `use` with no id defined, and then has those from before again.
  void WithOwnIds(const std::function<void()>& use) {
    Ids others = std::exchange(ids_, {});
    use();
    ids_ = std::move(others);
  }
  // An empty or undefined stack is one unknown frame, so that its samples still count in every total.
  Cell Of(uint32_t stack_id);

  size_t memory_bytes() const;

 private:
  struct File {
    Symbol path;
    Symbol build_id;
    // Without its folders.
    std::string name;
  };
  struct FileRows {
    Cell id = 0;
    RowId first_row = 0;
    Cell symbols = 0;
  };
  // Hashed as bytes.
  struct Frame {
    Cell ip = kNull;
    Cell address = kNull;
    Cell offset = kNull;
    Cell file_id = kNull;
    Cell symbol_id = -1;
    Symbol name;
    Symbol source_file;
    Cell line = kNull;
    Symbol path;
    Symbol build_id;
  };

  File ReadFile(const pb::ProfileData::File& sent);
  Frame ReadFrame(const pb::ProfileData::Frame& sent);
  FileRows& RowsOf(Symbol path, Symbol build_id);
  void ListFunction(Frame& frame, Cell function_address);
  Frame UnknownFrame();
  Cell WriteChain(std::span<const Frame> frames);

  Session& session_;
  PartWriter& part_;
  struct Ids {
    absl::flat_hash_map<uint32_t, File> files;
    absl::flat_hash_map<uint32_t, Frame> frames;
    absl::flat_hash_map<uint32_t, Cell> stacks;
  };
  Ids ids_;

  // By path and build id; by file id, name and address; and by a 128-bit hash of the frames.
  absl::flat_hash_map<std::pair<Cell, Cell>, FileRows> file_rows_;
  absl::flat_hash_map<std::tuple<Cell, Cell, Cell>, Cell> serials_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, Cell> chains_;
  Cell file_count_ = 0;
  Cell chain_count_ = 0;
};

}  // namespace fleetprof::profile
