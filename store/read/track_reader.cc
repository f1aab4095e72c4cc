#include "store/read/track_reader.h"

#include <algorithm>
#include <array>
#include <deque>

#include "proto/support/text.h"
#include "proto/track_names.h"
#include "store/read/column_reader.h"
#include "store/schema/core_tables.h"

namespace fleetprof {
namespace {

absl::Status FirstFailure(std::initializer_list<const ColumnReader*> readers) {
  for (const ColumnReader* reader : readers) FP_RETURN_IF_ERROR(reader->status());
  return absl::OkStatus();
}

// Uses the memory of labels that were cleared.
void AddValidLabel(std::string_view key, std::string_view value, Labels& labels) {
  pb::Label& label = *labels.Add();
  for (const auto& [text, field] : {std::pair(key, label.mutable_key()), std::pair(value, label.mutable_value())})
    IsAscii(text) ? field->assign(text) : field->assign(ValidUtf8(text));
}

class ProcessLabeller {
 public:
  explicit ProcessLabeller(PartReader& part)
      : boot_id_(part.info().session().boot_id()),
        pids_(part, ProcessTable(), "pid"),
        names_(part, ProcessTable(), "name"),
        starts_(part, ProcessTable(), "started"),
        pid_uses_(part.table(ProcessTable()).rows()) {
    for (const tracks::ProcessAttribute& attribute : tracks::kProcessAttributes)
      attributes_.emplace_back(part, ProcessTable(), attribute.column);
    absl::flat_hash_map<Cell, int> so_far(pid_uses_.size());
    for (RowId ipid = 0; ipid < std::ssize(pid_uses_); ++ipid) pid_uses_[ipid] = ++so_far[pids_.Number(ipid)];
  }

  void AddTo(Labels& labels, Cell ipid) {
    if (ipid < 0 || ipid >= std::ssize(pid_uses_)) return;
    const auto add = [&](std::string_view key, std::string_view value) { AddValidLabel(key, value, labels); };
    add(tracks::kPidLabel, std::to_string(pids_.Number(ipid)));
    add(tracks::kProcessLabel, names_.Bytes(ipid).value_or(""));
    const Cell started = starts_.Number(ipid);
    if (started == kNull) {
      if (pid_uses_[ipid] > 1) add(tracks::kPidUseLabel, std::to_string(pid_uses_[ipid]));
      return;
    }
    add(tracks::kStartedLabel, FormatSeconds(started));
    if (!boot_id_.empty()) add(tracks::kBootLabel, boot_id_);
    for (size_t i = 0; i < attributes_.size(); ++i) {
      if (const auto value = attributes_[i].Bytes(ipid)) add(tracks::kProcessAttributes[i].label, *value);
    }
  }

  absl::Status status() const {
    for (const ColumnReader& attribute : attributes_) FP_RETURN_IF_ERROR(attribute.status());
    return FirstFailure({&pids_, &names_, &starts_});
  }

 private:
  const std::string& boot_id_;
  ColumnReader pids_;
  ColumnReader names_;
  ColumnReader starts_;
  std::deque<ColumnReader> attributes_;
  // For each process, how many up to it had its pid.
  std::vector<int> pid_uses_;
};

// No track has a pid label of its own.
absl::Status DropOtherProcesses(PartReader& part, std::string_view pid, std::vector<RowId>& ids) {
  ColumnReader ipids(part, TrackTable(), "ipid");
  ColumnReader pids(part, ProcessTable(), "pid");
  std::erase_if(ids, [&, wanted = ParseInt(pid)](RowId id) { return pids.Number(ipids.Number(id)) != wanted; });
  return FirstFailure({&ipids, &pids});
}

}  // namespace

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

absl::StatusOr<std::vector<TrackInfo>> ListTracks(PartReader& part, std::optional<std::string_view> name,
                                                  const Labels& labels) {
  FP_ASSIGN_OR_RETURN(std::vector<RowId> ids, FindTracks(part, name));
  if (const auto pid = std::ranges::find(labels, tracks::kPidLabel, &pb::Label::key); pid != labels.end())
    FP_RETURN_IF_ERROR(DropOtherProcesses(part, pid->value(), ids));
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
  FP_RETURN_IF_ERROR(FirstFailure({&names, &units, &families, &ipids, &reals, &groups}));
  for (const TrackInfo& track : tracks) {
    if (track.group >= part.layout().groups.size())
      return absl::DataLossError("a track's group is not in the manifest");
  }
  return tracks;
}

absl::Status ForEachWithLabels(PartReader& part, const std::vector<TrackInfo>& tracks, const LabelVisitor& visit) {
  if (tracks.empty()) return absl::OkStatus();
  ColumnReader owners(part, TrackLabelTable(), "track_id");
  ColumnReader keys(part, TrackLabelTable(), "key");
  ColumnReader values(part, TrackLabelTable(), "value");
  std::optional<ProcessLabeller> processes;
  const RowId rows = part.table(TrackLabelTable()).rows();
  RowId row = 0;
  Labels labels;
  for (const TrackInfo& track : tracks) {
    labels.Clear();
    for (; row < rows && owners.Number(row) <= track.id; ++row) {
      if (owners.Number(row) == track.id)
        AddValidLabel(keys.Bytes(row).value_or(""), values.Bytes(row).value_or(""), labels);
    }
    if (track.ipid != kNull) (processes ? *processes : processes.emplace(part)).AddTo(labels, track.ipid);
    FP_RETURN_IF_ERROR(visit(track, labels));
  }
  if (processes) FP_RETURN_IF_ERROR(processes->status());
  return FirstFailure({&owners, &keys, &values});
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
  FP_ASSIGN_OR_RETURN(const ColumnPtr runs, generation_.Read(*place->page, kPageRuns));
  if (read(runs->BytesOf(runs->cells[place->row]))) return absl::OkStatus();
  return absl::DataLossError("a track's samples are damaged");
}

absl::StatusOr<Summary> TrackReader::Summarise(size_t chunk) const {
  FP_ASSIGN_OR_RETURN(const std::optional<PageRow> place, Find(chunk));
  if (!place) return Summary{};
  FP_ASSIGN_OR_RETURN(const ColumnPtr times, Times(chunk));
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
