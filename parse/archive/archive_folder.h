#pragma once

#include <map>
#include <stop_token>
#include <string>

#include "store/store.h"

namespace fleetprof {

// The objects of one partition in a store's bucket. Objects never change: one is replaced by writing another, whose
// name sorts later, and only then deleting it. So each step may be cut short, or taken by two workers at once. For one
// thread. The store must outlive it.
class ArchiveFolder {
 public:
  // `root` is the replica's folder.
  ArchiveFolder(Store& store, const std::string& root, Partition partition);

  // The partitions from `first` on of which the bucket has objects.
  static absl::StatusOr<std::vector<Partition>> FindFrom(Bucket& bucket, const std::string& root, Partition first);

  // Brings the catalog in step with the objects: all of them, or those of the last hour.
  absl::Status Follow(bool is_whole, const std::stop_token& stop = {});
  // Of an object whose index Follow could not read; empty if there is none.
  std::string damage() const { return damaged_.empty() ? "" : damaged_.begin()->second; }

  // Writes one object with the next parts that wait, and returns whether there may be more. A part that cannot be read
  // is passed over, and is the failure of the last call.
  absl::StatusOr<bool> UploadSome(bool is_owner);
  // Takes out the copies that are no longer wanted; those of expired parts only once that is worth a rewrite.
  absl::Status Purge();
  // Joins small objects, so that a new server has few indexes to read.
  absl::Status MergeSmallObjects();
  // Leaves all that was uploaded to another store.
  absl::Status Release();

 private:
  // Returns whether all that were listed could still be read.
  absl::StatusOr<bool> Adopt(const std::vector<Bucket::Object>& objects, const std::stop_token& stop);
  // Gives a damaged object's wanted parts another, as far as they can be read, and then deletes it.
  absl::Status Abandon(const std::string& name, const absl::Status& damage);
  absl::Status Replace(const std::vector<Bucket::Object>& sources, const std::vector<pb::ObjectIndex>& indexes);
  absl::Status ForgetIfGone(const std::string& name);
  absl::Status Forget(const std::string& name);
  void Note(const Bucket::Object& object);
  std::string NewName();

  Store& store_;
  Bucket& bucket_;
  const Partition partition_;
  const std::string folder_;
  // In a name.
  Nanos latest_time_ = 0;
  std::string upload_cursor_;
  absl::Status unreadable_;
  // By name: their sizes, and why.
  std::map<std::string, uint64_t> small_;
  std::map<std::string, std::string> damaged_;
};

}  // namespace fleetprof
