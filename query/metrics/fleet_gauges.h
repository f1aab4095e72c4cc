#pragma once

#include "query/metrics/families.h"
#include "query/metrics/metrics.h"

namespace fleetprof {

// Adds what a scrape says of the devices.
void AddFleet(const Answer<Fleet>& fleet, const MetricsOptions& options, Families& families);

}  // namespace fleetprof
