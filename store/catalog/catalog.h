#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/time.h"
#include "proto/cluster.pb.h"
#include "proto/ids.h"
#include "store/catalog/database.h"

namespace fleetprof {

// About what a part takes on disk, with its keys and metadata.
uint64_t DiskBytesOf(const pb::CatalogEntry& entry);

// Whether nothing about the part itself needs to be said in an answer, or compared with other sessions. Only such a
// part is summarised, and only while no other has its session's id.
bool IsPlain(const pb::CatalogEntry& entry);

// Whether the bucket has the part as the store has it.
bool IsUploaded(const pb::CatalogEntry& entry);

// Whether `part` has every record of `other`, and another.
bool HasMoreRecords(const pb::PartInfo& part, const pb::PartInfo& other);

// Reads and writes the metadata in a store's database. It keeps nothing in memory, so a store of any number of
// sessions opens at once. Thread-safe; the caller orders changes that depend on a read.
class Catalog {
 public:
  explicit Catalog(const Database& database) : database_(database) {}

  absl::StatusOr<std::optional<pb::CatalogEntry>> Find(const std::string& part_key) const;
  // As for Selector.is_brief.
  absl::StatusOr<std::optional<pb::CatalogEntry>> FindBriefly(const std::string& part_key) const;
  absl::StatusOr<std::vector<pb::CatalogEntry>> PartsOf(const std::string& session_key) const;
  // Of all its instances.
  absl::StatusOr<std::vector<pb::CatalogEntry>> PartsWithId(const std::string& session_id) const {
    return PartsOf(session_id + '\0');
  }
  // By their keys, all parts of the first sessions that have a selected part or are among `also`.
  using Sessions = std::map<std::string, std::vector<pb::CatalogEntry>>;
  absl::StatusOr<Sessions> Select(const pb::Selector& selector, const std::set<std::string>& also) const;
  absl::StatusOr<pb::Manifest> Manifest(uint64_t generation) const;

  // Empty if there is none.
  absl::StatusOr<pb::DaySummary> Day(const std::string& key) const;
  // Each with the hours that the selector's times touch.
  absl::StatusOr<std::vector<pb::DaySummary>> Days(const pb::Selector& selector) const;
  // kNotFound once it has been replaced.
  absl::StatusOr<pb::SummaryContents> ContentsOf(uint64_t summary) const;
  // The summarised parts of that day that start in the hour, in order.
  absl::StatusOr<std::vector<pb::CatalogEntry>> SummarisedParts(const pb::PartInfo& one_of_them) const;

  // Empty if there are none.
  absl::StatusOr<pb::PartitionNotes> Notes(Partition partition) const;

  // Empty if the device is new.
  absl::StatusOr<pb::DeviceInfo> Device(const std::string& name) const;
  absl::StatusOr<std::vector<pb::DeviceInfo>> Devices(const pb::DevicesRequest& request) const;

  absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) const;

  // Visits the keys of sessions with the time of a part's last record, oldest first, while `visit` returns true.
  absl::Status SessionsByAge(
      const std::function<bool(const std::string& session_key, Nanos last_receipt_ns)>& visit) const;
  // Visits every entry in order, while `visit` returns true.
  absl::Status ForEachPart(const std::function<bool(const pb::CatalogEntry&)>& visit) const;

  absl::StatusOr<std::vector<pb::DeletionEntry>> DeletionsOf(const std::string& session_key) const;
  absl::StatusOr<bool> IsDeleted(const pb::PartInfo& part) const;
  // The first of the deletions that retention made before that time.
  absl::StatusOr<std::vector<pb::DeletionEntry>> ExpiriesBefore(Nanos time, size_t limit) const;
  absl::StatusOr<Offset> DeletionCursor(Partition partition) const;

  static void Put(const pb::CatalogEntry& entry, WriteBatch& batch);
  // Marks the entry's generation for erasure too.
  static void Remove(const pb::CatalogEntry& entry, WriteBatch& batch);
  // Marks its copy in the bucket, if it has one, for removal by that Unix time.
  static void DropCopy(const pb::CatalogEntry& entry, WriteBatch& batch, Nanos due_ns = 0);

 private:
  template <typename Message>
  absl::StatusOr<std::optional<Message>> Get(const std::string& key) const;
  template <typename Message, typename Visit>
  absl::Status Scan(const std::string& prefix, const std::string& from, Visit visit) const;
  // Adds the sessions that the index by instance, or else by device and time, does not rule out.
  absl::Status FindCandidates(const pb::Selector& selector, std::set<std::string>& sessions) const;
  // Visits the entries of the selected devices in an index by device and time, from that time on.
  absl::Status WalkDevices(const char* index, const pb::Selector& selector, Nanos from,
                           const Database::Visitor& visit) const;

  const Database& database_;
};

}  // namespace fleetprof
