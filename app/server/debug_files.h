#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>

#include "ingest/symbols/file_symbols.h"
#include "query/sql/watchdog.h"

namespace fleetprof {

// Where the operator keeps the debug files of the fleet's programs.
struct DebugPlaces {
  // Fails if one is no directory, or no URL.
  static absl::StatusOr<DebugPlaces> Make(std::vector<std::string> directories, const std::vector<std::string>& urls);

  std::vector<std::string> directories;
  // The URLs of debuginfod servers.
  std::vector<std::string> servers;

  bool empty() const { return directories.empty() && servers.empty(); }
};

// Finds debug files by build id, and keeps their names within a budget. Thread-safe.
class DebugFiles {
 public:
  explicit DebugFiles(DebugPlaces places) : places_(std::move(places)) {}

  bool has_places() const { return !places_.empty(); }
  // Null if no place has it; a failure if one that might could not be asked.
  absl::StatusOr<std::shared_ptr<const FileSymbols>> Find(const std::string& build_id, const Watchdog& watchdog);

 private:
  void ScanDirectories();
  absl::StatusOr<std::shared_ptr<const FileSymbols>> Download(const std::string& server, const std::string& build_id,
                                                              const Watchdog& watchdog);

  const DebugPlaces places_;
  // Held while a file is read or fetched, so that queries which need the same one get it once.
  std::timed_mutex mutex_;
  std::map<std::string, std::shared_ptr<const FileSymbols>> loaded_;
  size_t loaded_bytes_ = 0;
  // By build id, the size and path of the largest file that has it.
  std::map<std::string, std::pair<int64_t, std::string>> paths_;
  std::optional<Nanos> scan_at_;
  // By server and build id; with an empty id, for a server that failed.
  std::map<std::pair<std::string, std::string>, Nanos> ask_again_at_;
};

// Names the addresses of one answer. The arguments must outlive it. Thread-safe.
class AddressNames {
 public:
  AddressNames(DebugFiles& files, const Watchdog& watchdog) : files_(files), watchdog_(watchdog) {}

  // A NameAddress.
  std::vector<std::string> Of(std::string_view build_id, uint64_t address);
  // Once the answer is made.
  const std::set<std::string>& warnings() const { return warnings_; }

 private:
  struct Build {
    std::shared_ptr<const FileSymbols> symbols;
    std::map<uint64_t, std::vector<std::string>> names;
  };

  DebugFiles& files_;
  const Watchdog& watchdog_;
  std::mutex mutex_;
  std::map<std::string, Build, std::less<>> builds_;
  std::set<std::string> warnings_;
};

}  // namespace fleetprof
