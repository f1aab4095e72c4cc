// Keeps the catalog in step with the bucket's objects. A copy leaves the bucket only if its part was removed for good,
// or a better copy exists. All stores order copies alike, so no two can each drop the one that the other relies on.
#include <tuple>

#include "base/text.h"
#include "proto/sequence_set.h"
#include "store/catalog/devices.h"
#include "store/catalog/keys.h"
#include "store/store.h"

namespace fleetprof {
namespace {

bool IsBetterCopy(const pb::BucketCopy& one, const pb::BucketCopy& other) {
  const auto rank = [](const pb::BucketCopy& copy) {
    return std::tuple(copy.version() != 0, copy.relabelled_ns(), copy.version(), std::string_view(copy.object()));
  };
  return rank(one) > rank(other);
}

pb::GenerationPlace PlaceIn(const std::string& object, const pb::ObjectIndex::Part& listed) {
  pb::GenerationPlace place;
  place.set_object(object);
  *place.mutable_chunks() = listed.chunks();
  return place;
}

}  // namespace

absl::Status Store::RememberBucket() {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> known, database_->Get(keys::kBucket));
  if (!bucket_ || known == bucket_->url()) return absl::OkStatus();
  // A store from before buckets lacks the index of what is to be uploaded.
  FP_RETURN_IF_ERROR(IndexAllParts());
  // Another bucket need not have what the last one had.
  FP_ASSIGN_OR_RETURN(const std::set<std::string> objects, bucket_notes_.KnownObjects("", "", ""));
  for (const std::string& name : objects) FP_RETURN_IF_ERROR(ForgetObject(name).status());
  FP_ASSIGN_OR_RETURN(const std::set<Partition> partitions, bucket_notes_.PartitionsWithHistory());
  for (const Partition partition : partitions) FP_RETURN_IF_ERROR(bucket_notes_.SetHasHistory(partition, false));
  WriteBatch batch;
  batch.Put(keys::kBucket, bucket_->url());
  return database_->Write(batch);
}

absl::Status Store::AdoptObject(const std::string& name, const pb::ObjectIndex& index,
                                std::span<const uint64_t> made_of) {
  for (const pb::DeletionEntry& deletion : index.deletions()) FP_RETURN_IF_ERROR(ApplyDeletion(deletion));
  pb::KnownObject known;
  for (int i = 0; i < index.parts_size(); ++i) {
    const std::lock_guard lock(mutex_);
    FP_RETURN_IF_ERROR(AdoptCopy(name, index.parts(i), made_of.empty() ? 0 : made_of[i]));
    known.add_part_keys(PartKey(index.parts(i).info()));
  }
  WriteBatch batch;
  batch.Put(keys::KnownObject(name), known.SerializeAsString());
  return database_->Write(batch);
}

absl::Status Store::AdoptCopy(const std::string& object, const pb::ObjectIndex::Part& listed, uint64_t made_of) {
  const pb::PartInfo& part = listed.info();
  pb::CatalogEntry offered;
  *offered.mutable_part() = part;
  pb::BucketCopy& copy = *offered.mutable_copy();
  copy.set_object(object);
  copy.set_version(listed.version());
  copy.set_relabelled_ns(part.relabelled_ns());
  copy.set_generation(made_of);
  FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, catalog_.Find(PartKey(part)));
  FP_ASSIGN_OR_RETURN(const bool is_deleted, catalog_.IsDeleted(part));
  WriteBatch batch;
  if (is_deleted || (entry && IsBetterCopy(entry->copy(), copy))) {
    Catalog::DropCopy(offered, batch);
    return database_->Write(batch);
  }
  // Only the log decides what a part holds, unless it is from a backup and the part went on after that.
  if (entry && entry->logged() && !SequenceSet(part.sequences()).HoldsAll(entry->part().sequences()))
    return absl::OkStatus();
  if (entry && entry->copy().object() != object) Catalog::DropCopy(*entry, batch);
  if (entry && entry->copy().version() == copy.version()) copy.set_generation(entry->copy().generation());
  if (!entry || entry->generation() == 0 || copy.generation() == 0) {
    copy.set_generation(next_generation_++);
    batch.Put(keys::kNextGeneration, BigEndian(next_generation_));
    batch.Put(keys::Manifest(copy.generation()), listed.manifest().SerializeAsString());
    batch.Put(keys::Place(copy.generation()), PlaceIn(object, listed).SerializeAsString());
    return Switch(part, DeviceWithoutGauges(part), copy.generation(), batch, &copy);
  }
  // Otherwise it was rebuilt since that copy was made, and is uploaded again.
  if (copy.generation() == entry->generation()) {
    FP_ASSIGN_OR_RETURN(const std::optional<pb::GenerationPlace> before, columns_.PlaceOf(copy.generation()));
    pb::GenerationPlace place = PlaceIn(object, listed);
    place.set_is_on_disk(!before || before->is_on_disk());
    batch.Put(keys::Place(copy.generation()), place.SerializeAsString());
    if (!before) columns_.NoteCached(copy.generation(), part.stored_bytes(), batch);
  }
  *entry->mutable_copy() = copy;
  Catalog::Put(*entry, batch);
  return database_->Write(batch);
}

absl::StatusOr<size_t> Store::ForgetObject(const std::string& name) {
  FP_ASSIGN_OR_RETURN(const pb::KnownObject known, bucket_notes_.Known(name));
  const std::lock_guard lock(mutex_);
  WriteBatch batch;
  size_t lost = 0;
  for (const std::string& key : known.part_keys()) {
    FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, catalog_.Find(key));
    if (!entry || entry->copy().object() != name) continue;
    FP_ASSIGN_OR_RETURN(const bool is_on_disk, columns_.IsOnDisk(entry->generation()));
    if (!is_on_disk) {
      // It keeps its place, so that answers name the object.
      entry->mutable_copy()->clear_version();
      ++lost;
    } else {
      entry->clear_copy();
      batch.Delete(keys::Place(entry->generation()));
    }
    Catalog::Put(*entry, batch);
  }
  FP_ASSIGN_OR_RETURN(const BucketNotes::Unwanted unwanted, bucket_notes_.UnwantedIn(name));
  for (const std::string& key : unwanted.part_keys) batch.Delete(keys::Unwanted(name, key));
  batch.Delete(keys::KnownObject(name));
  FP_RETURN_IF_ERROR(database_->Write(batch));
  return lost;
}

absl::Status Store::UploadPartsAgain(const std::string& object) {
  FP_ASSIGN_OR_RETURN(const pb::KnownObject known, bucket_notes_.Known(object));
  const std::lock_guard lock(mutex_);
  WriteBatch batch;
  for (const std::string& key : known.part_keys()) {
    FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, catalog_.Find(key));
    if (!entry || entry->copy().object() != object) continue;
    entry->mutable_copy()->clear_generation();
    Catalog::Put(*entry, batch);
  }
  return database_->Write(batch);
}

absl::Status Store::ReleaseObject(const std::string& name) {
  FP_ASSIGN_OR_RETURN(const pb::KnownObject known, bucket_notes_.Known(name));
  // This first, so that after a crash the object is read again.
  WriteBatch batch;
  batch.Delete(keys::KnownObject(name));
  FP_RETURN_IF_ERROR(database_->Write(batch));
  for (const std::string& key : known.part_keys()) {
    FP_ASSIGN_OR_RETURN(const std::optional<pb::CatalogEntry> entry, catalog_.Find(key));
    // Also if it was relabelled since, which the log has too.
    if (entry && entry->copy().object() == name && entry->copy().generation() == entry->generation())
      FP_RETURN_IF_ERROR(ReleasePart(key));
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
