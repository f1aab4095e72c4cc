#include "tests/support/fixtures.h"

#include "base/text.h"
#include "ingest/log/record_packer.h"
#include "parse/session/session_schema.h"
#include "parse/worker/importer.h"
#include "query/sql/cells.h"

namespace fleetprof {
namespace {

struct CellText {
  std::string operator()(std::monostate /*null*/) const { return "NULL"; }
  std::string operator()(BlobValue blob) const { return Hex(blob.bytes); }
  std::string operator()(auto value) const { return fmt::format("{}", value); }
};

}  // namespace

ScratchDirectory::ScratchDirectory()
    : path_(std::filesystem::temp_directory_path() / ("fleetprof-test-" + RandomHex(12))) {
  std::filesystem::create_directory(path_);
}

ScratchDirectory::~ScratchDirectory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string MakeSegment(const std::string& plugin, const std::string& payload, int64_t boot_seconds) {
  hiprofiler::ProfilerPluginData envelope;
  envelope.set_name(plugin);
  envelope.set_data(payload);
  envelope.set_tv_sec(kRealMinusBootSeconds + boot_seconds);
  return envelope.SerializeAsString();
}

pb::SessionHeader MakeSessionHeader(const std::string& id, const std::string& device) {
  pb::SessionHeader header;
  header.set_id(id);
  header.set_instance("1");
  header.set_device(device);
  header.mutable_clocks()->set_boottime(kSecond);
  header.mutable_clocks()->set_realtime((kRealMinusBootSeconds + 1) * kSecond);
  header.mutable_clocks()->set_monotonic(kSecond / 2);
  return header;
}

std::vector<std::string> MakeRecords(const pb::SessionHeader& header, const std::vector<std::string>& segments,
                                     size_t payload_bytes) {
  std::vector<std::string> records;
  const auto keep = [&](std::string record) {
    records.push_back(std::move(record));
    return absl::OkStatus();
  };
  RecordPacker packer(header, keep, payload_bytes);
  uint64_t offset = 1024;
  for (const std::string& segment : segments) {
    FP_CHECK(packer.Add({.data = segment, .offset = offset}).ok());
    offset += 4 + segment.size();
  }
  FP_CHECK(packer.Close(offset).ok());
  return records;
}

Rows RowsOf(const pb::SqlResult& result) {
  Rows rows;
  int column = 0;
  FP_CHECK(ForEachCell(result.cells(), [&](const SqlValue& value) {
             if (column == 0) rows.emplace_back();
             rows.back() += (column == 0 ? "" : "|") + std::visit(CellText(), value);
             column = (column + 1) % result.columns_size();
           }).ok());
  return rows;
}

const SqlEngine& SessionEngine() {
  static const SqlEngine engine(SessionSchema());
  return engine;
}

Rows DumpPart(PartReader& part) {
  Rows all;
  for (const std::string& name : RowsOf(Unwrap(SessionEngine().Run(part, "SELECT name FROM sqlite_master")))) {
    const Rows rows = RowsOf(Unwrap(SessionEngine().Run(part, fmt::format("SELECT '{0}', * FROM {0}", name))));
    all.insert(all.end(), rows.begin(), rows.end());
  }
  return all;
}

ImportedSession::ImportedSession(const std::vector<std::string>& records, const StoreOptions& options, size_t threads)
    : store_(Unwrap(Store::Open(directory_.path(), options))) {
  Pipeline pipeline(threads);
  const auto source = [&](const RecordPacker::Emit& emit) {
    for (const std::string& record : records) FP_RETURN_IF_ERROR(emit(record));
    return absl::OkStatus();
  };
  part_ = Unwrap(store_->ReadPart(PartKey(Unwrap(ImportSession(source, *store_, pipeline)))));
}

}  // namespace fleetprof
