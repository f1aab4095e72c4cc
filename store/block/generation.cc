#include "store/block/generation.h"

#include "store/bucket/column_loader.h"
#include "store/catalog/keys.h"
#include "store/codec/column_codec.h"
#include "store/codec/int_codec.h"

namespace fleetprof {

Generation::~Generation() {
  // If this fails, the generation's marker stays, and the next start tries again.
  if (discarded_) Erase(database_, id(), !is_own_work_ || stored_bytes_ != 0).IgnoreError();
}

absl::Status Generation::Erase(Database& database, uint64_t id, bool has_columns) {
  WriteBatch batch;
  // Thousands of deleted ranges would slow every read.
  if (has_columns) {
    FP_ASSIGN_OR_RETURN(const std::optional<std::string> bytes, database.Get(keys::Unlisted(id)));
    batch.DeleteRange(keys::Column(id, 0, 0), keys::Column(id + 1, 0, 0));
    batch.Put(keys::Erased(id), bytes.value_or(""));
  }
  batch.Delete(keys::Manifest(id));
  batch.Delete(keys::Place(id));
  batch.Delete(keys::Unlisted(id));
  return database.Write(batch);
}

BlockRef Generation::Describe(const std::shared_ptr<const RowBlock>& rows) {
  BlockRef ref{.id = next_block_++,
               .columns = static_cast<uint32_t>(rows->width()),
               .rows = static_cast<uint32_t>(rows->rows()),
               .unwritten = rows};
  if (const int key = rows->key_column(); key >= 0) {
    const Extremes keys = FindExtremes(rows->column(key).cells);
    ref.key_min = keys.least;
    ref.key_max = keys.greatest;
  }
  return ref;
}

BlockRef Generation::Lend(RowBlock rows, PartLayout& snapshot) {
  return Describe(snapshot.heads.emplace_back(std::make_shared<const RowBlock>(std::move(rows))));
}

BlockRef Generation::Write(RowBlock rows, std::optional<Durations> durations) {
  const auto shared = std::make_shared<const RowBlock>(std::move(rows));
  BlockRef ref = Describe(shared);
  {
    const std::lock_guard lock(mutex_);
    ++pending_;
  }
  queue_.Push(shared->memory_bytes(), [self = shared_from_this(), shared, block = ref.id, durations] {
    const absl::Status stored = self->Store(block, *shared, durations);
    const std::lock_guard lock(self->mutex_);
    self->status_.Update(stored);
    --self->pending_;
    self->written_.notify_all();
  });
  return ref;
}

absl::Status Generation::Store(uint32_t block, const RowBlock& rows, const std::optional<Durations>& durations) {
  const size_t period = rows.Period();
  WriteBatch batch;
  for (size_t column = 0; column < rows.width(); ++column) {
    std::string value =
        durations && durations->column == column
            ? EncodeDurations(rows.column(column).cells, durations->basis, rows.column(durations->basis.time).cells,
                              rows.column(durations->basis.owner).cells)
            : EncodeColumn(rows.column(column), period);
    stored_bytes_ += value.size();
    batch.Put(keys::Column(id(), block, column), std::move(value));
  }
  return database_.Write(batch);
}

absl::Status Generation::status() const {
  const std::lock_guard lock(mutex_);
  return status_;
}

absl::Status Generation::AwaitWrites() const {
  std::unique_lock lock(mutex_);
  written_.wait(lock, [&] { return pending_ == 0; });
  return status_;
}

absl::StatusOr<std::string> Generation::Load(uint32_t block, size_t column) const {
  absl::StatusOr<std::string> value = columns_.Load(id(), block, column);
  return absl::IsNotFound(value.status()) ? absl::DataLossError(value.status().message()) : std::move(value);
}

}  // namespace fleetprof
