#include "ingest/machine/kernel_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <climits>
#include <memory>
#include <mutex>

#include "base/time.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxFileBytes = size_t{16} << 20;

template <typename Visit>
bool ForEachEntry(const std::string& path, Visit visit) {
  DIR* directory = opendir(path.c_str());
  if (directory == nullptr) return false;
  while (const dirent* entry = readdir(directory)) {
    if (entry->d_name[0] != '.') visit(std::string_view(entry->d_name));
  }
  closedir(directory);
  return true;
}

}  // namespace

std::optional<std::string_view> FileReader::Read(const std::string& path, bool one_piece) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  size_t size = 0;
  while (size < kMaxFileBytes) {
    if (size == buffer_.size()) buffer_.resize(std::max<size_t>(2 * size, 4096));
    const ssize_t more = read(file.get(), buffer_.data() + size, buffer_.size() - size);
    if (more < 0 && errno == EINTR) continue;
    if (more < 0) return std::nullopt;
    size += more;
    if (more == 0 || (one_piece && size < buffer_.size())) break;
  }
  return std::string_view(buffer_).substr(0, size);
}

std::optional<std::string_view> FileReader::ReadAgain(const std::string& path, Descriptor& kept) {
  buffer_.resize(std::max<size_t>(buffer_.size(), 4096));
  const ssize_t size = kept ? pread(kept.get(), buffer_.data(), buffer_.size(), 0) : -1;
  if (size >= 0 && size < std::ssize(buffer_)) return std::string_view(buffer_).substr(0, size);
  // Also if its process has gone, and another may have the pid.
  kept = Descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  return ReadPiece(path);
}

// Not access(), which leaves out the capabilities of a user other than root.
bool Exists(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0;
}

std::optional<std::string> ReadText(const std::string& path) {
  FileReader reader;
  const std::optional<std::string_view> text = reader.Read(path);
  return text ? std::optional(std::string(Trim(*text))) : std::nullopt;
}

std::optional<int64_t> ReadNumber(const std::string& path) { return ParseInt(ReadText(path).value_or("")); }

std::string LinkName(const std::string& path) {
  std::array<char, PATH_MAX> buffer{};
  const std::string_view target(buffer.data(), std::max<ssize_t>(readlink(path.c_str(), buffer.data(), PATH_MAX), 0));
  return std::string(target.substr(target.rfind('/') + 1));
}

std::vector<std::string> ListDirectory(const std::string& path) {
  std::vector<std::string> names;
  ForEachEntry(path, [&](std::string_view name) { names.emplace_back(name); });
  std::ranges::sort(names);
  return names;
}

std::optional<std::vector<int32_t>> ListNumbers(const std::string& path) {
  std::vector<int32_t> numbers;
  const bool listed = ForEachEntry(path, [&](std::string_view name) {
    if (const int64_t number = ParseInt(name).value_or(-1); number >= 0 && number <= INT32_MAX)
      numbers.push_back(static_cast<int32_t>(number));
  });
  if (!listed) return std::nullopt;
  std::ranges::sort(numbers);
  return numbers;
}

std::optional<std::vector<int32_t>> ListPids(const std::string& root) {
  static std::mutex mutex;
  static std::string listed_at;
  static std::optional<std::vector<int32_t>> pids;
  // It ends with the number of tasks, and the newest pid. A container's may be made up, and lack the second.
  const std::string load = ReadText(root + "/proc/loadavg").value_or("");
  const size_t slash = load.find('/');
  if (slash == std::string::npos || load.ends_with(" 0")) return ListNumbers(root + "/proc");
  // The newest pid is that of the reader's namespace, so another's forks may show in neither number.
  const std::string now = fmt::format("{}{} {}", root, load.substr(slash), SteadyNow() / (5 * kSecond));
  const std::lock_guard lock(mutex);
  if (std::exchange(listed_at, now) != now || !pids) pids = ListNumbers(root + "/proc");
  return pids;
}

std::string_view TakeWord(std::string_view& text) {
  const auto is_space = [](char c) { return c == ' ' || c == '\t' || c == '\n' || c == '\r'; };
  const auto* begin = std::ranges::find_if_not(text, is_space);
  const auto* end = std::find_if(begin, text.end(), is_space);
  text = {end, text.end()};
  return {begin, end};
}

std::optional<uint64_t> ParseHex(std::string_view text) {
  if (text.starts_with("0x")) text.remove_prefix(2);
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value, 16);
  return error == std::errc() && end == text.end() ? std::optional(value) : std::nullopt;
}

}  // namespace fleetprof
