// The tables whose rows plugins declare.
#include "query/duckdb/scan.h"

namespace fleetprof::duck {
namespace {

// From this size on, a finished session is shared among the threads.
constexpr uint64_t kSharedBytes = uint64_t{2} << 20;

// Of one session, the shards whose number leaves this remainder.
struct Share {
  ChosenSession chosen;
  size_t remainder = 0;
  size_t divisor = 1;
};

// The rows that one table of one session gives.
class RowSource {
 public:
  RowSource(const ScanSpec& spec, const FleetRows& rows, PartReader& part, const Share& share)
      : spec_(spec),
        rows_(rows),
        shards_(part.table(rows.table)),
        columns_(part),
        share_(share),
        offset_(part.info().unix_offset_ns()),
        next_shard_(share.remainder) {
    if (shards_.rows() == 0) return;
    if (const auto time = std::ranges::find_if(rows.table.columns(), &Column::is_time);
        time != rows.table.columns().end())
      times_ = &columns_.Open(rows.table, time->name);
    if (rows.condition) condition_ = rows.condition(columns_);
    if (rows.fields.contains("dur")) dur_ = rows.fields.at("dur")(columns_);
    for (const std::string_view column : spec.columns) getters_.push_back(GetterOf(column));
  }

  // 0 at the end, or after a failure.
  size_t Fill(duckdb_data_chunk chunk) {
    std::vector<RowId> chosen;
    while (chosen.size() < duckdb_vector_size() && (row_ < end_ || EnterShard())) {
      if (const RowId row = row_++; Keeps(row)) chosen.push_back(row);
    }
    for (size_t i = 0; i < getters_.size() && !chosen.empty(); ++i) {
      duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, i);
      if (!getters_[i])
        PutConstant(vector, FieldOfSession(spec_.columns[i], share_.chosen.session->header()).value_or(FieldValue()));
      for (size_t row = 0; getters_[i] && row < chosen.size(); ++row) Put(vector, row, getters_[i](chosen[row]));
    }
    return status().ok() ? chosen.size() : 0;
  }

  absl::Status status() const { return columns_.status(); }

 private:
  Nanos TimeOf(RowId row) { return SaturatingAdd(times_->Number(row), offset_); }

  // Null for a column that is the same in all rows.
  FieldGetter GetterOf(std::string_view column) {
    if (column == "time") return [this](RowId row) { return ToSeconds(TimeOf(row)); };
    if (column == "utc") return [this](RowId row) { return ToMicroseconds(TimeOf(row)); };
    if (column == "ts") return [this](RowId row) { return times_->Number(row); };
    if (column != "duration") return rows_.fields.contains(column) ? rows_.fields.at(column)(columns_) : nullptr;
    return [this](RowId row) {
      const FieldValue dur = dur_(row);
      return IsNull(dur) ? dur : static_cast<double>(std::get<int64_t>(dur)) / kSecond;
    };
  }

  bool EnterShard() {
    // What began earlier may last into the range.
    const TimeRange range = spec_.supply.range();
    const TimeRange starts = spec_.conditions.times.Within({dur_ ? TimeRange().from : range.from, range.to});
    for (; next_shard_ < shards_.shards().size(); next_shard_ += share_.divisor) {
      const BlockRef& shard = shards_.shards()[next_shard_];
      const TimeRange span{SaturatingAdd(shard.key_min, offset_), SaturatingAdd(shard.key_max, offset_)};
      if (shard.rows == 0 || (times_ != nullptr && !starts.Overlaps(span.from, span.to))) continue;
      is_in_range_ = times_ == nullptr || (range.Holds(span.from) && range.Holds(span.to));
      row_ = shards_.first_row(next_shard_);
      end_ = row_ + shard.rows;
      next_shard_ += share_.divisor;
      return true;
    }
    return false;
  }

  bool Keeps(RowId row) {
    if (condition_ && IsNull(condition_(row))) return false;
    if (is_in_range_) return true;
    const FieldValue dur = dur_ ? dur_(row) : int64_t{0};
    const Nanos start = TimeOf(row);
    return spec_.supply.range().Overlaps(start,
                                         IsNull(dur) ? TimeRange().to : SaturatingAdd(start, std::get<int64_t>(dur)));
  }

  const ScanSpec& spec_;
  const FleetRows& rows_;
  const TableReader& shards_;
  ScanColumns columns_;
  const Share& share_;
  const Nanos offset_;
  ColumnReader* times_ = nullptr;
  FieldGetter condition_;
  FieldGetter dur_;
  std::vector<FieldGetter> getters_;
  size_t next_shard_;
  RowId row_ = 0;
  RowId end_ = 0;
  bool is_in_range_ = false;
};

class RowScan final : public Scan {
 public:
  explicit RowScan(ScanSpec spec) : spec_(std::move(spec)) {
    for (const FleetRows* rows : spec_.supply.schema().fleet_rows) {
      if (rows->fleet_table == spec_.table.name) sources_.push_back(rows);
    }
    for (const ChosenSession& chosen : spec_.supply.Choose(spec_.conditions)) {
      const auto& parts = chosen.session->parts();
      const bool is_shared =
          parts.size() == 1 && parts[0].state() != pb::PartInfo::OPEN && parts[0].stored_bytes() >= kSharedBytes;
      const size_t divisor = is_shared ? spec_.threads : 1;
      for (size_t remainder = 0; remainder < divisor; ++remainder) shares_.push_back({chosen, remainder, divisor});
    }
  }

  std::unique_ptr<Cursor> NewCursor() override { return std::make_unique<RowCursor>(*this); }

 private:
  class RowCursor final : public Cursor {
   public:
    explicit RowCursor(RowScan& scan) : scan_(scan) {}

    size_t Fill(duckdb_data_chunk chunk) override {
      while (source_ || Advance()) {
        if (const size_t rows = source_->Fill(chunk)) return rows;
        if (!source_->status().ok()) duckdb_data_chunk_reset(chunk);
        scan_.spec_.supply.NoteFailure(share_->chosen.first_part, source_->status());
        source_.reset();
      }
      return 0;
    }

   private:
    bool Advance() {
      while (!part_ || next_source_ == scan_.sources_.size()) {
        const size_t next = scan_.next_++;
        if (next >= scan_.shares_.size()) return false;
        share_ = &scan_.shares_[next];
        part_ = scan_.spec_.supply.Open(share_->chosen);
        next_source_ = 0;
      }
      source_.emplace(scan_.spec_, *scan_.sources_[next_source_++], *part_, *share_);
      return true;
    }

    RowScan& scan_;
    const Share* share_ = nullptr;
    std::unique_ptr<PartReader> part_;
    size_t next_source_ = 0;
    std::optional<RowSource> source_;
  };

  const ScanSpec spec_;
  std::vector<const FleetRows*> sources_;
  std::vector<Share> shares_;
  std::atomic<size_t> next_ = 0;
};

}  // namespace

std::unique_ptr<Scan> ScanRows(ScanSpec spec) { return std::make_unique<RowScan>(std::move(spec)); }

}  // namespace fleetprof::duck
