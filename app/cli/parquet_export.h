#pragma once

#include "app/flags/command.h"

namespace fleetprof {

// `export --format parquet`: makes the directory --output a copy of the chosen sessions' rows of the fleet tables.
// Returns kPartial if some could not be brought up to date; those keep the files that they had.
absl::StatusOr<Exit> ExportParquet(const Arguments& arguments);

}  // namespace fleetprof
