// Goes through the rows that the timeline draws, and says in which lane each lies.
#pragma once

#include <absl/container/flat_hash_map.h>

#include "query/read/reader.h"
#include "query/sql/watchdog.h"
#include "store/read/fleet_rows.h"

namespace fleetprof {

// Calls `visit` for each table that is drawn and that `is_wanted`, with each session that has rows in it, in order of
// time. Tables are read side by side; `table` is a place in the schema's fleet_rows. kInvalidArgument for several
// devices.
using LaneVisitor = std::function<absl::Status(size_t table, PartReader& session)>;
absl::Status ForEachDrawnTable(const Schema& schema, Reading& reading,
                               const std::function<bool(const LaneRule&)>& is_wanted, const LaneVisitor& visit);

// A number as digits, text as valid UTF-8, and NULL as nothing.
std::string FieldText(const FieldValue& value);

// A row that touches the range, in Unix time. One that never ended lasts as long as its session.
struct TimedRow {
  RowId row = 0;
  Nanos start = 0;
  Nanos end = 0;
  bool is_unfinished = false;
};

// One table of one session. For one thread; the arguments must outlive it.
class LaneScan {
 public:
  LaneScan(const FleetRows& rows, PartReader& session);

  // The kind, and the values of the owner's fields, with colons between.
  std::string LaneOf(RowId row);
  // Nothing for a row that is to be stacked by its times.
  std::optional<int64_t> DepthOf(RowId row);
  FieldGetter Open(const Field& field) { return field(columns_); }
  absl::Status status() const { return columns_.status(); }

  // Calls `take(target, TimedRow)` with what `place(row)` gives, unless that is null. It is asked once for all rows
  // with the same keys.
  template <typename Target, typename Place, typename Take>
  absl::Status Run(TimeRange range, const Watchdog& watchdog, Place place, Take take) {
    const TimeRange wanted{SaturatingAdd(range.from, -offset_), SaturatingAdd(range.to, -offset_)};
    const auto place_shown = [&](RowId row) -> Target* { return shown_ && IsNull(shown_(row)) ? nullptr : place(row); };
    KeyMemo<Target> memo(table_.rows());
    for (size_t shard = 0; shard < table_.shards().size(); ++shard) {
      FP_RETURN_IF_ERROR(watchdog.Check());
      FP_ASSIGN_OR_RETURN(const Shard cells, Load(shard, wanted));
      const RowId first = table_.first_row(shard);
      for (size_t i = cells.first_match; i < cells.rows; ++i) {
        const Nanos start = cells.starts[i];
        const Nanos end = EndOf(start, cells.lengths[i]);
        if (start > wanted.to || end < wanted.from) continue;
        const RowId row = first + static_cast<RowId>(i);
        Target* const target = cells.irregular != nullptr && cells.irregular[i] != kNull
                                   ? place_shown(row)
                                   : memo.Find({cells.keys[0][i], cells.keys[1][i]}, [&] { return place_shown(row); });
        if (target != nullptr) {
          take(*target,
               TimedRow{row, WrappingAdd(start, offset_), SaturatingAdd(end, offset_), cells.lengths[i] == kNull});
        }
      }
    }
    return status();
  }

 private:
  using Key = std::pair<Cell, Cell>;

  // A hash map behind a table without probing, whose hits cost no mispredicted branch.
  template <typename Target>
  class KeyMemo {
   public:
    explicit KeyMemo(RowId rows) : recent_(std::bit_ceil<size_t>(std::clamp<RowId>(rows / 16, 2, 1 << 15))) {}

    template <typename Compute>
    Target* Find(Key key, Compute compute) {
      const auto hash = static_cast<size_t>(WrappingAdd(key.first, WrappingMul(key.second, 4099)));
      Entry& entry = recent_[hash & (recent_.size() - 1)];
      if (entry.key == key) return entry.target;
      const auto [known, is_new] = all_.try_emplace(key);
      if (is_new) known->second = compute();
      entry = {key, known->second};
      return entry.target;
    }

   private:
    struct Entry {
      std::optional<Key> key;
      Target* target = nullptr;
    };
    std::vector<Entry> recent_;
    absl::flat_hash_map<Key, Target*> all_;
  };

  // No rows if none touches the range.
  struct Shard {
    size_t rows = 0;
    size_t first_match = 0;
    const Cell* starts = nullptr;
    const Cell* lengths = nullptr;
    std::array<const Cell*, 2> keys{};
    const Cell* irregular = nullptr;
    std::vector<ColumnPtr> held;
  };

  absl::StatusOr<Shard> Load(size_t shard, TimeRange wanted) const;
  // An instant's length is its start.
  Nanos EndOf(Nanos start, Cell length) const {
    return std::max(start, length == kNull ? session_end_ : WrappingAdd(has_durations_ ? start : 0, length));
  }

  const FleetRows& rows_;
  const TableReader& table_;
  ScanColumns columns_;
  const Nanos offset_;
  const Nanos session_end_;
  const bool has_durations_;
  std::vector<FieldGetter> owner_;
  FieldGetter shown_;
  FieldGetter depth_;
  FieldGetter track_;
};

}  // namespace fleetprof
