#pragma once

#include <string>

#include "base/files.h"
#include "base/json_writer.h"
#include "query/sql/cells.h"

namespace fleetprof {

// RFC 4180. NULL is an empty field, and empty text is "". Text that a spreadsheet would take for a formula gets an
// apostrophe in front, and what would steer a terminal is spelled out as by Printable. Tabs and line ends stay.
void AppendCsvText(std::string_view raw, std::string& out);

// Writes a result as its rows come. For one thread at a time.
class ResultWriter {
 public:
  enum class Format : uint8_t {
    // {"columns": [...], "rows": [[...]], ...}
    kJson,
    // A line {"columns": [...]}, one for each row, and one with the other members.
    kJsonLines,
    // For spreadsheets.
    kCsv,
  };

  ResultWriter(Format format, ByteSink sink) : format_(format), sink_(std::move(sink)) {}

  absl::Status Add(const pb::SqlResult& rows);
  // Add must have been called. CSV has no place for the members.
  absl::Status Finish(const std::function<void(JsonWriter&)>& write_members);

 private:
  void Begin(const pb::SqlResult& header);
  void AddRow(const SqlRow& row);

  const Format format_;
  const ByteSink sink_;
  bool has_columns_ = false;
  bool has_rows_ = false;
  JsonWriter json_;
  std::string out_;
};

}  // namespace fleetprof
