#include "store/series/extract.h"

#include <deque>
#include <map>
#include <set>

#include "base/text.h"
#include "proto/track_names.h"
#include "store/read/column_reader.h"
#include "store/read/track_reader.h"
#include "store/schema/core_tables.h"
#include "store/series/series_id.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxExtractBytes = size_t{1} << 30;

void PackAnyLabel(std::string_view key, std::string_view value, std::string& packed) {
  IsAscii(value) ? PackSeriesLabel(key, value, packed) : PackSeriesLabel(key, ValidUtf8(value), packed);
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

  void AddTo(SeriesId& id, Cell ipid) {
    if (ipid < 0 || ipid >= std::ssize(pid_uses_)) return;
    PackSeriesLabel(tracks::kPidLabel, std::to_string(pids_.Number(ipid)), id.labels);
    const Cell started = starts_.Number(ipid);
    // A process whose start is known stays itself under another name.
    PackAnyLabel(tracks::kProcessLabel, names_.Bytes(ipid).value_or(""), started == kNull ? id.labels : id.details);
    if (started == kNull) {
      if (pid_uses_[ipid] > 1) PackSeriesLabel(tracks::kPidUseLabel, std::to_string(pid_uses_[ipid]), id.labels);
      return;
    }
    PackSeriesLabel(tracks::kStartedLabel, FormatSeconds(started), id.labels);
    if (!boot_id_.empty()) PackAnyLabel(tracks::kBootLabel, boot_id_, id.labels);
    for (size_t i = 0; i < attributes_.size(); ++i) {
      if (const auto value = attributes_[i].Bytes(ipid))
        PackAnyLabel(tracks::kProcessAttributes[i].label, *value, id.details);
    }
  }

  absl::Status status() const {
    for (const ColumnReader& attribute : attributes_) FP_RETURN_IF_ERROR(attribute.status());
    return FirstFailureOf({&pids_, &names_, &starts_});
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

// Format 1 does not say. A snapshot has all its tracks in every frame, and a change has a frame to itself.
absl::StatusOr<pb::TrackKind> InferKind(const PartReader& part, const GroupLayout& group) {
  double samples = 0;
  double spanned = 0;
  double frames = 0;
  bool has_several_tracks = false;
  for (const TrackChunk& chunk : group.chunks) {
    frames += chunk.frames.rows;
    for (const BlockRef& page : chunk.pages) {
      FP_ASSIGN_OR_RETURN(const ColumnPtr counts, part.blocks().Read(page, kPageCount));
      FP_ASSIGN_OR_RETURN(const ColumnPtr firsts, part.blocks().Read(page, kPageFirstFrame));
      FP_ASSIGN_OR_RETURN(const ColumnPtr lasts, part.blocks().Read(page, kPageLastFrame));
      has_several_tracks |= page.rows > 1;
      for (size_t row = 0; row < page.rows; ++row) {
        samples += static_cast<double>(counts->cells[row]);
        spanned += static_cast<double>(WrappingSub(lasts->cells[row], firsts->cells[row])) + 1;
      }
    }
  }
  return samples < 0.9 * spanned || (has_several_tracks && samples == frames) ? pb::CHANGES : pb::SNAPSHOTS;
}

// Reads the runs of one track after another. It holds their page, since the cache's lock would be taken twice for each.
class ChunkCursor {
 public:
  ChunkCursor(const BlockReader& blocks, const TrackChunk& chunk) : blocks_(blocks), pages_(chunk.pages) {}

  // None if it has no samples here. They are valid until the next call.
  absl::StatusOr<std::optional<std::string_view>> RunsOf(RowId track) {
    const auto page = std::ranges::lower_bound(pages_, track, {}, &BlockRef::key_max);
    if (page == pages_.end() || page->key_min > track) return std::nullopt;
    if (&*page != held_) {
      FP_ASSIGN_OR_RETURN(ids_, blocks_.Read(*page, kPageTrack));
      FP_ASSIGN_OR_RETURN(runs_, blocks_.Read(*page, kPageRuns));
      held_ = &*page;
    }
    const auto found = std::ranges::lower_bound(ids_->cells, track);
    if (found == ids_->cells.end() || *found != track) return std::nullopt;
    return runs_->BytesOf(runs_->cells[found - ids_->cells.begin()]);
  }

 private:
  const BlockReader& blocks_;
  const std::vector<BlockRef>& pages_;
  const BlockRef* held_ = nullptr;
  ColumnPtr ids_;
  ColumnPtr runs_;
};

class Extractor {
 public:
  Extractor(PartReader& part, const pb::TrackFilter& filter)
      : part_(part), filter_(filter), range_{filter.from_ns(), filter.to_ns()} {}

  absl::StatusOr<pb::TrackExtract> Run() {
    FP_ASSIGN_OR_RETURN(std::vector<Candidate> candidates, FindCandidates());
    if (filter_.limit() != 0) std::ranges::sort(candidates, {}, &Candidate::page_key);
    std::string last_key;
    uint32_t keys = 0;
    for (Candidate& candidate : candidates) {
      const bool is_new = filter_.limit() != 0 && candidate.page_key != last_key;
      if (is_new && keys == filter_.limit()) break;
      FP_ASSIGN_OR_RETURN(const bool has_samples, AddTrack(candidate));
      if (!is_new || !has_samples) continue;
      ++keys;
      last_key = candidate.page_key;
    }
    return std::move(extract_);
  }

 private:
  struct Candidate {
    RowId track;
    size_t group;
    std::string name;
    SeriesId id;
    std::string page_key;
  };
  struct Group {
    int number = 0;
    std::vector<ChunkCursor> chunks;
    std::vector<ColumnPtr> times;
    std::set<std::string, std::less<>> names;
  };

  absl::StatusOr<std::vector<Candidate>> FindCandidates() {
    const auto& wanted = filter_.names();
    const auto only_name = wanted.size() == 1 ? std::optional<std::string_view>(wanted[0]) : std::nullopt;
    FP_ASSIGN_OR_RETURN(const std::vector<RowId> tracks, FindTracks(part_, only_name));
    std::vector<Candidate> candidates;
    if (tracks.empty()) return candidates;
    const std::set<std::string_view> several(wanted.begin(), wanted.end());
    const auto pid = std::ranges::find(filter_.labels(), tracks::kPidLabel, &pb::Matcher::key);
    const auto only_pid = ParseInt(pid == filter_.labels().end() ? "" : OnlyValueOf(*pid).value_or(""));
    ColumnReader names(part_, TrackTable(), "name");
    ColumnReader units(part_, TrackTable(), "unit");
    ColumnReader families(part_, TrackTable(), "family");
    ColumnReader ipids(part_, TrackTable(), "ipid");
    ColumnReader reals(part_, TrackTable(), "is_real");
    ColumnReader groups(part_, TrackTable(), "track_group");
    ColumnReader pids(part_, ProcessTable(), "pid");
    ColumnReader owners(part_, TrackLabelTable(), "track_id");
    ColumnReader keys(part_, TrackLabelTable(), "key");
    ColumnReader values(part_, TrackLabelTable(), "value");
    std::optional<ProcessLabeller> processes;
    const RowId label_rows = part_.table(TrackLabelTable()).rows();
    RowId label = 0;
    for (const RowId track : tracks) {
      if (only_pid && !filter_.with_all_groups() && pids.Number(ipids.Number(track)) != only_pid) continue;
      Candidate next{track, static_cast<size_t>(groups.Number(track)), ValidUtf8(names.Bytes(track).value_or(""))};
      next.id.is_application = families.Bytes(track) == tracks::kApplicationFamily;
      if ((wanted.size() > 1 && !several.contains(next.name)) ||
          (filter_.without_applications() && next.id.is_application))
        continue;
      if (next.group >= part_.layout().groups.size()) {
        FP_RETURN_IF_ERROR(groups.status());
        return absl::DataLossError("a track's group is not in the manifest");
      }
      if (filter_.with_all_groups()) FP_RETURN_IF_ERROR(GroupOf(next).status());
      next.id.unit = ValidUtf8(units.Bytes(track).value_or(""));
      next.id.is_real = reals.Number(track) == 1;
      for (; label < label_rows && owners.Number(label) <= track; ++label) {
        if (owners.Number(label) == track)
          PackAnyLabel(keys.Bytes(label).value_or(""), values.Bytes(label).value_or(""), next.id.labels);
      }
      if (const Cell ipid = ipids.Number(track); ipid != kNull)
        (processes ? *processes : processes.emplace(part_)).AddTo(next.id, ipid);
      if (filter_.limit() != 0) next.page_key = next.id.PageKey(next.name);
      if (next.id.Fits(filter_.labels()) && (filter_.limit() == 0 || next.page_key > filter_.after()))
        candidates.push_back(std::move(next));
    }
    if (processes) FP_RETURN_IF_ERROR(processes->status());
    FP_RETURN_IF_ERROR(
        FirstFailureOf({&names, &units, &families, &ipids, &reals, &groups, &pids, &owners, &keys, &values}));
    return candidates;
  }

  absl::StatusOr<Group*> GroupOf(const Candidate& candidate) {
    const auto [found, is_new] = groups_.try_emplace(candidate.group);
    Group& group = found->second;
    if (is_new) FP_RETURN_IF_ERROR(AddGroup(part_.layout().groups[candidate.group], group));
    if (filter_.with_all_groups() && group.names.insert(candidate.name).second)
      extract_.mutable_groups(group.number)->add_names(candidate.name);
    return &group;
  }

  // Takes the chunks with a sample in the range, and those with a value that holds into it.
  absl::Status AddGroup(const GroupLayout& layout, Group& group) {
    group.number = extract_.groups_size();
    pb::TrackExtract::Group& sent = *extract_.add_groups();
    FP_ASSIGN_OR_RETURN(const pb::TrackKind kind,
                        layout.kind != pb::UNKNOWN_KIND ? layout.kind : InferKind(part_, layout));
    sent.set_kind(kind);
    Nanos end = kind == pb::CHANGES && part_.info().has_end_ns() ? SaturatingAdd(part_.info().end_ns(), 1) : kNoTime.to;
    Nanos before = 0;
    for (size_t i = 0; i < layout.chunks.size(); ++i) {
      const BlockRef& frames = layout.chunks[i].frames;
      Nanos until = SaturatingAdd(ToUnix(frames.key_max), 1);
      if (i + 1 < layout.chunks.size()) until = std::max(until, ToUnix(layout.chunks[i + 1].frames.key_min));
      if (ToUnix(frames.key_min) > range_.to || (kind == pb::SNAPSHOTS && until <= range_.from)) continue;
      end = std::max(end, until);
      FP_ASSIGN_OR_RETURN(const ColumnPtr times, part_.blocks().Read(frames, 0));
      FP_RETURN_IF_ERROR(Count(times->cells.size() * sizeof(Nanos)));
      group.chunks.emplace_back(part_.blocks(), layout.chunks[i]);
      group.times.push_back(times);
      sent.add_frames_by_chunk(times->cells.size());
      sent.mutable_time_steps()->Reserve(sent.time_steps_size() + static_cast<int>(times->cells.size()));
      for (const Nanos ts : times->cells)
        sent.add_time_steps(WrappingSub(ToUnix(ts), std::exchange(before, ToUnix(ts))));
    }
    sent.set_end_ns(end);
    return absl::OkStatus();
  }

  // Returns whether it has samples; with a limit, in the range.
  absl::StatusOr<bool> AddTrack(Candidate& candidate) {
    FP_ASSIGN_OR_RETURN(Group* const group, GroupOf(candidate));
    pb::TrackExtract::Track& track = *extract_.add_tracks();
    bool has_samples = false;
    for (size_t i = 0; i < group->chunks.size(); ++i) {
      FP_ASSIGN_OR_RETURN(const std::optional<std::string_view> runs, group->chunks[i].RunsOf(candidate.track));
      std::string& kept = *track.add_runs_by_chunk();
      kept = runs.value_or("");
      has_samples = has_samples || (runs && (filter_.limit() == 0 || HasSampleInRange(kept, group->times[i]->cells)));
      FP_RETURN_IF_ERROR(Count(kept.size() + sizeof(std::string)));
    }
    if (!has_samples) {
      extract_.mutable_tracks()->RemoveLast();
      return false;
    }
    track.set_name(std::move(candidate.name));
    track.set_labels(std::move(candidate.id.labels));
    track.set_details(std::move(candidate.id.details));
    track.set_unit(std::move(candidate.id.unit));
    track.set_is_real(candidate.id.is_real);
    track.set_is_application(candidate.id.is_application);
    track.set_group(group->number);
    return true;
  }

  bool HasSampleInRange(std::string_view runs, std::span<const Nanos> times) const {
    bool has_one = false;
    ForEachRun(runs, times.size(), [&](const fleetprof::Run& run) {
      has_one = has_one || std::ranges::any_of(times.subspan(run.first_frame, run.count),
                                               [&](Nanos ts) { return range_.Holds(ToUnix(ts)); });
    });
    return has_one;
  }

  Nanos ToUnix(Nanos ts) const { return SaturatingAdd(ts, part_.info().unix_offset_ns()); }

  absl::Status Count(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ <= kMaxExtractBytes) return absl::OkStatus();
    return Error(Code::kResourceExhausted, "session {} has too many such samples; ask for a shorter time, or one name",
                 SessionName(part_.info().session()));
  }

  PartReader& part_;
  const pb::TrackFilter& filter_;
  const TimeRange range_;
  std::map<size_t, Group> groups_;
  pb::TrackExtract extract_;
  size_t bytes_ = 0;
};

}  // namespace

absl::StatusOr<pb::TrackExtract> ExtractTracks(PartReader& part, const pb::TrackFilter& filter) {
  return Extractor(part, filter).Run();
}

absl::StatusOr<std::vector<pb::TrackName>> ListTrackNames(PartReader& part) {
  ColumnReader names(part, TrackTable(), "name");
  ColumnReader units(part, TrackTable(), "unit");
  std::map<std::pair<std::string, std::string>, uint32_t> counts;
  for (RowId track = 0; track < part.table(TrackTable()).rows(); ++track)
    ++counts[{ValidUtf8(names.Bytes(track).value_or("")), ValidUtf8(units.Bytes(track).value_or(""))}];
  FP_RETURN_IF_ERROR(FirstFailureOf({&names, &units}));
  std::vector<pb::TrackName> list;
  for (const auto& [key, count] : counts) {
    pb::TrackName& name = list.emplace_back();
    name.set_name(key.first);
    name.set_unit(key.second);
    name.set_series(count);
  }
  return list;
}

pb::TrackFilter AllTracks() {
  pb::TrackFilter filter;
  filter.set_from_ns(TimeRange().from);
  filter.set_to_ns(TimeRange().to);
  return filter;
}

}  // namespace fleetprof
