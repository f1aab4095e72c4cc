#include "query/timeline/lanes.h"

#include <fmt/format.h>

namespace fleetprof {
namespace {

// The lanes of one table, over its sessions.
class LaneList {
 public:
  absl::Status Add(const FleetRows& rows, PartReader& session, TimeRange range, const Watchdog& watchdog) {
    LaneScan scan(rows, session);
    std::map<std::string_view, FieldGetter> fields;
    for (const std::string_view field : rows.lanes.owner) {
      fields[field] = scan.Open(rows.fields.at(field));
      if (const std::string_view name = field == "pid" ? "process" : "thread"; field == "pid" || field == "tid")
        fields[name] = scan.Open(rows.fields.at(name));
    }
    const auto place = [&](RowId row) -> TimelineLane* {
      std::string id = scan.LaneOf(row);
      is_cut_ |= lanes_.size() == kMaxLanesOfAKind && !lanes_.contains(id);
      if (is_cut_ && !lanes_.contains(id)) return nullptr;
      Listed& listed = lanes_[id];
      listed.lane.id = std::move(id);
      listed.lane.kind = rows.lanes.kind;
      listed.lane.levels = std::clamp(scan.DepthOf(row).value_or(0) + 1, listed.lane.levels, kMaxLaneLevels);
      for (const auto& [field, value_of] : fields) listed.Note(field, value_of(row));
      return &listed.lane;
    };
    return scan.Run<TimelineLane>(range, watchdog, place,
                                  [](TimelineLane& lane, const TimedRow& /*row*/) { ++lane.rows; });
  }

  bool is_cut() const { return is_cut_; }

  void MoveTo(std::vector<TimelineLane>& all) {
    for (auto& [id, listed] : lanes_) {
      for (const auto& [field, values] : listed.values)
        listed.lane.fields[field] = fmt::to_string(fmt::join(values, ", "));
      all.push_back(std::move(listed.lane));
    }
  }

 private:
  struct Listed {
    static constexpr size_t kMostNames = 3;

    void Note(std::string_view field, const FieldValue& value) {
      std::string text = FieldText(value);
      if (text.empty() || std::ranges::count(values[field], text) != 0) return;
      std::vector<std::string>& known = values[field];
      if (known.size() == kMostNames) known.erase(known.begin());
      known.push_back(std::move(text));
    }

    TimelineLane lane;
    std::map<std::string_view, std::vector<std::string>> values;
  };

  std::map<std::string, Listed> lanes_;
  bool is_cut_ = false;
};

}  // namespace

absl::StatusOr<std::vector<TimelineLane>> ListLanes(const Schema& schema, Reading& reading, TimeRange range,
                                                    const Watchdog& watchdog) {
  std::vector<LaneList> lists(schema.fleet_rows.size());
  FP_RETURN_IF_ERROR(ForEachDrawnTable(
      schema, reading, [](const LaneRule& /*rule*/) { return true; },
      [&](size_t table, PartReader& session) {
        return lists[table].Add(*schema.fleet_rows[table], session, range, watchdog);
      }));
  std::vector<TimelineLane> lanes;
  for (LaneList& list : lists) {
    if (list.is_cut()) {
      reading.Warn(
          fmt::format("only the first {} lanes of a kind are listed; choose a shorter time", kMaxLanesOfAKind));
    }
    list.MoveTo(lanes);
  }
  return lanes;
}

std::vector<TimeRange> RecordedTimes(const Plan& plan) {
  constexpr Nanos kLongestPause = kMinute;
  std::vector<TimeRange> spans;
  for (const PlannedSession& session : plan.sessions) {
    if (const std::optional<TimeRange> span = session.span()) spans.push_back(*span);
  }
  std::ranges::sort(spans, {}, &TimeRange::from);
  std::vector<TimeRange> joined;
  for (const TimeRange& span : spans) {
    if (joined.empty() || span.from > SaturatingAdd(joined.back().to, kLongestPause)) joined.push_back(span);
    joined.back() = joined.back().With(span);
  }
  return joined;
}

}  // namespace fleetprof
