#include "query/export/session_json.h"

#include <array>
#include <map>
#include "proto/gauge_list.h"

#include "proto/agent_names.h"

namespace fleetprof {
namespace {

constexpr std::array<std::string_view, pb::PartInfo::State_ARRAYSIZE> kStates = {"open", "closed", "sealed"};
constexpr std::array<std::string_view, pb::PartInfo::Anchor_ARRAYSIZE> kAnchors = {"none", "snapshot", "realtime",
                                                                                   "receipt"};

// A newer worker may know more values.
template <size_t N>
std::string_view NameOf(const std::array<std::string_view, N>& names, int value) {
  return static_cast<size_t>(value) < N ? names[value] : "unknown";
}

void WriteRanges(const SequenceRanges& ranges, JsonWriter& json) {
  json.Array([&] {
    for (const pb::SequenceRange& range : ranges) json.Array([&] { json.Int(range.first()).Int(range.last()); });
  });
}

template <typename Counts>
void WriteCounts(const PlannedSession& session, Counts counts_of, JsonWriter& json) {
  std::map<std::string, uint64_t> totals;
  for (const PlannedPart& part : session.parts) {
    for (const auto& [name, count] : std::invoke(counts_of, part.info)) totals[name] += count;
  }
  json.Object([&] {
    for (const auto& [name, count] : totals) json.Key(name).Int(count);
  });
}

void WriteTotals(const PlannedSession& session, JsonWriter& json) {
  const std::optional<TimeRange> span = session.span();
  uint64_t bytes = 0;
  uint64_t stored_bytes = 0;
  for (const PlannedPart& part : session.parts) {
    const pb::PartInfo& info = part.info;
    bytes += info.segment_bytes();
    stored_bytes += info.stored_bytes();
  }
  span ? json.Key("start").Seconds(span->from).Key("end").Seconds(span->to)
       : json.Key("start").Null().Key("end").Null();
  json.Key("records").Int(session.sequences.size()).Key("bytes").Int(bytes).Key("stored_bytes").Int(stored_bytes);
}

void WritePart(const PlannedPart& part, JsonWriter& json) {
  const pb::PartInfo& info = part.info;
  json.Key("state").Text(NameOf(kStates, info.state())).Key("available").Bool(!part.holders.empty());
  if (info.partition() == kNoPartition) {
    json.Key("partition").Null();
  } else {
    json.Key("partition")
        .Int(info.partition())
        .Key("first_offset")
        .Int(info.first_offset())
        .Key("last_offset")
        .Int(info.last_offset());
  }
  WriteRanges(info.sequences(), json.Key("sequences"));
}

}  // namespace

void WriteLabels(const Labels& labels, JsonWriter& json) {
  json.Key("labels").Object([&] {
    for (const pb::Label& label : labels) json.Key(label.key()).Text(label.value());
  });
}

void WriteDamage(const pb::Damage& damage, JsonWriter& json) {
  json.Object([&] {
    json.Key("offset").Int(damage.offset()).Key("bytes").Int(damage.bytes()).Key("reason").Text(damage.reason());
  });
}

void WriteSession(const PlannedSession& session, JsonWriter& json) {
  const pb::PartInfo& first = session.parts.front().info;
  const pb::PartInfo& last = session.parts.back().info;
  json.Key("id")
      .Text(first.session().id())
      .Key("instance")
      .Text(first.session().instance())
      .Key("device")
      .Text(first.session().device());
  WriteLabels(first.session().labels(), json);
  first.session().boot_id().empty() ? json.Key("boot").Null() : json.Key("boot").Text(first.session().boot_id());
  json.Key("state").Text(NameOf(kStates, session.state()));
  WriteTotals(session, json);
  json.Key("anchor").Text(NameOf(kAnchors, first.anchor())).Key("unix_offset_ns").Int(first.unix_offset_ns());
  json.Key("first_received").Seconds(first.first_receipt_ns()).Key("last_received").Seconds(last.last_receipt_ns());
  WriteCounts(session, &pb::PartInfo::segments_by_plugin, json.Key("plugins"));
  WriteCounts(session, &pb::PartInfo::rows_by_table, json.Key("rows"));
  WriteCounts(session, &pb::PartInfo::losses, json.Key("losses"));
  WriteRanges(session.sequences.Gaps(), json.Key("gaps"));
  json.Key("damage").Array([&] {
    for (const PlannedPart& part : session.parts) {
      for (const pb::Damage& damage : part.info.damage()) WriteDamage(damage, json);
    }
  });
  json.Key("sources").Array([&] {
    for (const pb::SourceState& source : last.sources()) {
      json.Object([&] {
        json.Key("name").Text(source.name()).Key("state").Text(NameOfState(source.state()));
        json.Key("reason").Text(source.reason()).Key("failures").Int(source.failures());
      });
    }
  });
  json.Key("parts").Array([&] {
    for (const PlannedPart& part : session.parts) json.Object([&] { WritePart(part, json); });
  });
}

void WriteDevice(const Fleet& fleet, const pb::DeviceInfo& device, JsonWriter& json) {
  json.Key("name").Text(device.session().device());
  WriteLabels(device.session().labels(), json);
  json.Key("last_seen").Seconds(device.last_receipt_ns()).Key("last_session").Text(SessionName(device.session()));
  json.Key("state").Text(Fleet::kStateNames[static_cast<size_t>(fleet.StateOf(device))]);
  device.has_end_ns() ? json.Key("data_end").Seconds(device.end_ns()) : json.Key("data_end").Null();
  LabelViews labels;
  json.Key("current").Array([&] {
    for (const pb::GaugeSet& set : device.gauge_sets()) {
      if (!set.application().empty()) continue;
      PackedGauge::ForEach(set, labels, [&](const PackedGauge& /*gauge*/, double value) {
        json.Object([&] {
          json.Key("name").Text(set.track()).Key("unit").Text(set.unit()).Key("labels").Object([&] {
            for (const auto& [key, text] : labels) json.Key(key).Text(text);
          });
          json.Key("time").Seconds(set.sampled_ns()).Key("value").Real(value);
        });
      });
    }
  });
}

}  // namespace fleetprof
