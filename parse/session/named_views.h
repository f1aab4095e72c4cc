#pragma once

#include "store/schema/table.h"

namespace fleetprof {

// Adds what gathers several plugins' tables for people: views with names and Unix times in place of ids, and the
// sources of flame graphs.
void DeclareNamedViews(Schema& schema);

}  // namespace fleetprof
