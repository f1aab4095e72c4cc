#pragma once

#include "ingest/agent/profile/sampled_processes.h"
#include "ingest/agent/profile/symbol_cache.h"
#include "ingest/agent/profile/unwinder.h"
#include "ingest/profile/profile_encoder.h"

namespace fleetprof::agent {

// Names the addresses of sampled stacks. A frame's texts are valid until the next call. For one thread.
class Symboliser {
 public:
  static constexpr std::string_view kKernelFile = "[kernel.kallsyms]";

  // Each of `debug_directories` has a folder .build-id. `root` is where to look for the files of a process that has
  // gone.
  Symboliser(size_t cache_bytes, std::vector<std::string> debug_directories, const std::string& root);

  // Before each batch of samples. The time spent on reading files is limited for each.
  void Begin(Nanos now);
  // Gives back the memory that reading files took.
  void End();

  // An address that a call returns to may lie past the end of the function that made it.
  ProfileFrame KernelFrame(uint64_t ip, bool is_return);
  // The functions that were inlined there, innermost first, and then their own. Only that has an address.
  std::vector<ProfileFrame> UserFrames(SampledProcess& process, int32_t tid, NativeStack::Frame place);
  // Nothing if the process has no code there.
  std::optional<LoadedCode> FindCode(SampledProcess& process, int32_t tid, uint64_t address);

  bool kernel_hides_symbols() const { return kernel_read_at_ && kernel_.table.empty(); }
  size_t files_without_room() const { return cache_.partial_files(); }

 private:
  // These give null if the file cannot be had.
  const FileSymbols* ElfSymbols(const SampledProcess& process, int32_t tid, MappedCode& code);
  const FileSymbols* JitSymbols(SampledProcess& process);
  std::optional<RegularFile> OpenMapped(const SampledProcess& process, int32_t tid, const MappedCode& code) const;
  std::optional<RegularFile> OpenJitMap(const SampledProcess& process) const;
  std::vector<RegularFile> OpenDebugFiles(int32_t pid, const std::string& build_id) const;
  size_t RoomIfInTime(size_t room);

  const std::vector<std::string> debug_directories_;
  const std::string root_;
  SymbolCache cache_;
  FileSymbols kernel_;
  const FileSymbols vdso_;
  std::optional<Nanos> kernel_read_at_;
  Nanos now_ = 0;
  bool has_read_ = false;
  uint64_t jit_keys_ = 0;
  std::string jit_path_;
};

}  // namespace fleetprof::agent
