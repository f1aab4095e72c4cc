#pragma once

#include "ingest/capture/formats/json/json_cursor.h"

namespace fleetprof {

// In each, the cursor is in the outermost object, at the value of `key`. They never give null.
using JsonFormat = MaybeReader(std::unique_ptr<JsonCursor> json, std::string key);

// With an empty key, the cursor is at the outermost array.
JsonFormat MakeChromeTraceReader;
JsonFormat MakeSpeedscopeReader;
JsonFormat MakeCpuProfileReader;

absl::Status NotATrace(std::string_view what);

}  // namespace fleetprof
