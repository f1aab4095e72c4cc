#pragma once

#include <unordered_map>

#include "base/time.h"
#include "ingest/symbols/file_symbols.h"

namespace fleetprof::agent {

// The symbols of files, within a budget. Those in use are never pushed out, so that too small a budget costs names,
// and not the time to read files over and over.
class SymbolCache {
 public:
  explicit SymbolCache(size_t max_bytes) : max_bytes_(max_bytes) {}

  // Null if it has none. What these two return is valid until the next Load.
  const FileSymbols* Find(uint64_t key, Nanos now);
  // Calls `read` with the bytes that it may take, unless the file is as it was at the last call.
  const FileSymbols& Load(uint64_t key, const RegularFile& file, Nanos now,
                          const std::function<FileSymbols(size_t)>& read);

  size_t bytes() const { return bytes_; }
  size_t partial_files() const;

 private:
  struct Entry {
    FileSymbols symbols;
    // The file's size and the time of its last change.
    std::pair<int64_t, Nanos> version;
    Nanos loaded = 0;
    Nanos used = 0;

    size_t bytes() const { return symbols.bytes(); }
  };

  void Erase(uint64_t key);

  const size_t max_bytes_;
  size_t bytes_ = 0;
  std::unordered_map<uint64_t, Entry> entries_;
};

}  // namespace fleetprof::agent
