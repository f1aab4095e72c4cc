#include "query/timeline/lane_scan.h"

#include "base/parallel.h"
#include "base/text.h"

namespace fleetprof {
namespace {

absl::StatusOr<std::vector<const PlannedSession*>> SessionsInOrder(const Plan& plan) {
  std::vector<const PlannedSession*> sessions;
  for (const PlannedSession& session : plan.sessions) {
    sessions.push_back(&session);
    if (const std::string& first = sessions[0]->header().device(); session.header().device() != first) {
      return Error(Code::kInvalidArgument, "a timeline is of one device, but both '{}' and '{}' are chosen", first,
                   session.header().device());
    }
  }
  std::ranges::stable_sort(sessions, {},
                           [](const PlannedSession* each) { return each->span().value_or(kNoTime).from; });
  return sessions;
}

}  // namespace

absl::Status ForEachDrawnTable(const Schema& schema, Reading& reading,
                               const std::function<bool(const LaneRule&)>& is_wanted, const LaneVisitor& visit) {
  FP_ASSIGN_OR_RETURN(const std::vector<const PlannedSession*> sessions, SessionsInOrder(reading.plan()));
  // Most of an agent's sessions have few of the tables, and are then opened only this once.
  std::vector<std::set<const FleetRows*>> filled(sessions.size());
  FP_RETURN_IF_ERROR(OnAllCores(sessions.size(), [&](size_t i) {
    return reading.WithJoinedParts(schema, sessions[i]->parts, [&](PartReader& joined, bool& /*is_spent*/) {
      for (const FleetRows* rows : schema.fleet_rows) {
        if (!rows->lanes.kind.empty() && is_wanted(rows->lanes) && joined.table(rows->table).rows() != 0)
          filled[i].insert(rows);
      }
      return absl::OkStatus();
    });
  }));
  return OnAllCores(schema.fleet_rows.size(), [&](size_t table) -> absl::Status {
    for (size_t i = 0; i < sessions.size(); ++i) {
      if (!filled[i].contains(schema.fleet_rows[table])) continue;
      FP_RETURN_IF_ERROR(reading.WithJoinedParts(schema, sessions[i]->parts, [&](PartReader& joined, bool& is_spent) {
        is_spent = true;
        return visit(table, joined);
      }));
    }
    return absl::OkStatus();
  });
}

std::string FieldText(const FieldValue& value) {
  if (const auto* number = std::get_if<int64_t>(&value)) return std::to_string(*number);
  return IsNull(value) ? "" : ValidUtf8(std::get<std::string_view>(value));
}

LaneScan::LaneScan(const FleetRows& rows, PartReader& session)
    : rows_(rows),
      table_(session.table(rows.table)),
      columns_(session),
      offset_(session.info().unix_offset_ns()),
      session_end_(WrappingSub(session.info().end_ns(), offset_)),
      has_durations_(!rows.lanes.dur.empty()) {
  for (const std::string_view field : rows.lanes.owner) owner_.push_back(Open(rows.fields.at(field)));
  if (rows.lanes.shown) shown_ = Open(rows.lanes.shown);
  if (rows.fields.contains("depth")) depth_ = Open(rows.fields.at("depth"));
  if (rows.fields.contains("track")) track_ = Open(rows.fields.at("track"));
}

std::string LaneScan::LaneOf(RowId row) {
  std::string id(rows_.lanes.kind);
  for (const FieldGetter& field : owner_) (id += ':') += FieldText(field(row));
  return id;
}

std::optional<int64_t> LaneScan::DepthOf(RowId row) {
  if (rows_.lanes.may_overlap || (track_ && !IsNull(track_(row)))) return std::nullopt;
  const FieldValue depth = depth_ ? depth_(row) : FieldValue();
  return IsNull(depth) ? 0 : std::get<int64_t>(depth);
}

absl::StatusOr<LaneScan::Shard> LaneScan::Load(size_t shard, TimeRange wanted) const {
  const LaneRule& rule = rows_.lanes;
  const BlockRef& block = table_.shards()[shard];
  const std::string_view length = has_durations_ ? rule.dur : rule.end;
  // What began earlier may last into the range.
  if (block.rows == 0 || block.key_min > wanted.to || (length.empty() && block.key_max < wanted.from)) return Shard();
  Shard cells{.rows = block.rows};
  const auto read = [&](size_t slot) -> absl::StatusOr<const Cell*> {
    FP_ASSIGN_OR_RETURN(ColumnPtr column, table_.Read(shard, slot));
    return cells.held.emplace_back(std::move(column))->cells.data();
  };
  FP_ASSIGN_OR_RETURN(cells.starts, read(rows_.table.time_slot()));
  FP_ASSIGN_OR_RETURN(cells.lengths, length.empty() ? cells.starts : read(rows_.table.SlotOf(length)));
  size_t& i = cells.first_match;
  while (i < cells.rows && EndOf(cells.starts[i], cells.lengths[i]) < wanted.from) ++i;
  if (i == cells.rows) return Shard();
  FP_ASSIGN_OR_RETURN(cells.keys[0], read(rows_.table.SlotOf(rule.keys.front())));
  FP_ASSIGN_OR_RETURN(cells.keys[1], read(rows_.table.SlotOf(rule.keys.back())));
  if (!rule.irregular.empty()) {
    FP_ASSIGN_OR_RETURN(cells.irregular, read(rows_.table.SlotOf(rule.irregular)));
  }
  return cells;
}

}  // namespace fleetprof
