// The tables device and session, which the query service has listed.
#include <absl/strings/ascii.h>

#include "query/duckdb/scan.h"

namespace fleetprof::duck {
namespace {

void PutDevice(const pb::EngineInput::Device& device, std::string_view column, duckdb_vector vector, size_t row) {
  const pb::DeviceInfo& info = device.info();
  const std::string last_session = SessionName(info.session());
  const std::map<std::string_view, FieldValue> fields = {
      {"name", info.session().device()},
      {"device", info.session().device()},
      {"labels", &info.session().labels()},
      {"state", device.state()},
      {"last_seen", ToSeconds(info.last_receipt_ns())},
      {"last_session", last_session},
      {"data_end", info.has_end_ns() ? ToSeconds(info.end_ns()) : FieldValue()}};
  Put(vector, row, fields.at(column));
}

void PutSession(const pb::EngineInput::Session& session, std::string_view column, duckdb_vector vector, size_t row) {
  if (const std::optional<FieldValue> own = FieldOfSession(column, session.header())) return Put(vector, row, *own);
  TimeRange span = kNoTime;
  TimeRange received = kNoTime;
  int64_t bytes = 0;
  int64_t stored_bytes = 0;
  for (const pb::PartInfo& part : session.parts()) {
    if (part.has_start_ns()) span = span.With({part.start_ns(), part.end_ns()});
    received = received.With({part.first_receipt_ns(), part.last_receipt_ns()});
    bytes += static_cast<int64_t>(part.segment_bytes());
    stored_bytes += static_cast<int64_t>(part.stored_bytes());
  }
  const auto time = [](TimeRange range, Nanos end) { return range.empty() ? FieldValue() : ToSeconds(end); };
  const std::string state = absl::AsciiStrToLower(pb::PartInfo::State_Name(session.state()));
  const std::map<std::string_view, FieldValue> fields = {{"instance", session.header().instance()},
                                                         {"state", state},
                                                         {"start", time(span, span.from)},
                                                         {"end", time(span, span.to)},
                                                         {"first_received", time(received, received.from)},
                                                         {"last_received", time(received, received.to)},
                                                         {"bytes", bytes},
                                                         {"stored_bytes", stored_bytes}};
  Put(vector, row, fields.at(column));
}

class ListingScan final : public Scan {
 public:
  explicit ListingScan(ScanSpec spec) : spec_(std::move(spec)) {}
  std::unique_ptr<Cursor> NewCursor() override { return std::make_unique<ListingCursor>(*this); }

 private:
  class ListingCursor final : public Cursor {
   public:
    explicit ListingCursor(ListingScan& scan) : scan_(scan) {}

    size_t Fill(duckdb_data_chunk chunk) override {
      const ScanSpec& spec = scan_.spec_;
      const pb::EngineInput& input = spec.supply.input();
      const bool lists_devices = spec.table.source == FleetTable::Source::kDevices;
      const int most = static_cast<int>(duckdb_vector_size());
      const int first = scan_.next_.fetch_add(most);
      const int rows = std::clamp((lists_devices ? input.devices_size() : input.sessions_size()) - first, 0, most);
      for (size_t i = 0; i < spec.columns.size(); ++i) {
        duckdb_vector vector = duckdb_data_chunk_get_vector(chunk, i);
        for (int row = 0; row < rows; ++row) {
          lists_devices ? PutDevice(input.devices(first + row), spec.columns[i], vector, row)
                        : PutSession(input.sessions(first + row), spec.columns[i], vector, row);
        }
      }
      return rows;
    }

   private:
    ListingScan& scan_;
  };

  const ScanSpec spec_;
  std::atomic<int> next_ = 0;
};

}  // namespace

std::unique_ptr<Scan> ScanListing(ScanSpec spec) { return std::make_unique<ListingScan>(std::move(spec)); }

}  // namespace fleetprof::duck
