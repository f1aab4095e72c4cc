#pragma once

#include <map>
#include <memory>

#include "ingest/capture/formats/perf/perf_file.h"
#include "ingest/symbols/file_symbols.h"

namespace fleetprof {

// Follows what the processes of a perf.data file have mapped, and names their addresses: by the symbols that hiperf
// puts into the file, or else by this machine's files, where those are provably the same. For one thread.
class PerfSymbols {
 public:
  PerfSymbols(PerfFile& file, bool reads_local_files);

  void Map(const PerfFile::Record& record);
  void Fork(int32_t parent, int32_t child) { spaces_[child] = std::shared_ptr(spaces_[parent]); }
  void Exec(int32_t pid) { spaces_.erase(pid); }
  // Valid as long as this.
  ProfileFrame FrameAt(int32_t pid, uint64_t ip, bool is_in_kernel);

 private:
  struct File {
    std::string build_id;
    uint64_t inode = 0;
    std::optional<FileSymbols> symbols;
    // Then they may be of any kind of file, and so by any kind of address.
    bool has_hiperf_symbols = false;
  };
  using Files = std::map<std::string, File, std::less<>>;
  struct Mapping {
    uint64_t end = 0;
    // Its start, less its place in the file.
    uint64_t base = 0;
    uint64_t offset = 0;
    Files::value_type* file = nullptr;
  };
  // By their start. A child shares its parent's until either changes.
  using Space = std::map<uint64_t, Mapping>;

  void ReadBuildIds(std::string_view feature);
  void ReadHiperfSymbols(std::string_view feature);
  const Mapping* Find(int32_t pid, uint64_t ip) const;
  FileSymbols ReadLocal(const Mapping& mapping);

  const bool reads_local_files_;
  Files files_;
  absl::flat_hash_map<int32_t, std::shared_ptr<Space>> spaces_;
  size_t mappings_ = 0;
  size_t symbol_bytes_ = 0;
};

}  // namespace fleetprof
