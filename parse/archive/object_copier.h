#pragma once

#include "store/bucket/object_format.h"
#include "store/store.h"

namespace fleetprof {

// Adds to `writer` an object's parts, but for those that the store has marked as unwanted; and the operators' deletions
// that explain their absence. kDataLoss if the object is shorter than its index says.
absl::Status CopyWhatIsWanted(Store& store, const Bucket::Object& object, const pb::ObjectIndex& index,
                              ObjectWriter& writer);

}  // namespace fleetprof
