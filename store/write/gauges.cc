#include "store/write/gauges.h"

#include <map>

#include "base/text.h"
#include "proto/gauge_list.h"
#include "store/catalog/devices.h"

namespace fleetprof {
namespace {

constexpr size_t kMaxApplicationGauges = 256;

void StampGauges(const TrackGroup& group, const pb::PartInfo& part, pb::GaugeSet& set) {
  if (group.latest_ts() == kNull) return;
  const Nanos sampled = SaturatingAdd(group.latest_ts(), part.unix_offset_ns());
  // A value that is sent only when it changes holds for as long as the session goes on.
  const Nanos current = OnLogClock(part, group.kind() == TrackGroup::Kind::kChanges ? part.end_ns() : sampled);
  set.set_sampled_ns(set.sampled_ns() == 0 ? sampled : std::max(sampled, set.sampled_ns()));
  set.set_current_ns(std::max(current, set.current_ns()));
}

}  // namespace

bool Gauges::AddTrack(const TrackSpec& spec, const TrackGroup& group, TrackSlot slot) {
  // An application's counter cannot pose as the device's.
  if (spec.family == tracks::kApplicationFamily) {
    if (counters_.size() == kMaxApplicationGauges) return false;
    counters_.push_back({&group, slot, spec.ipid, nullptr, {}, ValidUtf8(spec.name), ValidUtf8(spec.unit)});
    return true;
  }
  const tracks::Gauge* gauge = tracks::FindGauge(spec.name, spec.unit);
  if (gauge == nullptr) return false;
  if (tracks::IsOfEveryProcess(spec.name)) {
    if (spec.ipid == kNull) return false;
    Process& process = processes_[spec.ipid];
    (spec.name == tracks::kProcessCpu ? process.cpu : process.memory) = {&group, slot};
  } else {
    std::string& labels = known_.emplace_back(Track{&group, slot, spec.ipid, gauge}).labels;
    for (const auto& [key, value] : spec.labels) PackLabel(key, ValidUtf8(value), labels);
    label_bytes_ += labels.size();
  }
  return true;
}

void Gauges::RenameTrack(RowId track, std::string_view name) {
  for (Track& counter : counters_) {
    if (counter.group->track_id(counter.slot) == track) counter.name = ValidUtf8(name);
  }
}

void Gauges::DescribeProcess(Cell ipid, int64_t pid, std::string_view name) {
  Process& process = processes_[ipid];
  process.pid = pid;
  process.name = name;
  process.labels.clear();
}

bool Gauges::DescribeAttributes(Cell ipid, const tracks::ProcessAttributes& attributes) {
  std::string packed;
  for (size_t i = 0; i < attributes.size(); ++i) {
    if (!attributes[i].empty()) PackLabel(tracks::kProcessAttributes[i].label, ValidUtf8(attributes[i]), packed);
  }
  Process& process = processes_[ipid];
  if (process.attributes == packed) return false;
  label_bytes_ += packed.size() - process.attributes.size();
  process.attributes = packed;
  process.labels.clear();
  return true;
}

size_t Gauges::memory_bytes() const {
  constexpr size_t kLabelledBytes = 200;
  return ((known_.size() + counters_.size() + processes_.size()) * kLabelledBytes) + label_bytes_;
}

pb::DeviceInfo Gauges::Describe(const pb::PartInfo& part, size_t max_processes) const {
  pb::DeviceInfo device = DeviceWithoutGauges(part);
  DescribeKnown(part, device);
  if (max_processes != 0) DescribeProcesses(part, max_processes, device);
  for (const Track& counter : counters_) {
    const std::optional<double> value = counter.group->Latest(counter.slot);
    if (!value) continue;
    pb::GaugeSet& set = *device.add_gauge_sets();
    const auto process = processes_.find(counter.ipid);
    set.set_application(process == processes_.end() ? "unknown" : std::to_string(process->second.pid));
    set.set_track(counter.name);
    set.set_unit(counter.unit);
    StampGauges(*counter.group, part, set);
    AddValue(counter, *value, set);
  }
  return device;
}

void Gauges::DescribeKnown(const pb::PartInfo& part, pb::DeviceInfo& device) const {
  // Where two plugins fill tracks of one name, the one that sampled last is used; but a load without a GPU's id is
  // of another GPU than those with one.
  std::map<std::pair<const tracks::Gauge*, bool>, const TrackGroup*> newest;
  for (const Track& track : known_) {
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
    pb::GaugeSet*& set = sets[key.first];
    if (set == nullptr) set = device.add_gauge_sets();
    set->set_track(std::string(key.first->track));
    set->set_unit(std::string(key.first->unit));
    StampGauges(*group, part, *set);
  }
  for (const Track& track : known_) {
    const std::optional<double> value = track.group->Latest(track.slot);
    if (value && newest[{track.gauge, track.labels.empty()}] == track.group)
      AddValue(track, *value, *sets[track.gauge]);
  }
}

void Gauges::DescribeProcesses(const pb::PartInfo& part, size_t max_processes, pb::DeviceInfo& device) const {
  std::vector<std::pair<std::pair<double, Cell>, const Process*>> largest;
  largest.reserve(processes_.size());
  for (const auto& [ipid, process] : processes_) {
    if (process.memory.Latest() || process.cpu.Latest())
      largest.push_back({{-process.memory.Latest().value_or(0), ipid}, &process});
  }
  const auto listed_end = largest.begin() + std::min(std::ssize(largest), static_cast<ptrdiff_t>(max_processes));
  std::partial_sort(largest.begin(), listed_end, largest.end());
  for (const auto& [name, unit, member] : {std::tuple(tracks::kProcessCpu, tracks::kPercent, &Process::cpu),
                                           std::tuple(tracks::kProcessMemory, tracks::kKibibytes, &Process::memory)}) {
    pb::GaugeSet set;
    const TrackGroup* stamped = nullptr;
    for (auto each = largest.begin(); each != largest.end(); ++each) {
      const Reading& reading = each->second->*member;
      const std::optional<double> value = reading.Latest();
      if (!value) continue;
      if (std::exchange(stamped, reading.group) != reading.group) StampGauges(*reading.group, part, set);
      if (each < listed_end) {
        PackGauge(*value, "", LabelsOf(*each->second), set);
      } else {
        set.set_other_count(set.other_count() + 1);
        set.set_other_sum(set.other_sum() + *value);
      }
    }
    if (stamped == nullptr) continue;
    set.set_track(std::string(name));
    set.set_unit(std::string(unit));
    *device.add_gauge_sets() = std::move(set);
  }
}

void Gauges::AddValue(const Track& track, double value, pb::GaugeSet& set) const {
  const auto found = processes_.find(track.ipid);
  PackGauge(value, track.labels, found == processes_.end() ? std::string_view() : LabelsOf(found->second), set);
}

const std::string& Gauges::LabelsOf(const Process& process) {
  if (process.labels.empty()) {
    PackLabel(tracks::kPidLabel, std::to_string(process.pid), process.labels);
    PackLabel(tracks::kProcessLabel, ValidUtf8(process.name), process.labels);
    process.labels += process.attributes;
  }
  return process.labels;
}

}  // namespace fleetprof
