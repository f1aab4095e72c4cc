#include "base/files.h"
#include "parse/plugins/registry.h"
#include "tests/fuzz/targets.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

TEST(FuzzCorpus, CoversEveryDecoderAndReplaysWithoutACrash) {
  std::vector<std::string_view> targets = {"container", kTextTracePlugin, "chrome-json", "cpuprofile", "speedscope",
                                           "perfetto",  "perf-data",      "perf-script", "nvidia-smi", "stored-blocks"};
  for (const Plugin& plugin : Plugins()) targets.push_back(plugin.names.front());
  for (const std::string_view target : targets) {
    size_t inputs = 0;
    for (const auto& file :
         std::filesystem::directory_iterator(std::filesystem::path(FLEETPROF_SOURCE) / "tests/fuzz/corpus" / target)) {
      RunFuzzTarget(target, Unwrap(ReadFile(file.path())));
      ++inputs;
    }
    EXPECT_GT(inputs, 0) << target;
  }
}

}  // namespace
}  // namespace fleetprof
