#include "store/write/part_writer.h"

#include "store/read/track_reader.h"
#include "store/schema/core_tables.h"

namespace fleetprof {

PartWriter::PartWriter(pb::PartInfo info, std::shared_ptr<Generation> generation)
    : info_(std::move(info)),
      key_(PartKey(info_)),
      device_(info_.session().device()),
      generation_(std::move(generation)),
      dictionary_(table(DictionaryTable())) {}

TableWriter& PartWriter::table(const Table& table) {
  for (TableWriter& writer : tables_) {
    if (&writer.table() == &table) return writer;
  }
  return tables_.emplace_back(table, *generation_);
}

TrackGroup& PartWriter::NewGroup(TrackGroup::Kind kind) {
  return groups_.emplace_back(groups_.size(), kind, *generation_);
}

TrackSlot PartWriter::DefineTrack(TrackGroup& group, TrackSpec spec) {
  spec.name = Name(spec.name);
  spec.unit = Name(spec.unit);
  for (auto& [key, value] : spec.labels) value = Name(value);
  const auto [name, unit] = InternAll(spec.name, spec.unit);
  const Symbol family = spec.family.empty() ? Symbol{} : Intern(spec.family);
  const RowId id = table(TrackTable()).Append(name, unit, family, spec.ipid, spec.is_real, group.id());
  for (const auto& [key, value] : spec.labels) {
    const auto [key_symbol, value_symbol] = InternAll(key, value);
    table(TrackLabelTable()).Append(id, key_symbol, value_symbol);
  }
  // An application's counter may be a difference.
  const bool is_size = (spec.unit == tracks::kBytes || spec.unit == tracks::kKibibytes) && !spec.is_real &&
                       spec.family != tracks::kApplicationFamily;
  const TrackSlot slot = group.AddTrack(id, spec.is_real, is_size);
  if (gauges_.AddTrack(spec, group, slot)) group.KeepLatest(slot);
  return slot;
}

void PartWriter::RenameTrack(RowId track, std::string_view name) {
  name = Name(name);
  table(TrackTable()).Set(track, TrackTable().SlotOf("name"), Intern(name).id);
  gauges_.RenameTrack(track, name);
}

uint64_t PartWriter::TakeInvalidSamples() {
  uint64_t count = 0;
  for (TrackGroup& group : groups_) count += group.TakeInvalidSamples();
  return count;
}

size_t PartWriter::head_bytes() const {
  size_t bytes = 0;
  for (const TableWriter& writer : tables_) bytes += writer.head_bytes();
  for (const TrackGroup& group : groups_) bytes += group.head_bytes();
  return bytes;
}

size_t PartWriter::fixed_bytes() const {
  // What a part with one record was measured to take, beyond what is counted here.
  constexpr size_t kEmptyPartBytes = size_t{11} << 10;
  size_t bytes = kEmptyPartBytes + decoder_bytes_ + dictionary_.memory_bytes() + gauges_.memory_bytes();
  for (const TrackGroup& group : groups_) bytes += group.fixed_bytes();
  return bytes;
}

void PartWriter::Flush() {
  for (TableWriter& writer : tables_) writer.Flush();
  for (TrackGroup& group : groups_) group.Flush();
}

PartLayout PartWriter::Snapshot() const {
  PartLayout layout;
  for (const TableWriter& writer : tables_) writer.AddTo(layout);
  for (const TrackGroup& group : groups_) group.AddTo(layout, nullptr);
  return layout;
}

PartLayout PartWriter::SnapshotOfTracks(std::string_view name) const {
  static const Schema core = CoreSchema();
  PartLayout layout;
  for (const TableWriter& writer : tables_) {
    if (std::ranges::count(core.tables, &writer.table()) != 0) writer.AddTo(layout);
  }
  PartReader tables({}, layout, generation_);
  const absl::StatusOr<std::vector<RowId>> ids = FindTracks(tables, name);
  // If they cannot be found, the snapshot's reader will meet the same failure.
  for (const TrackGroup& group : groups_) group.AddTo(layout, ids.ok() ? &*ids : nullptr);
  return layout;
}

pb::PartInfo PartWriter::DescribeBriefly() const {
  pb::PartInfo info = info_;
  Abridge(info);
  return info;
}

pb::PartInfo PartWriter::Describe() const {
  pb::PartInfo info = info_;
  info.set_stored_bytes(generation_->stored_bytes());
  auto& rows = *info.mutable_rows_by_table();
  for (const TableWriter& writer : tables_) {
    if (writer.rows() != 0 && !writer.table().listed_as().empty()) rows[writer.table().listed_as()] += writer.rows();
  }
  for (const TrackGroup& group : groups_) {
    if (group.samples() != 0) rows[kTrackSampleTable] += group.samples();
  }
  return info;
}

pb::DeviceInfo PartWriter::DescribeDevice(size_t max_processes) const { return gauges_.Describe(info_, max_processes); }

}  // namespace fleetprof
