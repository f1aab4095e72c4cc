#include <cstdint>
#include <cstdlib>

#include "tests/fuzz/targets.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const char* const target = std::getenv("FLEETPROF_FUZZ_TARGET");
  fleetprof::RunFuzzTarget(target != nullptr ? target : "container", {reinterpret_cast<const char*>(data), size});
  return 0;
}
