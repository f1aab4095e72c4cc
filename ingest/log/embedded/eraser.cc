#include "ingest/log/embedded/eraser.h"

#include <algorithm>
#include <ranges>

#include "proto/record_view.h"

namespace fleetprof {
namespace {

constexpr size_t kErasuresAtOnce = 10'000;

}  // namespace

absl::Status Eraser::Erase(std::span<const Offset> offsets) {
  if (offsets.empty()) return absl::OkStatus();
  rocksdb::WriteBatch batch;
  for (const Offset offset : offsets) {
    FP_ASSIGN_OR_RETURN(const std::optional<std::string> value,
                        database_.Get(database_.records(), log_keys::Record(offset)));
    if (value && value->size() > kReceiptBytes)
      FP_CHECK(batch.Put(log_keys::Record(offset), value->substr(value->size() - kReceiptBytes)).ok());
  }
  const std::lock_guard lock(stale_mutex_);
  FP_ASSIGN_OR_RETURN(const std::optional<Offset> stale, database_.GetOffset(log_keys::kStaleFrom));
  FP_CHECK(batch.Put(log_keys::kStaleFrom, BigEndian(std::min(stale.value_or(INT64_MAX), offsets.front()))).ok());
  ++erasures_;
  return database_.Write(batch, /*is_durable=*/false);
}

absl::Status Eraser::EraseDeleted() {
  const std::lock_guard lock(run_mutex_);
  Deletions deletions;
  std::vector<std::string> parts;
  std::optional<Offset> from;
  const auto note = [&](const pb::EndedEntry& entry) {
    if (!entry.has_deletion() || entry.deletion().is_expiry()) return absl::OkStatus();
    deletions[SessionKey(entry.deletion().session())] = entry.deletion().offset();
    for (const std::string& part : entry.deletion().parts()) {
      if (const std::optional<Offset> first = FirstOffsetOf(part)) from = std::min(from.value_or(*first), *first);
      parts.push_back(part);
    }
    return absl::OkStatus();
  };
  FP_ASSIGN_OR_RETURN(const std::optional<Offset> done, database_.GetOffset(log_keys::kErasedEntries));
  FP_ASSIGN_OR_RETURN(const Offset next, log_.ReadEnded(0, done.value_or(0), note));
  if (from) {
    // The entries first, so that the rewriting which the records call for finds them gone.
    FP_RETURN_IF_ERROR(log_.RemoveEnded(0, parts));
    FP_RETURN_IF_ERROR(EraseSessions(deletions, *from));
  }
  if (next != done.value_or(0)) {
    rocksdb::WriteBatch batch;
    FP_CHECK(batch.Put(log_keys::kErasedEntries, BigEndian(next)).ok());
    FP_RETURN_IF_ERROR(database_.Write(batch, /*is_durable=*/false));
  }
  return RewriteStaleFiles();
}

absl::Status Eraser::EraseSessions(const Deletions& deletions, Offset from) {
  const std::string last = log_keys::Record(std::ranges::max(std::views::values(deletions)));
  const rocksdb::Slice bound = last;
  rocksdb::ReadOptions options;
  options.fill_cache = false;
  options.iterate_upper_bound = &bound;
  const std::unique_ptr<rocksdb::Iterator> it(database_.db().NewIterator(options, database_.records()));
  std::vector<Offset> found;
  for (it->Seek(log_keys::Record(from)); it->Valid(); it->Next()) {
    const std::string_view value = it->value().ToStringView();
    const absl::StatusOr<RecordView> record = ParseRecord(value.substr(0, value.size() - kReceiptBytes));
    if (!record.ok() || record->deletion) continue;
    const auto offset = static_cast<Offset>(FromBigEndian(it->key().ToStringView().substr(1)));
    const auto deletion = deletions.find(SessionKey(record->session));
    if (deletion != deletions.end() && offset < deletion->second) found.push_back(offset);
    if (found.size() == kErasuresAtOnce) FP_RETURN_IF_ERROR(Erase(std::exchange(found, {})));
  }
  FP_RETURN_IF_ERROR(Erase(found));
  return LogDatabase::ToStatus(it->status());
}

absl::Status Eraser::RewriteStaleFiles() {
  std::unique_lock lock(stale_mutex_);
  FP_ASSIGN_OR_RETURN(const std::optional<Offset> stale, database_.GetOffset(log_keys::kStaleFrom));
  if (!stale) return absl::OkStatus();
  const uint64_t before = erasures_;
  lock.unlock();
  FP_RETURN_IF_ERROR(database_.RewriteFrom(*stale));
  lock.lock();
  if (erasures_ != before) return absl::OkStatus();
  rocksdb::WriteBatch batch;
  FP_CHECK(batch.Delete(log_keys::kStaleFrom).ok());
  return database_.Write(batch, /*is_durable=*/false);
}

}  // namespace fleetprof
