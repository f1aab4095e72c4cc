#pragma once

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <thread>

#include "parse/archive/archive_folder.h"
#include "parse/retention/disk_space.h"

namespace fleetprof {

struct ArchiveOptions {
  Nanos upload_interval = 30 * kSecond;
  uint64_t cache_bytes = uint64_t{10} << 30;
};

// What an archiver needs of its worker and the log. The defaults are those of a store that is on its own.
struct ArchiveSetup {
  std::string replica;
  DiskSpace disk;
  std::function<std::set<Partition>()> own_partitions = [] { return std::set<Partition>{0}; };
  std::function<absl::StatusOr<size_t>()> count_partitions = [] { return 1; };
  // Those of which a worker that answers has parts that the bucket lacks.
  std::function<std::set<Partition>()> partitions_to_await = [] { return std::set<Partition>(); };
  std::function<absl::StatusOr<pb::RebuildReply>(const pb::RebuildRequest&)> rebuild;
};

// Keeps a store and its bucket in step. Any store uploads what it has finished. A partition's owner also reads what
// others have uploaded, decodes again what was lost with a disk before its upload, and tidies up. Ingest waits for none
// of it. Thread-safe. The store must have a bucket, and outlive it.
class Archiver {
 public:
  // Does nothing by itself until Start.
  Archiver(Store& store, ArchiveSetup setup);

  void Start(const ArchiveOptions& options);
  // After each change of the worker's partitions.
  void Wake();
  // Says whether the store lists all that the bucket has of them.
  void Annotate(pb::Progress& progress) const;

  // Whether another worker answers for the objects of that partition, which may be kNoPartition.
  bool IsAnothers(Partition partition) const;
  // Fails until the store lists all that the bucket has of the worker's partitions.
  absl::Status CheckHasHistory() const;
  // Adds up the finished parts of those, which takes long. The sums are kept for `history_bytes`.
  absl::StatusOr<uint64_t> MeasureHistory();
  std::map<Partition, uint64_t> history_bytes() const;

  void Stop();
  // After Stop. While the bucket is down, it tries until that time on the steady clock.
  absl::Status UploadAll(Nanos deadline);
  // Returns once the bucket has nothing of what an operator has deleted from this store's partitions.
  absl::Status EraseDeleted();

  // The failure of the last round.
  absl::Status trouble() const;
  // How long parts have waited since their upload was due.
  Nanos upload_delay() const;

 private:
  // Times are on the steady clock.
  struct Owned {
    // Its own folder, and those that no partition has: of imports, and of a log that had more.
    std::vector<Partition> folders;
    bool has_looked = false;
    Nanos next_look = 0;
    Nanos next_whole_look = 0;
    std::string lacking_cursor;
  };
  struct Folder {
    ArchiveFolder objects;
    Nanos last_use = SteadyNow();
  };

  void Run(const std::stop_token& stop);
  absl::Status Tend(const std::stop_token& stop);
  absl::Status LimitCache();
  absl::Status TakePartitions();
  absl::Status Restore(Partition partition, Owned& owned, const std::stop_token& stop);
  absl::Status FollowFolders(Partition partition, Owned& owned, const std::stop_token& stop);
  absl::StatusOr<bool> RebuildLacking(Partition partition, Owned& owned);
  // Returns whether there may be more.
  absl::StatusOr<bool> UploadSome();
  absl::Status Tidy();
  ArchiveFolder& FolderOf(Partition partition);
  void Report(const absl::Status& outcome);

  Store& store_;
  const ArchiveSetup setup_;
  const std::string root_;
  ArchiveOptions options_;

  // Held for a round, and guards these.
  std::mutex round_mutex_;
  std::map<Partition, Folder> folders_;
  std::map<Partition, Owned> owned_;
  std::optional<std::set<Partition>> awaited_;
  // It is in its group, but has no partition.
  bool is_idle_ = false;
  bool has_looked_ = false;
  uint64_t taken_assignment_ = 0;
  Nanos next_upload_ = 0;
  // Those of which the present upload may have more.
  std::vector<Partition> uploading_;

  mutable std::mutex mutex_;
  std::condition_variable_any woken_;
  uint64_t assignment_ = 1;
  // These two change only during a round.
  Partition partitions_ = 1;
  std::optional<std::set<Partition>> own_;
  std::set<Partition> restored_;
  std::map<Partition, uint64_t> history_bytes_;
  std::set<Partition> with_history_;
  std::map<Partition, std::string> gaps_;
  std::optional<Nanos> upload_due_since_;
  absl::Status trouble_;
  std::jthread thread_;
};

}  // namespace fleetprof
