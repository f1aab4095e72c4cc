#include "store/write/part_writer.h"

#include <map>

#include "proto/support/text.h"
#include "store/schema/core_tables.h"

namespace fleetprof {

PartWriter::PartWriter(pb::PartInfo info, std::shared_ptr<Generation> generation)
    : info_(std::move(info)),
      key_(PartKey(info_)),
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

TrackSlot PartWriter::DefineTrack(TrackGroup& group, const TrackSpec& spec) {
  const auto [name, unit] = InternAll(spec.name, spec.unit);
  const Symbol family = spec.family.empty() ? Symbol{} : Intern(spec.family);
  const RowId id = table(TrackTable()).Append(name, unit, family, spec.ipid, spec.is_real, group.id());
  for (const auto& [key, value] : spec.labels) {
    const auto [key_symbol, value_symbol] = InternAll(key, value);
    table(TrackLabelTable()).Append(id, key_symbol, value_symbol);
  }
  const TrackSlot slot = group.AddTrack(id, spec.is_real);
  // An application's counter cannot pose as the device's.
  if (const tracks::Gauge* gauge =
          spec.family == tracks::kApplicationFamily ? nullptr : tracks::FindGauge(spec.name, spec.unit)) {
    Labels& labels = gauges_.emplace_back(GaugeTrack{gauge, &group, slot, spec.ipid}).labels;
    for (const auto& [key, value] : spec.labels) AddLabel(labels, std::string(key), ValidUtf8(value));
  }
  return slot;
}

void PartWriter::RenameTrack(RowId track, std::string_view name) {
  table(TrackTable()).Set(track, TrackTable().SlotOf("name"), Intern(name).id);
}

void PartWriter::DescribeProcess(Cell ipid, int64_t pid, std::string_view name) {
  auto& process = processes_[ipid];
  process.pid = pid;
  process.name = name;
}

void PartWriter::DescribeContainer(Cell ipid, std::string_view container, std::string_view pod) {
  auto& process = processes_[ipid];
  process.container = container;
  process.pod = pod;
}

size_t PartWriter::head_bytes() const {
  size_t bytes = 0;
  for (const TableWriter& writer : tables_) bytes += writer.head_bytes();
  for (const TrackGroup& group : groups_) bytes += group.head_bytes();
  return bytes;
}

size_t PartWriter::fixed_bytes() const {
  constexpr size_t kLabelledBytes = 200;
  // What a part with one record was measured to take, beyond what is counted here.
  constexpr size_t kEmptyPartBytes = size_t{16} << 10;
  size_t bytes = kEmptyPartBytes + decoder_bytes_ + dictionary_.memory_bytes() +
                 ((gauges_.size() + processes_.size()) * kLabelledBytes);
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
  for (const TrackGroup& group : groups_) group.AddTo(layout);
  return layout;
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

pb::DeviceInfo PartWriter::DescribeDevice() const {
  pb::DeviceInfo device;
  *device.mutable_session() = info_.session();
  device.set_last_receipt_ns(info_.last_receipt_ns());
  // Where two plugins fill tracks of one name, the one that sampled last is used; but a load without a GPU's id is
  // of another GPU than those with one.
  std::map<std::pair<const tracks::Gauge*, bool>, const TrackGroup*> newest;
  for (const GaugeTrack& track : gauges_) {
    const TrackGroup*& group = newest[{track.gauge, track.labels.empty()}];
    if (group == nullptr || track.group->latest_ts() > group->latest_ts()) group = track.group;
  }
  // A GPU without processes says that there are none, which must replace an earlier session's list.
  for (const auto& [whole, by_process] :
       {std::pair(tracks::kGpuMemory, tracks::kGpuProcessMemory), {tracks::kGpuUp, tracks::kGpuProcessUtilisation}}) {
    const auto gauge_of = [](std::string_view name) {
      return std::ranges::find(tracks::kGauges, name, &tracks::Gauge::track);
    };
    if (const auto found = newest.find({gauge_of(whole), false}); found != newest.end())
      newest.emplace(std::pair(gauge_of(by_process), false), found->second);
  }
  std::map<const tracks::Gauge*, pb::GaugeSet*> sets;
  for (const auto& [key, group] : newest) {
    const auto [set, is_new] = sets.try_emplace(key.first);
    if (is_new) set->second = device.add_gauge_sets();
    const Nanos sampled = SaturatingAdd(group->latest_ts(), info_.unix_offset_ns());
    set->second->set_track(std::string(key.first->track));
    set->second->set_unit(std::string(key.first->unit));
    set->second->set_sampled_ns(is_new ? sampled : std::max(sampled, set->second->sampled_ns()));
    set->second->set_received_ns(info_.last_receipt_ns());
  }
  for (const GaugeTrack& track : gauges_) {
    const std::optional<double> value = track.group->Latest(track.slot);
    if (!value || newest[{track.gauge, track.labels.empty()}] != track.group) continue;
    pb::GaugeSet::Gauge& entry = *sets[track.gauge]->add_gauges();
    entry.set_value(*value);
    *entry.mutable_labels() = track.labels;
    AddProcessLabels(track.ipid, *entry.mutable_labels());
  }
  return device;
}

void PartWriter::AddProcessLabels(Cell ipid, Labels& labels) const {
  const auto found = processes_.find(ipid);
  if (found == processes_.end()) return;
  const GaugeProcess& process = found->second;
  AddLabel(labels, std::string(tracks::kPidLabel), std::to_string(process.pid));
  AddLabel(labels, std::string(tracks::kProcessLabel), ValidUtf8(process.name));
  if (!process.container.empty()) AddLabel(labels, std::string(tracks::kContainerLabel), ValidUtf8(process.container));
  if (!process.pod.empty()) AddLabel(labels, std::string(tracks::kPodLabel), ValidUtf8(process.pod));
}

}  // namespace fleetprof
