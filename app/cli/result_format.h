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
void AppendCsvRow(const nlohmann::ordered_json& row, std::string& out);

// A table whose columns from `first_amount` on are aligned as numbers, though they are text.
std::string FormatAmounts(const nlohmann::ordered_json& columns, const nlohmann::ordered_json& rows,
                          size_t first_amount);
// For people: "1.5 GB", "40%".
std::string FormatAmount(double value, std::string_view unit);

}  // namespace fleetprof
