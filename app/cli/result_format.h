#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "app/flags/command.h"

namespace fleetprof {

enum class ResultFormat : uint8_t { kTable, kCsv, kJson };

Flag FormatFlag();
absl::StatusOr<ResultFormat> ReadFormat(const Arguments& arguments);

// Both take an array of names, and an array of rows that are arrays.

// Aligned for people. Control characters are spelled out.
std::string FormatTable(const nlohmann::ordered_json& columns, const nlohmann::ordered_json& rows);
// RFC 4180, with a header row. NULL is an empty field, and empty text is "".
std::string FormatCsv(const nlohmann::ordered_json& columns, const nlohmann::ordered_json& rows);

}  // namespace fleetprof
