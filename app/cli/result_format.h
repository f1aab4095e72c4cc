#pragma once

#include <nlohmann/json_fwd.hpp>

#include <string>

#include "app/flags/command.h"

namespace fleetprof {

enum class ResultFormat : uint8_t { kTable, kCsv, kJson };

Flag FormatFlag();
absl::StatusOr<ResultFormat> ReadFormat(const Arguments& arguments);

// One line, without a character that a terminal obeys.
std::string FormatJson(const nlohmann::ordered_json& answer);

// Both take an array of names, and an array of rows that are arrays.

// Aligned for people. Control characters are spelled out.
std::string FormatTable(const nlohmann::ordered_json& columns, const nlohmann::ordered_json& rows);
// With a header row, and text as AppendCsvText writes it.
std::string FormatCsv(const nlohmann::ordered_json& columns, const nlohmann::ordered_json& rows);
void AppendCsvRow(const nlohmann::ordered_json& row, std::string& out);

// A table whose columns from `first_amount` on are aligned as numbers, though they are text.
std::string FormatAmounts(const nlohmann::ordered_json& columns, const nlohmann::ordered_json& rows,
                          size_t first_amount);
// For people: "1.5 GB", "40%".
std::string FormatAmount(double value, std::string_view unit);

}  // namespace fleetprof
