// One capture may be stored several times: as it grew, cut short, or under several names. It must count once, and two
// captures that only share a name must both count.
#pragma once

#include "query/read/planner.h"

namespace fleetprof {

// Of the instances of one id, which may not be none: the one that came last, unless another holds all of it.
PlannedSession& NewestInstance(std::vector<PlannedSession>& instances);

// Leaves out each session of which another holds everything, with a warning.
void DropCopies(Plan& plan);

}  // namespace fleetprof
