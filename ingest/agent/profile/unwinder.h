#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "base/time.h"
#include "ingest/agent/profile/user_state.h"
#include "ingest/symbols/file_symbols.h"

namespace fleetprof::agent {

// What a process has at an address.
struct LoadedCode {
  // Null if it is no file, or that cannot be read. Valid until the next address is looked up.
  const FileSymbols* file = nullptr;
  // What was added to the file's addresses.
  uint64_t bias = 0;
};

struct NativeStack {
  struct Frame {
    uint64_t ip = 0;
    // An address that a call returns to may lie past the end of the function that made it.
    bool is_return = false;

    uint64_t instruction() const { return ip - (is_return ? 1 : 0); }
  };

  // Innermost first.
  std::vector<Frame> frames;
  // It reaches the thread's entry.
  bool is_whole = false;
};

// Finds a sample's callers with libdw: by .eh_frame, and where that has nothing, by frame pointers. For one thread.
class Unwinder {
 public:
  // Nothing if the process has no code there.
  using FindCode = std::function<std::optional<LoadedCode>(uint64_t address)>;

  Unwinder();
  ~Unwinder();

  NativeStack Unwind(int32_t pid, const UserState& user, const FindCode& find_code);
  // libdw keeps all that it has parsed, and the files with it. This drops that now and then.
  void Tidy(Nanos now);

 private:
  class AddressSpace;

  NativeStack UnwindWith(int32_t pid, const UserState& user, uint64_t frame_pointer, const FindCode& find_code);

  // Tells libdw the architecture.
  std::shared_ptr<Elf> own_program_;
  std::map<int32_t, std::unique_ptr<AddressSpace>> spaces_;
  Nanos tidied_at_ = 0;
};

}  // namespace fleetprof::agent
