#pragma once

#include <nlohmann/json_fwd.hpp>

#include "base/status.h"

namespace fleetprof::duck {

// Takes what json_serialize_sql has made of the user's text, and passes only one SELECT that reaches nothing but
// tables. The database is locked as well; this refuses before anything is bound, and says why.
absl::Status CheckStatement(const nlohmann::json& parsed);

}  // namespace fleetprof::duck
