// The tables that SQL over the whole fleet sees. Their rows come from tracks, from the plan, or from a FleetRows.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace fleetprof {

enum class FleetType : uint8_t { kBigint, kDouble, kVarchar, kTimestamp, kList, kMap };
// As DuckDB spells it.
std::string_view NameOf(FleetType type);

struct FleetColumn {
  std::string_view name;
  FleetType type;
  std::string_view doc;
};

struct FleetTable {
  enum class Source : uint8_t { kDevices, kSessions, kSamples, kGpuMemory, kRows };

  std::string_view name;
  Source source;
  std::string_view doc;
  std::vector<FleetColumn> columns;
};

const std::vector<FleetTable>& FleetTables();
// As Markdown.
std::string DocumentFleetTables();

}  // namespace fleetprof
