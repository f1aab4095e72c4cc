// Keeps the summaries in step with the parts. A part is flagged in the write that stores its summary, and loses both in
// the write that changes it.
#include <absl/cleanup/cleanup.h>
#include <xxhash.h>

#include "store/catalog/keys.h"
#include "store/series/summary_builder.h"
#include "store/store.h"

namespace fleetprof {
namespace {

constexpr size_t kPartsInAPass = 1000;
// Longer than it takes a query to come from its plan to its last fetch, as a rule; otherwise it plans again.
constexpr Nanos kGraceOfAReplacedSummary = kMinute;
// With more, putting a late part in its place is not worth reading the others again.
constexpr uint32_t kMostPartsToReorder = 16;
// What an agent's sessions come to in an hour. Beyond it, a rewrite for each would cost the square of their number.
constexpr uint32_t kPartsAddedOneByOne = 4;

pb::Summary* FindHour(pb::DaySummary& day, Nanos time) {
  const auto found = std::ranges::find(*day.mutable_hours(), FloorTo(time, kHour),
                                       [](const pb::Summary& hour) { return FloorTo(hour.start_ns(), kHour); });
  return found == day.mutable_hours()->end() ? nullptr : &*found;
}

void DropDay(pb::DaySummary& day) {
  day.clear_day();
  for (pb::Summary& hour : *day.mutable_hours()) hour.set_is_in_day(false);
}

void Extend(pb::Summary& summary, TimeRange span, uint32_t parts, uint64_t fingerprint) {
  if (summary.parts() != 0) span = span.With({summary.start_ns(), summary.end_ns()});
  summary.set_start_ns(span.from);
  summary.set_end_ns(span.to);
  summary.set_parts(summary.parts() + parts);
  summary.set_fingerprint(summary.fingerprint() + fingerprint);
}

uint64_t FingerprintOf(const pb::PartInfo& part) {
  const std::string name = PartKey(part) + BigEndian(part.sequences(0).last()) + keys::DayOf(part);
  return XXH3_64bits(name.data(), name.size());
}

std::set<uint64_t> GenerationsOf(const pb::DaySummary& day) {
  std::set<uint64_t> generations;
  if (day.has_day()) generations.insert(day.day().generation());
  for (const pb::Summary& hour : day.hours()) generations.insert(hour.generation());
  return generations;
}

// Key by key, since thousands of deleted ranges would slow every read.
void EraseSummary(const Database& database, uint64_t generation, WriteBatch& batch) {
  const absl::Status listed = database.Scan(keys::Columns(generation), "", [&](std::string_view key, std::string_view) {
    batch.Delete(std::string(key));
    return true;
  });
  if (!listed.ok()) batch.DeleteRange(keys::Columns(generation), keys::Columns(generation + 1));
  batch.Delete(keys::Unlisted(generation));
}

absl::StatusOr<BuiltSummary> LoadSummary(const Database& database, uint64_t generation) {
  BuiltSummary summary;
  const std::unique_ptr<const Database> frozen = database.Freeze(/*fills_cache=*/false);
  FP_ASSIGN_OR_RETURN(summary.contents, Catalog(*frozen).ContentsOf(generation));
  const std::string prefix = keys::SummaryPage(generation, "");
  FP_RETURN_IF_ERROR(frozen->Scan(prefix, "", [&](std::string_view key, std::string_view page) {
    summary.pages.emplace(key.substr(prefix.size()), page);
    return true;
  }));
  return summary;
}

// Every finished part is read once, and must not push what queries read out of their cache.
class BlocksReadOnce final : public BlockDecoder {
 public:
  BlocksReadOnce(ColumnLoader& columns, uint64_t generation, ColumnCache& cache)
      : BlockDecoder(generation, cache), columns_(columns) {}

 private:
  absl::StatusOr<std::string> Load(uint32_t block, size_t column) const override {
    absl::StatusOr<std::string> value = columns_.LoadOnce(id(), block, column, fetched_);
    return absl::IsNotFound(value.status()) ? absl::DataLossError("a block is missing") : std::move(value);
  }

  ColumnLoader& columns_;
  mutable ColumnLoader::Fetched fetched_;
};

absl::StatusOr<BuiltSummary> SummariseStored(ColumnLoader& columns, const PartReader& pinned) {
  ColumnCache cache(size_t{8} << 20);
  PartReader part(pinned.info(), pinned.layout(),
                  std::make_shared<BlocksReadOnce>(columns, pinned.blocks().id(), cache));
  return SummarisePart(part);
}

// Such parts stay as they are, and are read sample by sample.
bool IsBeyondSummarising(const absl::Status& failure) {
  return absl::IsResourceExhausted(failure) || absl::IsOutOfRange(failure) || absl::IsDataLoss(failure);
}

}  // namespace

absl::Status Store::DropSummaryOf(std::span<pb::CatalogEntry> entries, WriteBatch& batch,
                                  const pb::DeletionEntry* cause) {
  const auto entry = std::ranges::find_if(entries, &pb::CatalogEntry::is_summarised);
  if (entry == entries.end()) return absl::OkStatus();
  entry->clear_is_summarised();
  FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> neighbours, catalog_.SummarisedParts(entry->part()));
  for (pb::CatalogEntry& neighbour : neighbours) {
    neighbour.clear_is_summarised();
    Catalog::Put(neighbour, batch);
  }
  const std::string key = keys::DayOf(entry->part());
  FP_ASSIGN_OR_RETURN(pb::DaySummary day, catalog_.Day(key));
  const pb::Summary* hour = FindHour(day, entry->part().start_ns());
  if (hour == nullptr) return absl::OkStatus();
  const std::set<uint64_t> before = GenerationsOf(day);
  if (hour->is_in_day()) DropDay(day);
  day.mutable_hours()->erase(std::ranges::find(day.hours(), hour->generation(), &pb::Summary::generation));
  const std::set<uint64_t> after = GenerationsOf(day);
  for (const uint64_t generation : before) {
    if (after.contains(generation)) continue;
    EraseSummary(*database_, generation, batch);
    day.add_former_generations(generation);
  }
  if (cause != nullptr && cause->is_expiry()) day.set_is_expiring(true);
  // No file may keep anything of a session that an operator has deleted.
  if ((cause != nullptr && !cause->is_expiry()) || day.hours().empty()) {
    for (const uint64_t generation : day.former_generations()) batch.Put(keys::Erased(generation), "");
    day.clear_former_generations();
  }
  day.hours().empty() ? batch.Delete(key) : batch.Put(key, day.SerializeAsString());
  return absl::OkStatus();
}

absl::Status Store::Summarise(const std::stop_token& stop, bool is_thorough) {
  FP_RETURN_IF_ERROR(EraseReplacedSummaries(SteadyNow() - kGraceOfAReplacedSummary));
  FP_ASSIGN_OR_RETURN(const std::optional<std::string> is_indexed, database_->Get(keys::kIsIndexed));
  if (!is_indexed || !may_have_unexamined_.exchange(false)) return absl::OkStatus();
  absl::Cleanup try_again = [&] { may_have_unexamined_ = true; };
  for (std::string from; !stop.stop_requested();) {
    std::vector<std::string> part_keys;
    FP_RETURN_IF_ERROR(
        database_->Scan(keys::kUnexamined, std::string(from), [&](std::string_view key, std::string_view part) {
          part_keys.emplace_back(part);
          from = std::string(key) + '\0';
          return part_keys.size() < kPartsInAPass;
        }));
    if (part_keys.empty()) break;
    std::map<std::pair<std::string, Nanos>, std::vector<pb::CatalogEntry>> hours;
    for (const std::string& key : part_keys) {
      FP_ASSIGN_OR_RETURN(std::optional<pb::CatalogEntry> entry, catalog_.Find(key));
      if (!entry || entry->is_summarised() || !IsPlain(*entry)) continue;
      hours[{keys::DayOf(entry->part()), FloorTo(entry->part().start_ns(), kHour)}].push_back(*std::move(entry));
    }
    for (auto hour = hours.begin(); hour != hours.end() && !stop.stop_requested(); ++hour) {
      const pb::PartInfo first = hour->second.front().part();
      const pb::SessionHeader& session = first.session();
      FP_RETURN_IF_ERROR(AddToHour(std::move(hour->second), is_thorough));
      if (std::next(hour) != hours.end() && std::next(hour)->first.first == hour->first.first) continue;
      FP_RETURN_IF_ERROR(RollUp(hour->first.first, /*with_last_hour=*/false));
      FP_RETURN_IF_ERROR(
          RollUp(keys::Day(session.device(), session.labels(), first.start_ns() - kDay), /*with_last_hour=*/true));
    }
  }
  if (!stop.stop_requested()) std::move(try_again).Cancel();
  return absl::OkStatus();
}

// Takes those out of `entries` that it leaves as they are.
absl::StatusOr<std::vector<BuiltSummary>> Store::SummariseEach(std::vector<pb::CatalogEntry>& entries) {
  std::vector<BuiltSummary> summaries;
  for (pb::CatalogEntry& entry : std::exchange(entries, {})) {
    FP_ASSIGN_OR_RETURN(const auto namesakes, catalog_.PartsWithId(entry.part().session().id()));
    absl::StatusOr<BuiltSummary> summary = absl::OutOfRangeError("another part has its id");
    if (namesakes.size() == 1) {
      const absl::StatusOr<std::unique_ptr<PartReader>> part = ReadPart(PartKey(entry.part()));
      summary = part.ok() ? SummariseStored(columns_, **part) : part.status();
    }
    if (summary.ok()) {
      summaries.push_back(*std::move(summary));
      entries.push_back(std::move(entry));
    } else if (IsBeyondSummarising(summary.status())) {
      WriteBatch batch;
      batch.Delete(keys::Unexamined(entry.part()));
      FP_RETURN_IF_ERROR(database_->Write(batch));
    } else if (bucket_ && absl::IsUnavailable(summary.status())) {
      // Those on the disk need not wait for the bucket.
      may_have_unexamined_ = true;
    } else if (!absl::IsNotFound(summary.status())) {
      return summary.status();
    }
  }
  return summaries;
}

absl::Status Store::AddToHour(std::vector<pb::CatalogEntry> entries, bool is_thorough) {
  const pb::PartInfo first = entries.front().part();
  const std::string key = keys::DayOf(first);
  FP_ASSIGN_OR_RETURN(const pb::DaySummary before, catalog_.Day(key));
  pb::DaySummary day = before;
  day.set_device(first.session().device());
  *day.mutable_labels() = first.session().labels();
  pb::Summary* hour = FindHour(day, first.start_ns());
  if (!is_thorough && hour != nullptr && hour->parts() >= kPartsAddedOneByOne && entries.size() < hour->parts()) {
    may_have_unexamined_ = true;
    return absl::OkStatus();
  }
  if (hour != nullptr && hour->is_in_day()) DropDay(day);
  if (hour == nullptr) hour = day.add_hours();

  std::vector<BuiltSummary> pieces;
  const bool is_in_order = hour->parts() == 0 || first.start_ns() > hour->end_ns();
  if (!is_in_order && hour->parts() <= kMostPartsToReorder) {
    FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> earlier, catalog_.SummarisedParts(first));
    std::ranges::move(earlier, std::back_inserter(entries));
    std::ranges::stable_sort(entries, {}, [](const pb::CatalogEntry& entry) { return entry.part().start_ns(); });
    hour->Clear();
  }
  const auto count_summarised = [&] { return std::ranges::count_if(entries, &pb::CatalogEntry::is_summarised); };
  const auto summarised = count_summarised();
  FP_ASSIGN_OR_RETURN(pieces, SummariseEach(entries));
  // One that can no longer be read stays in the old summary.
  if (count_summarised() != summarised || std::ssize(entries) == summarised) return absl::OkStatus();
  if (hour->parts() != 0) {
    absl::StatusOr<BuiltSummary> old = LoadSummary(*database_, hour->generation());
    if (!old.ok()) return absl::IsUnavailable(old.status()) ? old.status() : absl::OkStatus();
    pieces.insert(pieces.begin(), *std::move(old));
  }
  const absl::StatusOr<BuiltSummary> merged = MergeSummaries(std::move(pieces), kFineStep);
  if (!merged.ok()) {
    WriteBatch batch;
    for (const pb::CatalogEntry& entry : entries) batch.Delete(keys::Unexamined(entry.part()));
    return database_->Write(batch);
  }
  for (const pb::CatalogEntry& entry : entries)
    Extend(*hour, {entry.part().start_ns(), entry.part().end_ns()}, 1, FingerprintOf(entry.part()));
  return CommitSummary(key, before, day, *hour, *merged, entries);
}

absl::Status Store::RollUp(const std::string& day_key, bool with_last_hour) {
  FP_ASSIGN_OR_RETURN(const pb::DaySummary before, catalog_.Day(day_key));
  pb::DaySummary day = before;
  const auto hours = std::ranges::subrange(
      day.mutable_hours()->begin(), day.mutable_hours()->end() - (with_last_hour || day.hours().empty() ? 0 : 1));
  if (day.is_expiring() || hours.size() < 2 || std::ranges::all_of(hours, &pb::Summary::is_in_day))
    return absl::OkStatus();
  if (!std::ranges::is_partitioned(day.hours(), &pb::Summary::is_in_day)) DropDay(day);
  std::vector<uint64_t> generations;
  if (day.has_day()) generations.push_back(day.day().generation());
  for (pb::Summary& hour : hours) {
    if (hour.is_in_day()) continue;
    hour.set_is_in_day(true);
    generations.push_back(hour.generation());
    Extend(*day.mutable_day(), {hour.start_ns(), hour.end_ns()}, hour.parts(), hour.fingerprint());
  }
  std::vector<BuiltSummary> pieces;
  for (const uint64_t generation : generations) {
    absl::StatusOr<BuiltSummary> piece = LoadSummary(*database_, generation);
    if (!piece.ok()) return absl::IsUnavailable(piece.status()) ? piece.status() : absl::OkStatus();
    piece->contents.clear_parts();
    pieces.push_back(*std::move(piece));
  }
  // If it is too large, the hours serve.
  const absl::StatusOr<BuiltSummary> merged = MergeSummaries(std::move(pieces), kCoarseStep);
  return merged.ok() ? CommitSummary(day_key, before, day, *day.mutable_day(), *merged, {}) : absl::OkStatus();
}

absl::Status Store::CommitSummary(const std::string& day_key, const pb::DaySummary& before, pb::DaySummary& day,
                                  pb::Summary& made, const BuiltSummary& built,
                                  const std::vector<pb::CatalogEntry>& entries) {
  const std::lock_guard lock(mutex_);
  FP_ASSIGN_OR_RETURN(const pb::DaySummary now, catalog_.Day(day_key));
  bool has_changed = now.SerializeAsString() != before.SerializeAsString();
  WriteBatch batch;
  for (const pb::CatalogEntry& read : entries) {
    FP_ASSIGN_OR_RETURN(std::vector<pb::CatalogEntry> found, catalog_.PartsWithId(read.part().session().id()));
    has_changed |= found.size() != 1 || found[0].generation() != read.generation() ||
                   found[0].part().relabelled_ns() != read.part().relabelled_ns();
    if (has_changed) break;
    found[0].set_is_summarised(true);
    Catalog::Put(found[0], batch);
  }
  // Whatever changed them has asked for another pass.
  if (has_changed) return absl::OkStatus();
  made.set_generation(next_generation_++);
  batch.Put(keys::kNextGeneration, BigEndian(next_generation_));
  batch.Put(keys::SummaryContents(made.generation()), built.contents.SerializeAsString());
  for (const auto& [name, page] : built.pages) batch.Put(keys::SummaryPage(made.generation(), name), page);
  std::ranges::sort(*day.mutable_hours(), {}, &pb::Summary::start_ns);
  std::set<uint64_t> replaced = GenerationsOf(before);
  for (const uint64_t generation : GenerationsOf(day)) replaced.erase(generation);
  for (const uint64_t generation : replaced) {
    batch.Put(keys::Unlisted(generation), "");
    day.add_former_generations(generation);
  }
  batch.Put(day_key, day.SerializeAsString());
  FP_RETURN_IF_ERROR(database_->Write(batch));
  summarised_parts_ += std::ranges::count(entries, false, &pb::CatalogEntry::is_summarised);
  for (const uint64_t generation : replaced) replaced_summaries_.emplace_back(SteadyNow(), generation);
  return absl::OkStatus();
}

absl::Status Store::EraseReplacedSummaries(Nanos replaced_before) {
  while (true) {
    const std::lock_guard lock(mutex_);
    if (replaced_summaries_.empty() || replaced_summaries_.front().first > replaced_before) return absl::OkStatus();
    WriteBatch batch;
    EraseSummary(*database_, replaced_summaries_.front().second, batch);
    FP_RETURN_IF_ERROR(database_->Write(batch));
    replaced_summaries_.pop_front();
  }
}

}  // namespace fleetprof
