// How the store and the embedded log meet damaged files and full disks. Only they include it, so that nothing else
// links RocksDB.
#pragma once

#include <rocksdb/convenience.h>
#include <rocksdb/db.h>
#include <rocksdb/listener.h>

#include <atomic>
#include <filesystem>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "base/status.h"

namespace fleetprof {

// In place of the file LOG, whose writer in RocksDB 7.8 fails an assertion on a full disk. Failures reach us as
// statuses.
class SilentLogger final : public rocksdb::Logger {
 public:
  SilentLogger() : Logger(rocksdb::InfoLogLevel::FATAL_LEVEL) {}
  using Logger::Logv;
  void Logv(const char* /*format*/, va_list /*arguments*/) override {}
};

// Writes are only slowed down for merges, since one that meets damage would hold them up for ever.
inline void NeverStopForMerges(rocksdb::Options& options) {
  options.level0_stop_writes_trigger = 1 << 24;
  options.hard_pending_compaction_bytes_limit = 0;
}

// RocksDB refuses all writes once a merge meets a damaged block. This listener lets them go on. Thread-safe.
class DamageWatch final : public rocksdb::EventListener {
 public:
  void OnBackgroundError(rocksdb::BackgroundErrorReason reason, rocksdb::Status* error) override {
    if (reason == rocksdb::BackgroundErrorReason::kCompaction && error->IsCorruption()) *error = rocksdb::Status::OK();
  }

  void OnCompactionCompleted(rocksdb::DB* /*db*/, const rocksdb::CompactionJobInfo& job) override {
    if (!job.status.IsCorruption()) return;
    Note(job.status);
    stuck_families_ |= 1U << job.cf_id;
  }

  void Note(const rocksdb::Status& corruption) {
    const std::lock_guard lock(mutex_);
    if (!damage_.ok()) return;
    damage_ = absl::DataLossError(corruption.ToString());
    LogWarning(fmt::format("a file is damaged; run `fleetprof check`: {}", MessageOf(damage_)));
  }

  // The first that was met.
  absl::Status damage() const {
    const std::lock_guard lock(mutex_);
    return damage_;
  }

  // Call before each write. Such a merge would be tried for ever, and writes would be slowed for it.
  void GiveUpStuckMerges(rocksdb::DB& db, std::span<rocksdb::ColumnFamilyHandle* const> families) {
    if (stuck_families_ == 0) return;
    const uint32_t stuck = stuck_families_.exchange(0);
    for (rocksdb::ColumnFamilyHandle* family : families) {
      if ((stuck >> family->GetID() & 1) != 0)
        db.SetOptions(family, {{"disable_auto_compactions", "true"}}).PermitUncheckedError();
    }
  }

 private:
  mutable std::mutex mutex_;
  absl::Status damage_;
  std::atomic<uint32_t> stuck_families_ = 0;
};

// Reads every table file, and describes those that are damaged.
inline std::vector<std::string> FindDamagedFiles(rocksdb::DB& db) {
  std::vector<rocksdb::LiveFileMetaData> files;
  db.GetLiveFilesMetaData(&files);
  std::vector<std::string> damaged;
  for (const rocksdb::LiveFileMetaData& file : files) {
    const std::string path = file.directory + '/' + file.relative_filename;
    const rocksdb::Status verified = rocksdb::VerifySstFileChecksum(rocksdb::Options(), rocksdb::EnvOptions(), path);
    if (verified.ok()) continue;
    // One that was merged meanwhile is gone.
    std::vector<rocksdb::LiveFileMetaData> now;
    db.GetLiveFilesMetaData(&now);
    if (std::ranges::count(now, file.file_number, &rocksdb::LiveFileMetaData::file_number) != 0)
      damaged.push_back(fmt::format("{} is damaged: {}", path, verified.ToString()));
  }
  return damaged;
}

}  // namespace fleetprof
