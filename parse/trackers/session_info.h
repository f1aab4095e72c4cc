#pragma once

#include <optional>
#include <string_view>

#include "parse/trackers/clock_tracker.h"
#include "store/write/part_writer.h"

namespace fleetprof {

// Fills the small tables that describe a session: meta, trace_config and datasource_clockid.
class SessionInfo {
 public:
  explicit SessionInfo(PartWriter& part);

  static void Declare(Schema& schema);

  void AddConfig(std::string_view source, std::string_view key, std::string_view value);
  void AddConfig(std::string_view source, std::string_view key, int64_t value) {
    AddConfig(source, key, std::to_string(value));
  }
  void AddSource(std::string_view plugin, Clock clock);
  void NoteTextTrace();
  void Finish(uint64_t bytes, const std::optional<TimeRange>& range);

 private:
  RowId AddMeta(std::string_view name, std::string_view value);

  PartWriter& part_;
  RowId source_type_row_;
};

}  // namespace fleetprof
