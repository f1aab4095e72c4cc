#include "app/cli/output_file.h"

#include <absl/cleanup/cleanup.h>
#include <fcntl.h>

#include "app/flags/command.h"
#include "app/flags/terminal.h"
#include "base/descriptor.h"
#include "base/files.h"
#include "base/text.h"

namespace fleetprof {

absl::StatusOr<uint64_t> WriteThenRename(const std::string& partial, const std::string& path, mode_t mode,
                                         const std::function<absl::Status(const ByteSink&)>& fill) {
  Descriptor file;
  const absl::Cleanup remove = [&] { unlink(partial.c_str()); };
  uint64_t size = 0;
  // It is made at the first byte, so that Ctrl-C while the server works leaves nothing.
  const auto write = [&](std::string_view bytes) {
    if (!file) file = Descriptor(open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode));
    const bool is_written = file && file.WriteAt(std::exchange(size, size + bytes.size()), bytes);
    return is_written ? absl::OkStatus() : ErrnoError("write", path);
  };
  FP_RETURN_IF_ERROR(fill(write));
  FP_RETURN_IF_ERROR(write(""));
  if (fsync(file.get()) != 0) return ErrnoError("write", path);
  if (rename(partial.c_str(), path.c_str()) != 0) return ErrnoError("replace", path);
  return size;
}

absl::Status WriteOutput(const std::string& path, mode_t mode,
                         const std::function<absl::Status(const ByteSink&)>& fill) {
  if (path == "-") return fill(PrintResult);
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored))
    return UsageError(fmt::format("{} is no regular file; --output - writes to standard output", path));
  FP_ASSIGN_OR_RETURN(const uint64_t size,
                      WriteThenRename(fmt::format("{}.{}.part", path, RandomHex(6)), path, mode, fill));
  return PrintResult(fmt::format("wrote {}: {}\n", Printable(path), FormatBytes(size)));
}

}  // namespace fleetprof
