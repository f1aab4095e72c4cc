#pragma once

#include "store/schema/table.h"

namespace fleetprof {

// Every table and view of a session.
const Schema& SessionSchema();

}  // namespace fleetprof
