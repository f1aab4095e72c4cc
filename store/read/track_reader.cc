#include "store/read/track_reader.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "store/read/column_reader.h"
#include "store/schema/core_tables.h"

namespace fleetprof {

absl::StatusOr<std::vector<RowId>> FindTracks(PartReader& part, std::optional<std::string_view> name) {
  ColumnReader names(part, TrackTable(), "name");
  const bool may_be_mended = name && name->find("\xEF\xBF\xBD") != std::string_view::npos;
  const auto is_wanted = [&](std::string_view own) {
    return !name || own == *name || (may_be_mended && ValidUtf8(own) == *name);
  };
  // Thousands of tracks share a few names, so each symbol's text is read about once.
  std::array<std::pair<Cell, bool>, 64> verdicts;
  verdicts.fill({kNull, is_wanted("")});
  std::vector<RowId> ids;
  const TableReader& table = part.table(TrackTable());
  for (size_t shard = 0; shard < table.shards().size(); ++shard) {
    FP_ASSIGN_OR_RETURN(const ColumnPtr symbols, table.Read(shard, TrackTable().SlotOf("name")));
    RowId id = table.first_row(shard);
    for (const Cell symbol : symbols->cells) {
      auto& verdict = verdicts[static_cast<uint64_t>(symbol) % verdicts.size()];
      if (verdict.first != symbol) verdict = {symbol, is_wanted(names.Bytes(id).value_or(""))};
      if (verdict.second) ids.emplace_back() = id;
      ++id;
    }
  }
  FP_RETURN_IF_ERROR(names.status());
  return ids;
}

absl::StatusOr<std::vector<TrackInfo>> ListTracks(PartReader& part) {
  FP_ASSIGN_OR_RETURN(const std::vector<RowId> ids, FindTracks(part, std::nullopt));
  ColumnReader names(part, TrackTable(), "name");
  ColumnReader units(part, TrackTable(), "unit");
  ColumnReader families(part, TrackTable(), "family");
  ColumnReader ipids(part, TrackTable(), "ipid");
  ColumnReader reals(part, TrackTable(), "is_real");
  ColumnReader groups(part, TrackTable(), "track_group");
  std::vector<TrackInfo> tracks;
  tracks.reserve(ids.size());
  for (const RowId id : ids) {
    tracks.push_back({id, std::string(names.Bytes(id).value_or("")), std::string(units.Bytes(id).value_or("")),
                      std::string(families.Bytes(id).value_or("")), ipids.Number(id), reals.Number(id) == 1,
                      static_cast<size_t>(groups.Number(id))});
  }
  FP_RETURN_IF_ERROR(FirstFailureOf({&names, &units, &families, &ipids, &reals, &groups}));
  for (const TrackInfo& track : tracks) {
    if (track.group >= part.layout().groups.size())
      return absl::DataLossError("a track's group is not in the manifest");
  }
  return tracks;
}

absl::StatusOr<std::optional<TrackReader::PageRow>> TrackReader::Find(size_t chunk) const {
  const std::vector<BlockRef>& pages = chunks_[chunk].pages;
  const auto page =
      std::partition_point(pages.begin(), pages.end(), [&](const BlockRef& p) { return p.key_max < track_; });
  if (page == pages.end() || page->key_min > track_) return std::nullopt;
  FP_ASSIGN_OR_RETURN(const ColumnPtr ids, blocks_.Read(*page, kPageTrack));
  const auto found = std::lower_bound(ids->cells.begin(), ids->cells.end(), track_);
  if (found == ids->cells.end() || *found != track_) return std::nullopt;
  return PageRow{&*page, static_cast<size_t>(found - ids->cells.begin())};
}

absl::Status TrackReader::Read(size_t chunk, std::vector<Sample>& samples) const {
  FP_ASSIGN_OR_RETURN(const ColumnPtr times, Times(chunk));
  return WithRuns(chunk, [&](std::string_view runs) {
    // A frame has at most one sample, so the loop need not look for room.
    const std::span<const Nanos> frames = times->cells;
    samples.resize(samples.size() + frames.size());
    Sample* next = samples.data() + (samples.size() - frames.size());
    const bool is_sound = ForEachRun(runs, frames.size(), [&](const Run& run) {
      for (const Nanos time : frames.subspan(run.first_frame, run.count)) *next++ = {time, run.value};
    });
    samples.resize(next - samples.data());
    return is_sound;
  });
}

absl::Status TrackReader::WithRuns(size_t chunk, const std::function<bool(std::string_view)>& read) const {
  FP_ASSIGN_OR_RETURN(const std::optional<PageRow> place, Find(chunk));
  if (!place) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const ColumnPtr runs, blocks_.Read(*place->page, kPageRuns));
  if (read(runs->BytesOf(runs->cells[place->row]))) return absl::OkStatus();
  return absl::DataLossError("a track's samples are damaged");
}

}  // namespace fleetprof
