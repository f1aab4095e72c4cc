#include "app/server/debug_files.h"

#include <filesystem>

#include "base/http/http_client.h"
#include "base/temporary_file.h"
#include "ingest/symbols/demangle.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxLoadedBytes = size_t{512} << 20;
constexpr size_t kMaxDebugFileBytes = size_t{2} << 30;
constexpr size_t kMaxRemembered = 100'000;
constexpr Nanos kUnknownBuildPause = 5 * kMinute;
constexpr Nanos kFailedServerPause = 30 * kSecond;
constexpr Nanos kDownloadTime = 10 * kMinute;
// A scan is made again only after this many times as long as it took.
constexpr int kScanRestFactor = 20;

FileSymbols ReadDebugFile(const RegularFile& file, size_t max_bytes, bool is_trusted) {
  const auto no_others = [](const std::string& /*build_id*/) { return std::vector<RegularFile>(); };
  return ReadElfSymbols(file, no_others, max_bytes,
                        {.max_dwarf_bytes = max_bytes == 0 ? 0 : kMaxDebugFileBytes / 2, .is_trusted = is_trusted});
}

}  // namespace

absl::StatusOr<DebugPlaces> DebugPlaces::Make(std::vector<std::string> directories,
                                              const std::vector<std::string>& urls) {
  DebugPlaces places{std::move(directories)};
  for (const std::string& directory : places.directories) {
    if (std::error_code error; !std::filesystem::is_directory(directory, error))
      return Error(Code::kInvalidArgument, "--debug-dir: {} is no directory", directory);
  }
  for (const std::string& url : urls)
    FP_RETURN_IF_ERROR(Within("--debuginfod", CheckUrl(places.servers.emplace_back(BaseUrl(url)))));
  return places;
}

absl::StatusOr<std::shared_ptr<const FileSymbols>> DebugFiles::Find(const std::string& build_id,
                                                                    const Watchdog& watchdog) {
  // It comes from a device, and goes into a URL.
  if (build_id.size() > 128 || build_id.find_first_not_of("0123456789abcdef") != std::string::npos) return nullptr;
  while (!mutex_.try_lock_for(std::chrono::milliseconds(100))) FP_RETURN_IF_ERROR(watchdog.Check());
  const std::lock_guard lock(mutex_, std::adopt_lock);
  if (const auto known = loaded_.find(build_id); known != loaded_.end()) return known->second;
  if (SteadyNow() >= scan_at_) ScanDirectories();
  std::shared_ptr<const FileSymbols> found;
  if (const auto file = paths_.contains(build_id) ? RegularFile::Open(paths_[build_id].second) : std::nullopt)
    found = std::make_shared<FileSymbols>(ReadDebugFile(*file, kMaxLoadedBytes / 2, /*is_trusted=*/true));
  absl::Status failure;
  for (size_t i = 0; !found && i < places_.servers.size(); ++i) {
    auto downloaded = Download(places_.servers[i], build_id, watchdog);
    failure.Update(downloaded.status());
    found = downloaded.value_or(nullptr);
  }
  if (!found || found->build_id != build_id) {
    FP_RETURN_IF_ERROR(failure);
    return nullptr;
  }
  if (loaded_bytes_ + found->bytes() > kMaxLoadedBytes) {
    loaded_.clear();
    loaded_bytes_ = 0;
  }
  loaded_bytes_ += found->bytes();
  return loaded_[build_id] = found;
}

void DebugFiles::ScanDirectories() {
  namespace fs = std::filesystem;
  const Nanos start = SteadyNow();
  paths_.clear();
  for (const std::string& directory : places_.directories) {
    std::error_code error;
    for (fs::recursive_directory_iterator entry(directory, fs::directory_options::skip_permission_denied, error);
         !error && entry != fs::end(entry); entry.increment(error)) {
      const std::optional<RegularFile> file = RegularFile::Open(entry->path());
      if (!file) continue;
      auto& largest = paths_[ReadDebugFile(*file, 0, /*is_trusted=*/false).build_id];
      largest = std::max(largest, {file->status.st_size, entry->path()});
    }
  }
  scan_at_ = SteadyNow() + (kScanRestFactor * (SteadyNow() - start));
}

absl::StatusOr<std::shared_ptr<const FileSymbols>> DebugFiles::Download(const std::string& server,
                                                                        const std::string& build_id,
                                                                        const Watchdog& watchdog) {
  if (ask_again_at_.size() > kMaxRemembered) ask_again_at_.clear();
  absl::Status failed = Error(Code::kUnavailable, "the debuginfod {} has failed", ShownUrl(server));
  if (SteadyNow() < ask_again_at_[{server, ""}]) return failed;
  if (SteadyNow() < ask_again_at_[{server, build_id}]) return nullptr;
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<TemporaryFile> file, TemporaryFile::Create(/*keeps_name=*/false));
  size_t bytes = 0;
  const HttpOptions options{.keep_waiting = [&] { return watchdog.Check().ok(); },
                            .on_body =
                                [&](std::string_view piece) {
                                  bytes += piece.size();
                                  return bytes <= kMaxDebugFileBytes ? file->Append(piece)
                                                                     : absl::ResourceExhaustedError("it is over 2 GiB");
                                }};
  const absl::StatusOr<HttpReply> reply =
      HttpGet(fmt::format("{}/buildid/{}/debuginfo", server, build_id), kDownloadTime, options);
  if (bytes > kMaxDebugFileBytes || (reply.ok() && reply->status == 404)) {
    ask_again_at_[{server, build_id}] = SteadyNow() + kUnknownBuildPause;
    return nullptr;
  }
  const std::optional<RegularFile> opened =
      reply.ok() && reply->status == 200 ? RegularFile::Open(file->path()) : std::nullopt;
  if (opened)
    return std::make_shared<const FileSymbols>(ReadDebugFile(*opened, kMaxLoadedBytes / 2, /*is_trusted=*/false));
  ask_again_at_[{server, ""}] = SteadyNow() + kFailedServerPause;
  return failed;
}

std::vector<std::string> AddressNames::Of(std::string_view build_id, uint64_t address) {
  const std::lock_guard lock(mutex_);
  auto build = builds_.find(build_id);
  if (build == builds_.end()) {
    const auto found = files_.Find(std::string(build_id), watchdog_);
    if (!found.ok()) warnings_.insert("some frames may lack their names: " + MessageOf(found.status()));
    build = builds_.emplace(build_id, Build{found.value_or(nullptr)}).first;
  }
  const FileSymbols* const symbols = build->second.symbols.get();
  const auto function = symbols == nullptr ? std::nullopt : symbols->table.Find(address);
  if (!function) return {};
  std::vector<std::string>& names = build->second.names[address];
  if (!names.empty()) return names;
  names.push_back(Demangle(function->name));
  const std::vector<std::string_view> inlined = symbols->inlines.Find(address);
  std::transform(inlined.rbegin(), inlined.rend(), std::back_inserter(names), Demangle);
  return names;
}

}  // namespace fleetprof
