#pragma once

#include <string_view>

namespace fleetprof {

// Feeds any bytes to one target, which must neither crash nor hang. A target is a plugin's name, "container" for the
// reading of whole files, "stored-blocks" for a bucket's objects, or any other word for reading and decoding files. A
// plugin's input is payloads with
// "\xFF\xFE" between them; one that starts with 0xFD is a config.
void RunFuzzTarget(std::string_view target, std::string_view input);

}  // namespace fleetprof
