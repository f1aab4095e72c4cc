#include "store/store.h"

#include <map>
#include <random>
#include <set>

#include "base/parallel.h"
#include "base/text.h"
#include "proto/matchers.h"
#include "proto/sequence_set.h"
#include "store/catalog/devices.h"
#include "store/catalog/keys.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxQueuedWriteBytes = size_t{24} << 20;

size_t QueueBytes(const StoreOptions& options) {
  return std::min(options.memory_budget_bytes / 8, kMaxQueuedWriteBytes);
}
size_t CacheBytes(const StoreOptions& options) { return options.memory_budget_bytes / 4; }
size_t OpenPartBytes(const StoreOptions& options) {
  return options.memory_budget_bytes - CacheBytes(options) - QueueBytes(options);
}

absl::Status CheckFormat(const Database& database, const std::filesystem::path& directory, bool only_reads) {
  const absl::StatusOr<std::optional<std::string>> read = database.Get(keys::kFormatVersion);
  // `check` must be able to read what is left.
  if (absl::IsDataLoss(read.status()) && only_reads) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> version, read);
  if (!version || *version == "1" || ParseInt(*version) == kStoreFormatVersion) return absl::OkStatus();
  return Error(Code::kFailedPrecondition,
               "the store in {} has format {}, and this fleetprof reads format {}; upgrade it", directory.string(),
               Printable(*version), kStoreFormatVersion);
}

uint64_t RandomNumber() {
  std::random_device random;
  return std::uniform_int_distribution<uint64_t>()(random);
}

// Null for none.
absl::StatusOr<std::unique_ptr<Bucket>> OpenBucketOf(const Database& database, const std::string& given_url) {
  const std::optional<std::string> last = database.Get(keys::kBucket).value_or(std::nullopt);
  if (given_url.empty() && !last) return nullptr;
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Bucket> bucket, Bucket::Open(given_url.empty() ? *last : given_url));
  FP_RETURN_IF_ERROR(Within("cannot use the bucket", bucket->Claim(/*is_first_use=*/last != bucket->url())));
  return bucket;
}

pb::PartList::Entry MakeEntry(pb::PartInfo part, bool held) {
  pb::PartList::Entry entry;
  *entry.mutable_part() = std::move(part);
  entry.set_held(held);
  return entry;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Store>> Store::Open(const std::filesystem::path& directory,
                                                   const StoreOptions& options) {
  std::error_code ignored;
  std::unique_ptr<Database> database;
  const bool is_new = !std::filesystem::exists(directory / "CURRENT", ignored);
  if (!is_new) {
    // Read-only first, since opening to write already changes files.
    FP_ASSIGN_OR_RETURN(database, Database::Open(directory, /*read_only=*/true));
    FP_RETURN_IF_ERROR(CheckFormat(*database, directory, options.read_only));
  } else if (options.read_only) {
    return Error(Code::kNotFound, "there is no store in {}", directory.string());
  }
  if (!options.read_only) {
    database.reset();
    FP_ASSIGN_OR_RETURN(database, Database::Open(directory, /*read_only=*/false));
  }
  FP_ASSIGN_OR_RETURN(std::unique_ptr<Bucket> bucket, OpenBucketOf(*database, options.bucket_url));
  std::unique_ptr<Store> store(new Store(directory, std::move(database), std::move(bucket), options));
  if (options.read_only) return store;
  FP_RETURN_IF_ERROR(store->Recover());
  // Damage that these meet must not keep the rest from being served.
  if (const absl::Status indexed = store->IndexFormat1(); !indexed.ok())
    LogWarning("cannot index the sessions for their summaries: " + MessageOf(indexed));
  if (const absl::Status reconciled = store->ReconcileImports(is_new); !reconciled.ok())
    LogWarning("cannot compare the imported sessions with their notes: " + MessageOf(reconciled));
  if (!options.bucket_url.empty()) FP_RETURN_IF_ERROR(store->RememberBucket());
  return store;
}

Store::Store(const std::filesystem::path& directory, std::unique_ptr<Database> database, std::unique_ptr<Bucket> bucket,
             const StoreOptions& options)
    : database_(std::move(database)),
      bucket_(std::move(bucket)),
      catalog_(*database_),
      bucket_notes_(*database_, directory),
      columns_(*database_, bucket_.get()),
      imports_(directory),
      cache_(CacheBytes(options)),
      queue_(QueueBytes(options)),
      open_parts_(OpenPartBytes(options), CacheBytes(options) / 8 * 7),
      run_(RandomNumber()) {}

absl::Status Store::Recover() {
  WriteBatch batch;
  batch.Put(keys::kFormatVersion, std::to_string(kStoreFormatVersion));
  FP_RETURN_IF_ERROR(database_->Scan(keys::kDeferred, "", [&](std::string_view, std::string_view) {
    batch.DeleteRange(keys::kDeferred, keys::kAfterDeferred);
    return false;
  }));
  FP_RETURN_IF_ERROR(database_->Write(batch));
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> next, database_->Get(keys::kNextGeneration));
  if (next) next_generation_ = FromBigEndian(*next);
  absl::Status erased;
  FP_RETURN_IF_ERROR(database_->Scan(keys::kUnlisted, "", [&](std::string_view key, std::string_view) {
    erased = Generation::Erase(*database_, FromBigEndian(key.substr(1)));
    return erased.ok();
  }));
  return erased;
}

absl::Status Store::IndexFormat1() {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> is_indexed, database_->Get(keys::kIsIndexed));
  return is_indexed ? absl::OkStatus() : IndexAllParts();
}

absl::Status Store::IndexAllParts() {
  WriteBatch batch;
  absl::Status written;
  size_t parts = 0;
  FP_RETURN_IF_ERROR(catalog_.ForEachPart([&](const pb::CatalogEntry& entry) {
    Catalog::Put(entry, batch);
    if (++parts % 1000 == 0) written = database_->Write(std::exchange(batch, {}));
    return written.ok();
  }));
  FP_RETURN_IF_ERROR(written);
  batch.Put(keys::kIsIndexed, "");
  return database_->Write(batch);
}

std::shared_ptr<Generation> Store::Pin(uint64_t generation) {
  if (std::shared_ptr<Generation> pinned = pinned_[generation].lock()) return pinned;
  auto pinned = std::make_shared<Generation>(generation, *database_, columns_, cache_, queue_);
  pinned_[generation] = pinned;
  if (std::has_single_bit(pinned_.size()))
    absl::erase_if(pinned_, [](const auto& entry) { return entry.second.expired(); });
  return pinned;
}

absl::StatusOr<std::shared_ptr<Generation>> Store::BeginGeneration() {
  const std::lock_guard lock(mutex_);
  const uint64_t generation = next_generation_++;
  WriteBatch batch;
  batch.Put(keys::kNextGeneration, BigEndian(next_generation_));
  batch.Put(keys::Unlisted(generation), "");
  FP_RETURN_IF_ERROR(database_->Write(batch));
  return Pin(generation);
}

absl::StatusOr<std::shared_ptr<PartWriter>> Store::BeginPart(pb::PartInfo info, bool is_listed) {
  FP_ASSIGN_OR_RETURN(std::shared_ptr<Generation> generation, BeginGeneration());
  auto writer = std::make_shared<PartWriter>(std::move(info), std::move(generation));
  open_parts_.Add(writer, is_listed);
  return writer;
}

std::shared_ptr<DeferredPart> Store::DeferPart(const pb::PartInfo& info) {
  auto part = std::make_shared<DeferredPart>(next_deferral_++, *database_, info);
  open_parts_.AddDeferred(PartKey(info), part);
  return part;
}

absl::StatusOr<bool> Store::HasHadImports() const {
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> flag, database_->Get(keys::kHasHadImports));
  return flag.has_value();
}

absl::Status Store::CheckWritable() {
  WriteBatch batch;
  batch.Put(keys::kFormatVersion, std::to_string(kStoreFormatVersion));
  return database_->Write(batch);
}

absl::Status Store::Account(PartWriter& writer) {
  open_parts_.Account(writer);
  cache_.Lend(open_parts_.borrowed_bytes());
  return writer.generation()->status();
}

absl::StatusOr<pb::PartInfo> Store::FinishPart(PartWriter& writer, pb::PartInfo::State state) {
  Generation& generation = *writer.generation();
  WriteBatch batch;
  {
    const auto part_lock = writer.Lock();
    writer.Flush();
  }
  FP_RETURN_IF_ERROR(generation.AwaitWrites());
  auto part_lock = writer.Lock();
  batch.Put(keys::Manifest(generation.id()), ToManifest(writer.Snapshot()).SerializeAsString());
  pb::PartInfo part = writer.Describe();
  part.set_state(state);
  const pb::DeviceInfo device = writer.DescribeDevice(kProcessesKeptOfADevice);
  part_lock.unlock();
  {
    const std::lock_guard lock(mutex_);
    FP_ASSIGN_OR_RETURN(const std::optional<pb::CatalogEntry> known, catalog_.Find(PartKey(part)));
    // The log is then from a backup, and the part went on after that.
    if (known && IsUploaded(*known) && HasMoreRecords(known->part(), part)) {
      generation.Discard();
      part = known->part();
    } else {
      FP_RETURN_IF_ERROR(Switch(part, device, generation.id(), batch));
    }
  }
  open_parts_.Remove(writer);
  return part;
}

absl::Status Store::Switch(const pb::PartInfo& part, const pb::DeviceInfo& device, uint64_t generation,
                           WriteBatch& batch, const pb::BucketCopy* from_bucket) {
  pb::CatalogEntry entry;
  *entry.mutable_part() = part;
  entry.set_generation(generation);
  FP_ASSIGN_OR_RETURN(const bool is_deleted, catalog_.IsDeleted(part));
  if (is_deleted) {
    batch.Put(keys::Unlisted(generation), BigEndian(DiskBytesOf(entry)));
    return WriteAndDiscard(batch, {entry});
  }

  // The new copy replaces one of the same name, and an imported one that has no record more.
  const SequenceSet sequences(part.sequences());
  FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> others, catalog_.PartsWithId(part.session().id()));
  FP_RETURN_IF_ERROR(DropSummaryOf(others, batch));
  std::erase_if(others,
                [&](const auto& other) { return other.part().session().instance() != part.session().instance(); });
  std::vector<pb::CatalogEntry> removed;
  for (const pb::CatalogEntry& other : others) {
    const bool same_name = PartKey(other.part()) == PartKey(part);
    if (same_name) entry.set_logged(other.logged());
    if (same_name && other.has_copy()) *entry.mutable_copy() = other.copy();
    if (same_name && other.part().relabelled_ns() > part.relabelled_ns()) {
      *entry.mutable_part()->mutable_session() = other.part().session();
      entry.mutable_part()->set_relabelled_ns(other.part().relabelled_ns());
    }
    if (same_name || (other.part().partition() == kNoPartition && sequences.HoldsAll(other.part().sequences()))) {
      Catalog::Remove(removed.emplace_back(other), batch);
      if (!same_name) Catalog::DropCopy(other, batch);
    }
  }
  if (from_bucket != nullptr) {
    *entry.mutable_copy() = *from_bucket;
    entry.set_logged(part.partition() != kNoPartition);
  }
  Catalog::Put(entry, batch);
  batch.Delete(keys::Unlisted(generation));

  if (part.partition() == kNoPartition) batch.Put(keys::kHasHadImports, "");
  if (device.has_session()) {
    pb::DeviceInfo named = device;
    *named.mutable_session() = entry.part().session();
    FP_RETURN_IF_ERROR(PutDevice(named, batch));
  }
  for (const pb::CatalogEntry& old : removed) {
    const std::string& name = old.part().session().device();
    if (name != entry.part().session().device())
      FP_RETURN_IF_ERROR(ReviseDevice(name, SessionKey(part.session()), removed, batch));
  }
  FP_RETURN_IF_ERROR(WriteAndDiscard(batch, removed));
  return from_bucket == nullptr ? NoteImport(entry) : absl::OkStatus();
}

absl::Status Store::PutDevice(const pb::DeviceInfo& device, WriteBatch& batch) {
  FP_ASSIGN_OR_RETURN(pb::DeviceInfo known, catalog_.Device(device.session().device()));
  MergeDevice(device, known);
  batch.Put(keys::Device(device.session().device()), known.SerializeAsString());
  return absl::OkStatus();
}

absl::Status Store::WriteAndDiscard(WriteBatch& batch, const std::vector<pb::CatalogEntry>& removed) {
  FP_RETURN_IF_ERROR(database_->Write(batch));
  may_have_unexamined_ = true;
  for (const pb::CatalogEntry& entry : removed) {
    if (entry.generation() != 0) Pin(entry.generation())->Discard();
    if (entry.part().partition() == kNoPartition) imports_.Remove(entry.part());
  }
  return absl::OkStatus();
}

void Store::AbandonPart(PartWriter& writer) {
  if (open_parts_.Remove(writer)) writer.generation()->Abandon();
}

absl::Status Store::Relabel(const pb::PartInfo& part) {
  if (part.relabelled_ns() == 0) return absl::OkStatus();
  const std::lock_guard lock(mutex_);
  FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> old, catalog_.Find(PartKey(part)));
  if (!old || old->part().relabelled_ns() >= part.relabelled_ns()) return absl::OkStatus();
  WriteBatch batch;
  FP_RETURN_IF_ERROR(DropSummaryOf({&*old, 1}, batch));
  pb::CatalogEntry entry = *old;
  *entry.mutable_part()->mutable_session() = part.session();
  entry.mutable_part()->set_relabelled_ns(part.relabelled_ns());
  for (const char* index : {keys::kPartsByDevice, keys::kLooseParts})
    batch.Delete(keys::PartOfDevice(old->part(), index));
  batch.Delete(keys::Unexamined(old->part()));
  Catalog::Put(entry, batch);
  if (const std::string& name = old->part().session().device(); name != part.session().device())
    FP_RETURN_IF_ERROR(ReviseDevice(name, SessionKey(part.session()), {*old}, batch));
  FP_RETURN_IF_ERROR(PutDevice(DeviceWithoutGauges(entry.part()), batch));
  FP_RETURN_IF_ERROR(WriteAndDiscard(batch, {}));
  return NoteImport(entry);
}

absl::Status Store::NoteEnded(const pb::PartInfo& part) {
  FP_RETURN_IF_ERROR(Relabel(part));
  const std::lock_guard lock(mutex_);
  FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, catalog_.Find(PartKey(part)));
  WriteBatch batch;
  std::vector<pb::CatalogEntry> removed;
  if (entry && SequenceSet(entry->part().sequences()) == SequenceSet(part.sequences())) {
    if (entry->logged()) return absl::OkStatus();
  } else {
    FP_ASSIGN_OR_RETURN(const bool is_deleted, catalog_.IsDeleted(part));
    if (is_deleted) return absl::OkStatus();
    FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> others, catalog_.PartsWithId(part.session().id()));
    FP_RETURN_IF_ERROR(DropSummaryOf(others, batch));
    // Only the log decides what a part holds.
    if (entry) {
      Catalog::Remove(removed.emplace_back(*entry), batch);
      Catalog::DropCopy(*entry, batch);
    }
    *entry.emplace().mutable_part() = part;
    FP_RETURN_IF_ERROR(PutDevice(DeviceWithoutGauges(part), batch));
  }
  entry->set_logged(true);
  Catalog::Put(*entry, batch);
  return WriteAndDiscard(batch, removed);
}

absl::Status Store::KeepNotes(Partition partition, const pb::PartitionNotes& notes) {
  WriteBatch batch;
  batch.Put(keys::Notes(partition), notes.SerializeAsString());
  return database_->Write(batch);
}

absl::Status Store::KeepRejected(const pb::RejectedRecord& record, std::string_view bytes) {
  WriteBatch batch;
  batch.Put(keys::Rejected(record.partition(), record.offset()), record.SerializeAsString());
  batch.Put(keys::RejectedBytes(record.partition(), record.offset()), std::string(bytes));
  return database_->Write(batch);
}

absl::StatusOr<pb::PartList> Store::ListParts(const pb::Selector& selector) const {
  pb::PartList list;
  list.set_run(run_);
  if (selector.listing() == pb::Selector::NOTHING) return list;
  // Open parts first: one that is finished meanwhile is then seen twice rather than never.
  std::multimap<std::string, pb::PartList::Entry> open;
  std::set<std::string> sessions;
  const std::string after = SessionKey(selector.after_id(), selector.after_instance());
  const auto may_match = [&](const pb::SessionHeader& header) {
    return SelectsDevice(selector, header.device()) && SessionKey(header) > after;
  };
  const auto add = [&](pb::PartInfo part, bool held, const pb::Selector& wanted) {
    std::string session = SessionKey(part.session());
    if (Selects(wanted, part)) sessions.insert(session);
    open.emplace(std::move(session), MakeEntry(std::move(part), held));
  };
  const OpenParts::Listing listing = open_parts_.List(selector.session_id(), OnlyDeviceOf(selector));
  for (const std::shared_ptr<PartWriter>& writer : listing.writers) {
    const auto part_lock = writer->Lock();
    if (may_match(writer->info().session()))
      add(selector.is_brief() ? writer->DescribeBriefly() : writer->Describe(), true, selector);
  }
  // Until a part is decoded, its times could be any.
  pb::Selector at_any_time = selector;
  at_any_time.clear_from_ns();
  at_any_time.clear_to_ns();
  for (const std::shared_ptr<DeferredPart>& deferred : listing.deferred) {
    if (pb::PartInfo part = deferred->info(); may_match(part.session())) add(std::move(part), false, at_any_time);
  }
  // A part that is summarised meanwhile must be in one place, and not in both or neither.
  const std::unique_ptr<const Database> frozen = database_->Freeze();
  const Catalog catalog(*frozen);
  if (selector.listing() != pb::Selector::PARTS) {
    FP_ASSIGN_OR_RETURN(std::vector<pb::DaySummary> days, catalog.Days(selector));
    for (pb::DaySummary& day : days) *list.add_days() = std::move(day);
  }
  FP_ASSIGN_OR_RETURN(Catalog::Sessions finished, catalog.Select(selector, sessions));
  for (const std::string& session : sessions) finished.try_emplace(session);
  while (selector.limit() != 0 && finished.size() > selector.limit()) finished.erase(std::prev(finished.end()));

  std::map<std::string, pb::PartList::Entry> parts;
  for (auto& [session, entries] : finished) {
    for (auto [it, end] = open.equal_range(session); it != end; ++it)
      parts[PartKey(it->second.part())].Swap(&it->second);
    for (pb::CatalogEntry& entry : entries) {
      const auto place = parts.try_emplace(parts.end(), PartKey(entry.part()));
      const bool is_uploaded = IsUploaded(entry);
      place->second = MakeEntry(std::move(*entry.mutable_part()), entry.generation() != 0);
      place->second.set_is_uploaded(is_uploaded);
      place->second.set_is_summarised(entry.is_summarised());
    }
  }
  for (auto& [key, entry] : parts) *list.add_entries() = std::move(entry);
  return list;
}

absl::StatusOr<std::unique_ptr<PartReader>> Store::ReadPart(const std::string& part_key, std::string_view only_tracks) {
  // Looked up before the catalog, for the reason given in ListParts.
  const std::shared_ptr<PartWriter> writer = open_parts_.Find(part_key);
  std::unique_lock lock(mutex_);
  FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry,
                      only_tracks.empty() ? catalog_.Find(part_key) : catalog_.FindBriefly(part_key));
  if (entry && entry->generation() != 0) {
    const std::shared_ptr<Generation> generation = Pin(entry->generation());
    lock.unlock();
    FP_ASSIGN_OR_RETURN(const pb::Manifest manifest, catalog_.Manifest(generation->id()));
    return std::make_unique<PartReader>(std::move(*entry->mutable_part()), FromManifest(manifest), generation);
  }
  lock.unlock();
  if (!writer) return absl::NotFoundError("this store does not hold the part");
  const auto part_lock = writer->Lock();
  if (only_tracks.empty())
    return std::make_unique<PartReader>(writer->Describe(), writer->Snapshot(), writer->generation());
  return std::make_unique<PartReader>(writer->DescribeBriefly(), writer->SnapshotOfTracks(only_tracks),
                                      writer->generation());
}

absl::StatusOr<pb::DeviceList> Store::ListDevices(const pb::DevicesRequest& request) const {
  const size_t max_processes = request.max_processes();
  std::map<std::string, pb::DeviceInfo> devices;
  const OpenParts::Listing listing = open_parts_.List(request);
  pb::DeviceList list;
  list.set_deferred_parts(listing.deferred.size());
  for (const std::shared_ptr<DeferredPart>& deferred : listing.deferred) {
    const pb::PartInfo part = deferred->info();
    const std::string& name = part.session().device();
    if (name > request.after() && Accepts(request.device_matcher(), name))
      MergeDevice(DeviceWithoutGauges(part), devices[name]);
  }
  const size_t share = max_processes == 0 ? 0 : 1 + (max_processes / std::max<size_t>(listing.writers.size(), 1));
  std::vector<pb::DeviceInfo> open(listing.writers.size());
  FP_RETURN_IF_ERROR(OnAllCores(open.size(), [&](size_t i) {
    PartWriter& writer = *listing.writers[i];
    const auto part_lock = writer.Lock();
    open[i] = request.without_gauges() ? DeviceWithoutGauges(writer.info()) : writer.DescribeDevice(share);
    return absl::OkStatus();
  }));
  for (pb::DeviceInfo& device : open) {
    pb::DeviceInfo& merged = devices[device.session().device()];
    MergeDevice(std::exchange(device, {}), merged);
  }
  FP_ASSIGN_OR_RETURN(const std::vector<pb::DeviceInfo> stored, catalog_.Devices(request));
  for (const pb::DeviceInfo& device : stored) MergeDevice(device, devices[device.session().device()]);
  for (auto& [name, device] : devices) {
    if (request.limit() != 0 && static_cast<uint32_t>(list.devices_size()) == request.limit()) break;
    if (request.without_gauges()) device.clear_gauge_sets();
    if (max_processes == 0) DropGaugesOfEveryProcess(device);
    *list.add_devices() = std::move(device);
  }
  return list;
}

}  // namespace fleetprof
