// Configures jemalloc for the command that is run. With a thousand open sessions, glibc's heap is so scattered that
// queries take half as long again.
#include <cstring>

// jemalloc reads it at the first allocation.
extern "C" {
[[gnu::visibility("default")]] const char* malloc_conf = nullptr;
}

namespace {

// It runs for months, and must give memory back. Each arena would keep the largest answer's memory.
constexpr const char* kForServing = "narenas:4,dirty_decay_ms:1000,background_thread:true";
// It ends soon, and would spend a fifth of its time on page faults.
constexpr const char* kForImport = "narenas:1,thp:always,oversize_threshold:0";

void ChooseHeap(int argc, char** argv, char** /*environment*/) {
  malloc_conf = argc > 1 && std::strcmp(argv[1], "import") == 0 ? kForImport : kForServing;
}

// Libraries allocate before main, and only this runs before they do.
[[gnu::section(".preinit_array"), gnu::used]] constexpr auto* kAtStart = &ChooseHeap;

}  // namespace
