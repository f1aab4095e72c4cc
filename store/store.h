#pragma once

#include <absl/container/flat_hash_map.h>

#include <deque>
#include <filesystem>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "proto/admin.pb.h"
#include "proto/blocks.pb.h"
#include "store/bucket/bucket_notes.h"
#include "store/bucket/column_loader.h"
#include "store/catalog/catalog.h"
#include "store/catalog/import_notes.h"
#include "store/read/part_reader.h"
#include "store/write/open_parts.h"

namespace fleetprof {

inline constexpr int64_t kStoreFormatVersion = 2;

struct BuiltSummary;

struct StoreOptions {
  // For open parts (5/8), decoded columns (1/4) and blocks that wait to be written (1/8).
  size_t memory_budget_bytes = size_t{512} << 20;
  bool read_only = false;
  // Without one, the store reads from the bucket that it had last, if any.
  std::string bucket_url;
};

// The parts of sessions, in one RocksDB. A part is durable once finished and synced; an open one is rebuilt from the
// log after a crash. With a bucket, the disk is only a cache of the columns that were uploaded. Thread-safe. Writers
// and readers that it hands out must be gone before it is.
class Store {
 public:
  // Refuses a store of a newer format, and leaves it untouched.
  static absl::StatusOr<std::unique_ptr<Store>> Open(const std::filesystem::path& directory,
                                                     const StoreOptions& options);

  // Starts a new generation of a part, which queries see at once unless a finished copy exists. One that is not listed
  // they see only once it is finished.
  absl::StatusOr<std::shared_ptr<PartWriter>> BeginPart(pb::PartInfo info, bool is_listed = true);
  // Lists an open part as one that cannot be queried, until EndDeferral.
  std::shared_ptr<DeferredPart> DeferPart(const pb::PartInfo& info);
  void EndDeferral(const pb::PartInfo& info) { open_parts_.RemoveDeferred(PartKey(info)); }
  // Call after each record, without the part's lock. Enforces the budget, and reports failed writes.
  absl::Status Account(PartWriter& writer);
  // Flushes the part, and with one catalog write makes it replace any earlier copy; or drops it, if it was deleted
  // meanwhile. Durable after Sync.
  absl::StatusOr<pb::PartInfo> FinishPart(PartWriter& writer, pb::PartInfo::State state);
  // Forgets an open part and frees its space. Does nothing to a finished one.
  void AbandonPart(PartWriter& writer);

  // Records that the log has this part's ended entry, whether the part is stored here or elsewhere.
  absl::Status NoteEnded(const pb::PartInfo& part);
  // Gives the stored part of that name this header, unless it was relabelled later.
  absl::Status Relabel(const pb::PartInfo& part);
  absl::Status KeepNotes(Partition partition, const pb::PartitionNotes& notes);
  // Durable after Sync.
  absl::Status KeepRejected(const pb::RejectedRecord& record, std::string_view bytes);

  // All parts of the sessions that have a selected part, in order of their keys, and the summaries if they are asked
  // for.
  absl::StatusOr<pb::PartList> ListParts(const pb::Selector& selector) const;
  // kNotFound if this store does not hold it. With `only_tracks`, it may have no more than the tracks of that name.
  absl::StatusOr<std::unique_ptr<PartReader>> ReadPart(const std::string& part_key, std::string_view only_tracks = {});
  // In order of name.
  absl::StatusOr<pb::DeviceList> ListDevices(const pb::DevicesRequest& request) const;
  // As ReadPart, but null if it was deleted since it was listed, and kUnavailable if it has less by now.
  absl::StatusOr<std::unique_ptr<PartReader>> ReadListedPart(const pb::PartRef& ref, std::string_view only_tracks = {});
  // Each want fails by itself.
  pb::FetchReply Fetch(const pb::FetchRequest& request);

  // Summarises the finished parts that are in no summary yet, and erases summaries that were replaced a while ago. For
  // one thread at a time. No answer waits for it. Unless it `is_thorough`, a few parts wait for more of their kind
  // before a summary of many is rewritten for them.
  absl::Status Summarise(const std::stop_token& stop = {}, bool is_thorough = true);

  // In this run.
  uint64_t summarised_parts() const { return summarised_parts_; }

  // For moving parts to another store. An adopted part replaces a copy of its name, and is durable after Sync.
  absl::StatusOr<pb::ExportedPart> ExportPart(const pb::ExportRequest& request);
  using PartSource = std::function<absl::StatusOr<pb::ExportedPart>(const pb::ExportRequest&)>;
  absl::Status AdoptPart(const std::string& key, const PartSource& source);
  absl::Status AdoptDevice(const pb::DeviceInfo& device);
  absl::Status Sync() { return database_->Sync(); }
  // Frees a finished part's blocks. If the log has its entry, it stays known.
  absl::Status ReleasePart(const std::string& key);

  // Takes what is new or better in an object of the bucket, and marks the copies that are no longer wanted. Of an
  // upload of its own, `made_of` has each part's generation.
  absl::Status AdoptObject(const std::string& name, const pb::ObjectIndex& index,
                           std::span<const uint64_t> made_of = {});
  // For one that has left the bucket. Parts that still need it are uploaded again if the disk has them; returns how
  // many it has not.
  absl::StatusOr<size_t> ForgetObject(const std::string& name);
  // So that a damaged one is no longer needed.
  absl::Status UploadPartsAgain(const std::string& object);
  // Leaves an object's parts to another store.
  absl::Status ReleaseObject(const std::string& name);
  // Of the disk's columns that the bucket has too. For one thread at a time.
  absl::Status LimitCache(uint64_t bytes) { return columns_.Evict(bytes, mutex_); }

  // Removes the named parts, and refuses them from then on. Durable after Sync. Their space is free after ReclaimSpace.
  absl::Status ApplyDeletion(const pb::DeletionEntry& deletion);
  // Once none of its parts can come again.
  absl::Status ForgetDeletion(const pb::DeletionEntry& deletion);
  absl::Status KeepDeletionCursor(Partition partition, Offset cursor);
  absl::Status DropRejectedBefore(Nanos time);
  // Changes with every deletion, so that a caller can tell whether its sums still hold.
  uint64_t deletions() const { return deletions_; }

  struct Space {
    // In table files, without those that are being merged.
    uint64_t bytes = 0;
    // Of those, about how many belong to removed parts.
    uint64_t garbage_bytes = 0;
    // Whether ReclaimSpace has work. It has none for parts that a query still reads.
    bool is_reclaimable = false;
  };
  absl::StatusOr<Space> MeasureSpace() const;
  // Rewrites the files that hold removed parts, beside other work.
  absl::Status ReclaimSpace();

  absl::StatusOr<bool> HasHadImports() const;
  absl::Status CheckWritable();

  const Catalog& catalog() const { return catalog_; }
  // Null if it has never had one.
  Bucket* bucket() const { return bucket_.get(); }
  BucketNotes& bucket_notes() { return bucket_notes_; }
  ColumnLoader& columns() { return columns_; }
  const Database& database() const { return *database_; }
  const ImportNotes& imports() const { return imports_; }
  const OpenParts& open_parts() const { return open_parts_; }
  uint64_t SizeOnDisk() const { return database_->SizeOnDisk(); }

 private:
  Store(const std::filesystem::path& directory, std::unique_ptr<Database> database, std::unique_ptr<Bucket> bucket,
        const StoreOptions& options);

  absl::Status Recover();
  absl::Status IndexFormat1();
  absl::Status IndexAllParts();
  absl::Status RememberBucket();
  absl::Status FetchInto(const pb::Want& want, pb::Fetched& fetched);
  absl::Status FetchOfSummary(const pb::Want& want, pb::Fetched& fetched);
  // The parts start in one hour of one day's summary, and are in order.
  absl::Status AddToHour(std::vector<pb::CatalogEntry> entries, bool is_thorough);
  absl::StatusOr<std::vector<BuiltSummary>> SummariseEach(std::vector<pb::CatalogEntry>& entries);
  // Gives the day's summary the hours that it lacks, or all but the last.
  absl::Status RollUp(const std::string& day_key, bool with_last_hour);
  // Stores `built` as `made`, which is in `day`, unless the day or one of the parts is no longer as it was read.
  absl::Status CommitSummary(const std::string& day_key, const pb::DaySummary& before, pb::DaySummary& day,
                             pb::Summary& made, const BuiltSummary& built,
                             const std::vector<pb::CatalogEntry>& entries);
  absl::Status EraseReplacedSummaries(Nanos replaced_before);
  // Lists as missing the imported parts that only the notes know, and notes those that only the catalog knows.
  absl::Status ReconcileImports(bool is_new);
  absl::StatusOr<std::shared_ptr<Generation>> BeginGeneration();
  // The rest need mutex_.
  // Before a change to any of these: drops the summary of the one that has one, and clears its flag.
  absl::Status DropSummaryOf(std::span<pb::CatalogEntry> entries, WriteBatch& batch,
                             const pb::DeletionEntry* cause = nullptr);
  absl::Status NoteImport(const pb::CatalogEntry& entry, bool is_durable = true);
  absl::Status PutDevice(const pb::DeviceInfo& device, WriteBatch& batch);
  std::shared_ptr<Generation> Pin(uint64_t generation);
  absl::Status Switch(const pb::PartInfo& part, const pb::DeviceInfo& device, uint64_t generation, WriteBatch& batch,
                      const pb::BucketCopy* from_bucket = nullptr);
  absl::Status AdoptCopy(const std::string& object, const pb::ObjectIndex::Part& listed, uint64_t made_of);
  absl::Status ReviseDevice(const std::string& name, const std::string& deleted_session,
                            const std::vector<pb::CatalogEntry>& removed, WriteBatch& batch);
  absl::Status WriteAndDiscard(WriteBatch& batch, const std::vector<pb::CatalogEntry>& removed);

  const std::unique_ptr<Database> database_;
  const std::unique_ptr<Bucket> bucket_;
  const Catalog catalog_;
  BucketNotes bucket_notes_;
  ColumnLoader columns_;
  const ImportNotes imports_;
  ColumnCache cache_;
  WriteQueue queue_;
  OpenParts open_parts_;

  // Orders changes to the catalog, and keeps a generation from being erased between its lookup and its pinning.
  std::mutex mutex_;
  uint64_t next_generation_ = 1;
  const uint64_t run_;
  // When, and which. Queries that were planned before may still read them.
  std::deque<std::pair<Nanos, uint64_t>> replaced_summaries_;
  std::atomic<bool> may_have_unexamined_ = true;
  std::atomic<uint64_t> summarised_parts_ = 0;
  std::atomic<uint64_t> next_deferral_ = 0;
  std::atomic<uint64_t> deletions_ = 0;
  absl::flat_hash_map<uint64_t, std::weak_ptr<Generation>> pinned_;
};

}  // namespace fleetprof
