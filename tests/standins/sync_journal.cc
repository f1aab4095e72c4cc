// Preloaded into a server, it notes in the file $SYNC_JOURNAL how much of each file was synced: a line of size, inode
// and name. A test can then take away what a power cut could.
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <string>

namespace {

int SyncAndNote(int64_t call, int descriptor) {
  // Before the sync, since what is written meanwhile is not covered.
  struct stat facts{};
  const bool is_file = fstat(descriptor, &facts) == 0 && S_ISREG(facts.st_mode);
  if (syscall(call, descriptor) != 0) return -1;
  const char* path = std::getenv("SYNC_JOURNAL");
  if (!is_file || path == nullptr) return 0;
  std::error_code ignored;
  const std::string name = std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(descriptor), ignored);
  const std::string line = std::to_string(facts.st_size) + ' ' + std::to_string(facts.st_ino) + ' ' + name + '\n';
  const int journal = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
  if (write(journal, line.data(), line.size()) < 0) std::abort();
  close(journal);
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-inconsistent-declaration-parameter-name): libc's names.
extern "C" int fsync(int descriptor) { return SyncAndNote(SYS_fsync, descriptor); }
extern "C" int fdatasync(int descriptor) { return SyncAndNote(SYS_fdatasync, descriptor); }
// NOLINTEND(readability-identifier-naming,readability-inconsistent-declaration-parameter-name)
