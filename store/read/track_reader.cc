#include "store/read/track_reader.h"

#include <algorithm>
#include <array>

#include "proto/support/text.h"
#include "proto/track_names.h"
#include "store/codec/run_codec.h"
#include "store/read/column_reader.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

absl::Status FirstFailure(std::initializer_list<const ColumnReader*> readers) {
  for (const ColumnReader* reader : readers) FP_RETURN_IF_ERROR(reader->status());
  return absl::OkStatus();
}

class ProcessLabeller {
 public:
  explicit ProcessLabeller(PartReader& part)
      : boot_id_(part.info().session().boot_id()),
        pids_(part, ProcessTable(), "pid"),
        names_(part, ProcessTable(), "name"),
        starts_(part, ProcessTable(), "started"),
        containers_(part, ProcessTable(), "container"),
        pods_(part, ProcessTable(), "pod"),
        pid_uses_(part.table(ProcessTable()).rows()) {
    absl::flat_hash_map<Cell, int> so_far;
    for (RowId ipid = 0; ipid < std::ssize(pid_uses_); ++ipid) pid_uses_[ipid] = ++so_far[pids_.Number(ipid)];
  }

  void AddTo(Labels& labels, Cell ipid) {
    if (ipid < 0 || ipid >= std::ssize(pid_uses_)) return;
    const auto add = [&](std::string_view key, std::string_view value) {
      AddLabel(labels, std::string(key), ValidUtf8(value));
    };
    add(tracks::kPidLabel, std::to_string(pids_.Number(ipid)));
    add(tracks::kProcessLabel, names_.Bytes(ipid).value_or(""));
    const Cell started = starts_.Number(ipid);
    if (started == kNull) {
      if (pid_uses_[ipid] > 1) add(tracks::kPidUseLabel, std::to_string(pid_uses_[ipid]));
      return;
    }
    add(tracks::kStartedLabel, FormatSeconds(started));
    if (!boot_id_.empty()) add(tracks::kBootLabel, boot_id_);
    if (const auto container = containers_.Bytes(ipid)) add(tracks::kContainerLabel, *container);
    if (const auto pod = pods_.Bytes(ipid)) add(tracks::kPodLabel, *pod);
  }

  absl::Status status() const { return FirstFailure({&pids_, &names_, &starts_, &containers_, &pods_}); }

 private:
  const std::string& boot_id_;
  ColumnReader pids_;
  ColumnReader names_;
  ColumnReader starts_;
  ColumnReader containers_;
  ColumnReader pods_;
  // For each process, how many up to it had its pid.
  std::vector<int> pid_uses_;
};

}  // namespace

absl::StatusOr<std::vector<TrackInfo>> ListTracks(PartReader& part, std::optional<std::string_view> name) {
  ColumnReader names(part, TrackTable(), "name");
  ColumnReader units(part, TrackTable(), "unit");
  ColumnReader families(part, TrackTable(), "family");
  ColumnReader ipids(part, TrackTable(), "ipid");
  ColumnReader reals(part, TrackTable(), "is_real");
  ColumnReader groups(part, TrackTable(), "track_group");
  std::vector<TrackInfo> tracks;
  const RowId count = part.table(TrackTable()).rows();
  for (RowId id = 0; id < count; ++id) {
    const std::string_view own_name = names.Bytes(id).value_or("");
    if (name && own_name != *name &&
        (name->find("\xEF\xBF\xBD") == std::string_view::npos || ValidUtf8(own_name) != *name))
      continue;
    tracks.push_back({id, std::string(own_name), std::string(units.Bytes(id).value_or("")),
                      std::string(families.Bytes(id).value_or("")), ipids.Number(id), reals.Number(id) == 1,
                      static_cast<size_t>(groups.Number(id))});
  }
  FP_RETURN_IF_ERROR(FirstFailure({&names, &units, &families, &ipids, &reals, &groups}));
  for (const TrackInfo& track : tracks) {
    if (track.group >= part.layout().groups.size())
      return absl::DataLossError("a track's group is not in the manifest");
  }
  return tracks;
}

absl::StatusOr<std::vector<Labels>> ReadTrackLabels(PartReader& part, const std::vector<TrackInfo>& tracks) {
  ColumnReader owners(part, TrackLabelTable(), "track_id");
  ColumnReader keys(part, TrackLabelTable(), "key");
  ColumnReader values(part, TrackLabelTable(), "value");
  ProcessLabeller processes(part);
  std::vector<Labels> all(tracks.size());
  const RowId rows = part.table(TrackLabelTable()).rows();
  RowId row = 0;
  for (size_t i = 0; i < tracks.size(); ++i) {
    for (; row < rows && owners.Number(row) <= tracks[i].id; ++row) {
      if (owners.Number(row) != tracks[i].id) continue;
      AddLabel(all[i], ValidUtf8(keys.Bytes(row).value_or("")), ValidUtf8(values.Bytes(row).value_or("")));
    }
    processes.AddTo(all[i], tracks[i].ipid);
  }
  FP_RETURN_IF_ERROR(processes.status());
  FP_RETURN_IF_ERROR(FirstFailure({&owners, &keys, &values}));
  return all;
}

absl::StatusOr<std::optional<TrackReader::PageRow>> TrackReader::Find(size_t chunk) const {
  const std::vector<BlockRef>& pages = chunks_[chunk].pages;
  const auto page =
      std::partition_point(pages.begin(), pages.end(), [&](const BlockRef& p) { return p.key_max < track_; });
  if (page == pages.end() || page->key_min > track_) return std::nullopt;
  FP_ASSIGN_OR_RETURN(const ColumnPtr ids, generation_.Read(*page, kPageTrack));
  const auto found = std::lower_bound(ids->cells.begin(), ids->cells.end(), track_);
  if (found == ids->cells.end() || *found != track_) return std::nullopt;
  return PageRow{&*page, static_cast<size_t>(found - ids->cells.begin())};
}

absl::Status TrackReader::Read(size_t chunk, std::vector<Sample>& samples) const {
  FP_ASSIGN_OR_RETURN(const std::optional<PageRow> place, Find(chunk));
  if (!place) return absl::OkStatus();
  FP_ASSIGN_OR_RETURN(const ColumnPtr runs, generation_.Read(*place->page, kPageRuns));
  FP_ASSIGN_OR_RETURN(const ColumnPtr times, generation_.Read(chunks_[chunk].frames, 0));
  const bool whole = ForEachRun(runs->BytesOf(runs->cells[place->row]), times->cells.size(), [&](const Run& run) {
    for (uint32_t frame = run.first_frame; frame < run.end_frame(); ++frame) {
      samples.push_back({times->cells[frame], run.value});
    }
  });
  return whole ? absl::OkStatus() : absl::DataLossError("a track's samples are damaged");
}

absl::StatusOr<Summary> TrackReader::Summarise(size_t chunk, bool is_real) const {
  FP_ASSIGN_OR_RETURN(const std::optional<PageRow> place, Find(chunk));
  if (!place) return Summary{};
  FP_ASSIGN_OR_RETURN(const ColumnPtr times, generation_.Read(chunks_[chunk].frames, 0));
  if (!std::is_sorted(times->cells.begin(), times->cells.end())) {
    std::vector<Sample> samples;
    FP_RETURN_IF_ERROR(Read(chunk, samples));
    Summary summary;
    for (const Sample& sample : samples) summary.Merge(Summary::Of(sample.time, sample.value, 1, is_real), is_real);
    return summary;
  }
  std::array<Cell, kPageRuns> row{};
  for (size_t column = kPageCount; column < row.size(); ++column) {
    FP_ASSIGN_OR_RETURN(const ColumnPtr cells, generation_.Read(*place->page, column));
    row[column] = cells->cells[place->row];
  }
  if (std::max<uint64_t>(row[kPageFirstFrame], row[kPageLastFrame]) >= times->cells.size()) {
    return absl::DataLossError("a track's summary is damaged");
  }
  return Summary{static_cast<uint64_t>(row[kPageCount]),
                 row[kPageMin],
                 row[kPageMax],
                 RealOf(row[kPageSum]),
                 row[kPageLast],
                 times->cells[row[kPageFirstFrame]],
                 times->cells[row[kPageLastFrame]]};
}

}  // namespace fleetprof
