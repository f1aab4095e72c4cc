#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <variant>

#include "base/status.h"

namespace fleetprof {

// A --data directory, locked for as long as this lives. The lock dies with its process.
class DataDirectory {
 public:
  // The name of a Kafka log starts with this.
  static constexpr char kKafkaLogName[] = "the Kafka group ";

  // Says where to ask instead.
  struct HeldByServer {
    std::string url;
  };
  using Claim = std::variant<std::unique_ptr<DataDirectory>, HeldByServer>;

  // Waits, saying so, for any other command that is using it. kNotFound if it holds no store, unless `create`;
  // and then all that the process makes from now on is for its own user alone.
  static absl::StatusOr<Claim> Acquire(const std::filesystem::path& path, bool create);
  ~DataDirectory();

  const std::filesystem::path& path() const { return path_; }
  std::filesystem::path store() const { return path_ / "store"; }
  std::filesystem::path log() const { return path_ / "log"; }
  std::filesystem::path spool() const { return path_ / "spool"; }

  std::filesystem::path fatal_records() const { return path_ / "fatal-records"; }

  // From now on, other commands forward their work to this server.
  absl::Status AnnounceServer(const std::string& url);
  // Offsets mean something only in one log, so a directory keeps to the first that it was used with.
  absl::Status BindToLog(const std::string& log);
  // Made at first use, so that a worker is the same one after a restart, at whatever address.
  absl::StatusOr<std::string> WorkerId();

  // A store or a log.
  bool HasData() const;
  // Whether a worker has filled it from Kafka.
  bool FollowsKafka() const;

  // An empty folder inside it. It is removed with all its content when this is destroyed, or after a kill by the next
  // process that acquires the directory.
  using Scratch = std::shared_ptr<const std::filesystem::path>;
  absl::StatusOr<Scratch> MakeScratch() const;
  // Copies the small files that say whose data it is.
  absl::Status CopyIdentityTo(const std::filesystem::path& folder) const;
  // Moves a scratch folder's content in, durably.
  absl::Status Adopt(const std::filesystem::path& folder);
  // At one stroke. Returns where the old one now lies.
  absl::StatusOr<std::filesystem::path> ReplaceStore(const std::filesystem::path& replacement);

 private:
  DataDirectory(std::filesystem::path path, int lock) : path_(std::move(path)), lock_(lock) {}

  const std::filesystem::path path_;
  const int lock_;
};

}  // namespace fleetprof
