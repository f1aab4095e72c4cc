#include "app/cli/output_file.h"

#include "app/flags/command.h"
#include "app/flags/terminal.h"
#include "base/text.h"

namespace fleetprof {

absl::Status WriteOutput(const std::string& path, mode_t mode, const FileFiller& fill) {
  if (path == "-") return fill(PrintResult);
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored) && !std::filesystem::is_regular_file(path, ignored))
    return UsageError(fmt::format("{} is no regular file; --output - writes to standard output", path));
  FP_ASSIGN_OR_RETURN(const uint64_t size,
                      WriteThenRename(fmt::format("{}.{}.part", path, RandomHex(6)), path, mode, fill));
  return PrintResult(fmt::format("wrote {}: {}\n", Printable(path), FormatBytes(size)));
}

}  // namespace fleetprof
