// Reads the text files of /proc and /sys. What cannot be read is nothing, never 0.
#pragma once

#include <cerrno>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/descriptor.h"
#include "base/text.h"

namespace fleetprof {

// For files that are read every second: it keeps its buffer. After a failure errno has the cause.
class FileReader {
 public:
  // Valid until the next call.
  std::optional<std::string_view> Read(const std::string& path) { return Read(path, /*one_piece=*/false); }
  // For a file that the kernel makes in one piece, as it does /proc/PID/stat. Saves a system call.
  std::optional<std::string_view> ReadPiece(const std::string& path) { return Read(path, /*one_piece=*/true); }
  // The same for a file of at most a page, which stays open in `kept`: opening costs as much as reading.
  std::optional<std::string_view> ReadAgain(const std::string& path, Descriptor& kept);

 private:
  std::optional<std::string_view> Read(const std::string& path, bool one_piece);

  std::string buffer_;
};

inline bool WasDenied() { return errno == EACCES || errno == EPERM; }

bool Exists(const std::string& path);
// Without the white space around it.
std::optional<std::string> ReadText(const std::string& path);
std::optional<int64_t> ReadNumber(const std::string& path);
// The last component of a link's target; empty if it is no link.
std::string LinkName(const std::string& path);
// In order. Empty if it cannot be listed.
std::vector<std::string> ListDirectory(const std::string& path);
// The entries that are numbers, in order. Nothing, with errno set, if it cannot be listed.
std::optional<std::vector<int32_t>> ListNumbers(const std::string& path);

// ListNumbers of ROOT/proc. All callers share one listing for as long as no task has begun or ended.
std::optional<std::vector<int32_t>> ListPids(const std::string& root);

// Takes the next run of characters that are not white space off the front.
std::string_view TakeWord(std::string_view& text);
inline std::optional<int64_t> TakeNumber(std::string_view& text) { return ParseInt(TakeWord(text)); }
// The whole text, with or without 0x.
std::optional<uint64_t> ParseHex(std::string_view text);
inline void SkipWords(std::string_view& text, int count) {
  while (count-- > 0) TakeWord(text);
}

// Calls visit(key, rest) for each line "key<separator>rest". The rest has no white space around it.
template <typename Visit>
void ForEachKey(std::string_view text, char separator, Visit visit) {
  while (!text.empty()) {
    std::string_view line = TakeUntil(text, '\n');
    const std::string_view key = Trim(TakeUntil(line, separator));
    visit(key, Trim(line));
  }
}

}  // namespace fleetprof
