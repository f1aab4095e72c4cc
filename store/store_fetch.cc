// Gives query services what they have planned to read.
#include "store/catalog/keys.h"
#include "store/codec/column_codec.h"
#include "store/series/extract.h"
#include "store/store.h"

namespace fleetprof {
namespace {

constexpr size_t kFullReplyBytes = size_t{16} << 20;
// Sending this much that may not be needed takes about as long as another call.
constexpr size_t kSmallBytes = size_t{256} << 10;

void AddColumn(uint32_t block, size_t column, std::string value, pb::Fetched& fetched) {
  pb::Fetched::Column& sent = *fetched.add_columns();
  sent.set_block(block);
  sent.set_column(column);
  sent.set_value(std::move(value));
}

// As many from the start of the prefix as are small together. Damage is left for the fetch that needs the column.
void AddSmallColumns(const Database& database, uint64_t generation, const std::string& prefix, pb::Fetched& fetched) {
  const size_t name_start = keys::Columns(generation).size();
  size_t bytes = 0;
  const auto add = [&](std::string_view key, std::string_view value) {
    bytes += value.size();
    if (bytes > kSmallBytes) return false;
    AddColumn(FromBigEndian(key.substr(name_start, 4)), FromBigEndian(key.substr(name_start + 4)), std::string(value),
              fetched);
    return true;
  };
  database.Scan(prefix, "", add).IgnoreError();
}

void AddHead(const PartReader& part, pb::Fetched& fetched) {
  *fetched.mutable_head()->mutable_part() = part.info();
  *fetched.mutable_head()->mutable_manifest() = ToManifest(part.layout());
  fetched.mutable_head()->set_generation(part.blocks().id());
  for (const BlockRef* block : BlocksOf(part.layout())) {
    const std::shared_ptr<const RowBlock> rows = block->unwritten.lock();
    for (size_t column = 0; rows && column < rows->width(); ++column)
      AddColumn(block->id, column, EncodeColumn(rows->column(column), rows->Period()), fetched);
  }
}

std::string_view OnlyNameOf(const pb::TrackFilter& filter) {
  return filter.names_size() == 1 ? std::string_view(filter.names(0)) : std::string_view();
}

}  // namespace

absl::StatusOr<std::unique_ptr<PartReader>> Store::ReadListedPart(const pb::PartRef& ref,
                                                                  std::string_view only_tracks) {
  absl::StatusOr<std::unique_ptr<PartReader>> part = ReadPart(ref.key(), only_tracks);
  if (part.ok() && (*part)->info().last_offset() < ref.last_offset())
    return absl::UnavailableError("the part is being decoded again");
  if (!absl::IsNotFound(part.status())) return part;
  // Retention deletes parts all the time, and an answer lacks nothing for it.
  const auto deletions = catalog_.DeletionsOf(ref.key().substr(0, ref.key().find('\0', ref.key().find('\0') + 1) + 1));
  const auto names_it = [&](const pb::DeletionEntry& deletion) {
    return std::ranges::count(deletion.parts(), ref.key()) != 0;
  };
  if (deletions.ok() && std::ranges::any_of(*deletions, names_it)) return nullptr;
  return part;
}

pb::FetchReply Store::Fetch(const pb::FetchRequest& request) {
  pb::FetchReply reply;
  size_t bytes = 0;
  for (const pb::Want& want : request.wants()) {
    pb::Fetched& fetched = *reply.add_fetched();
    if (const absl::Status outcome = FetchInto(want, fetched); !outcome.ok()) {
      fetched.Clear();
      fetched.set_code(outcome.raw_code());
      fetched.set_message(MessageOf(outcome));
    }
    bytes += fetched.ByteSizeLong();
    if (bytes >= kFullReplyBytes) break;
  }
  return reply;
}

absl::Status Store::FetchInto(const pb::Want& want, pb::Fetched& fetched) {
  if (!want.has_part() && want.run() != run_) return absl::NotFoundError("it has been restarted meanwhile");
  if (want.kind() == pb::Want::COLUMN) {
    const std::string key = keys::Column(want.generation(), want.block(), want.column());
    absl::StatusOr<std::string> value = columns_.Load(want.generation(), want.block(), want.column());
    if (absl::IsNotFound(value.status())) return absl::NotFoundError("a block has been removed meanwhile");
    FP_RETURN_IF_ERROR(value.status());
    if (value->size() < kSmallBytes)
      AddSmallColumns(*database_, want.generation(), key.substr(0, key.size() - 1), fetched);
    AddColumn(want.block(), want.column(), *std::move(value), fetched);
    return absl::OkStatus();
  }
  if (!want.has_part()) return FetchOfSummary(want, fetched);
  FP_ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, ReadListedPart(want.part(), OnlyNameOf(want.filter())));
  if (!part) return absl::OkStatus();
  if (want.kind() == pb::Want::HEAD) {
    AddHead(*part, fetched);
    fetched.mutable_head()->set_run(run_);
    AddSmallColumns(*database_, part->blocks().id(), keys::Columns(part->blocks().id()), fetched);
  } else if (want.kind() == pb::Want::NAMES) {
    FP_ASSIGN_OR_RETURN(const std::vector<pb::TrackName> names, ListTrackNames(*part));
    fetched.mutable_names()->Add(names.begin(), names.end());
  } else {
    FP_ASSIGN_OR_RETURN(*fetched.add_extracts(), ExtractTracks(*part, want.filter()));
  }
  return absl::OkStatus();
}

absl::Status Store::FetchOfSummary(const pb::Want& want, pb::Fetched& fetched) {
  const pb::TrackFilter& filter = want.filter();
  const auto add_page = [&](const std::string& name) -> absl::StatusOr<bool> {
    FP_ASSIGN_OR_RETURN(std::optional<std::string> value, database_->Get(keys::SummaryPage(want.generation(), name)));
    if (!value) return false;
    fetched.add_pages()->set_name(name);
    fetched.mutable_pages()->rbegin()->set_value(*std::move(value));
    return true;
  };
  if (want.kind() == pb::Want::PAGES && !filter.names().empty()) {
    for (const std::string& name : filter.names()) FP_RETURN_IF_ERROR(add_page(name).status());
    // A page may be absent because the whole summary has gone.
    return fetched.pages_size() == filter.names_size() ? absl::OkStatus()
                                                       : catalog_.ContentsOf(want.generation()).status();
  }
  FP_ASSIGN_OR_RETURN(pb::SummaryContents contents, catalog_.ContentsOf(want.generation()));
  if (want.kind() == pb::Want::NAMES) {
    *fetched.mutable_names() = std::move(*contents.mutable_names());
  } else if (want.kind() == pb::Want::PAGES) {
    for (const pb::TrackName& name : contents.names()) {
      if (fetched.pages().empty() || fetched.pages().rbegin()->name() != name.name())
        FP_RETURN_IF_ERROR(add_page(name.name()).status());
    }
    return catalog_.ContentsOf(want.generation()).status();
  } else {
    pb::PartRef ref;
    ref.set_last_offset(INT64_MIN);
    for (const pb::SummaryContents::Part& listed : contents.parts()) {
      if (!TimeRange{filter.from_ns(), filter.to_ns()}.Overlaps(listed.start_ns(), listed.end_ns())) continue;
      ref.set_key(listed.key());
      FP_ASSIGN_OR_RETURN(const std::unique_ptr<PartReader> part, ReadListedPart(ref, OnlyNameOf(filter)));
      if (!part) continue;
      FP_ASSIGN_OR_RETURN(*fetched.add_extracts(), ExtractTracks(*part, filter));
    }
  }
  return absl::OkStatus();
}

}  // namespace fleetprof
