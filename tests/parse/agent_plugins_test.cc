#include "proto/agent.pb.h"
#include "proto/hiprofiler/memory.pb.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

std::string Identity(const std::string& fields, int second) {
  return MakeSegment("fleetprof.processes", Encode<pb::ProcessList>("processes { pid: 7 " + fields + " }"), second);
}
std::string Resident(int kb, int second) {
  const std::string text = fmt::format("processes {{ pid: 7 vm_rss_kb: {} }}", kb);
  return MakeSegment("memory-plugin", Encode<hiprofiler::MemoryData>(text), second);
}

TEST(ProcessList, ALaterStartUnderTheSameNameIsAnotherProcess) {
  ImportedSession session({Identity("start_ns: 10 name: 'job' container: 'c' pod: 'p'", 1), Resident(100, 1),
                           Identity("start_ns: 20 name: 'job'", 2), Identity("start_ns: 10 name: 'late'", 2),
                           Resident(200, 2)});
  EXPECT_THAT(session.Query("SELECT pid, i.name, start_ts, container, pod, value FROM process_identity i JOIN track t "
                            "USING (ipid) JOIN track_sample ON track_id = t.id WHERE t.name = 'mem.rss' ORDER BY ts"),
              ElementsAre("7|job|10|c|p|100", "7|job|20|NULL|NULL|200"));
}

TEST(GpuReport, WhatIsNotSetHasNoSampleAndZeroHasOne) {
  const std::string report = Encode<pb::GpuReport>(
      "gpus { id: 'a' model: 'M' load_percent: 0 temperature_celsius: nan } gpus { id: 'b' lost: true } bad_samples: "
      "2");
  const std::string memory = Encode<hiprofiler::MemoryData>(
      "gpus { gpu_name: 'a' all_gpu_size: 18446744073709551615 contexts { pid: 7 used_gpu_size: 5 } }");
  ImportedSession session({MakeSegment("fleetprof.gpu", report), MakeSegment("memory-plugin", memory)});
  EXPECT_THAT(session.Query("SELECT name, l.value, s.value FROM track t JOIN track_label l ON l.track_id = t.id "
                            "JOIN track_sample s ON s.track_id = t.id ORDER BY 1, 2"),
              ElementsAre("gpu.memory.process|a|5", "gpu.up|a|1", "gpu.up|b|0", "gpu.utilisation|a|0"));
  EXPECT_THAT(session.Query("SELECT * FROM gpu"), ElementsAre("a|M|NULL|NULL", "b|NULL|NULL|NULL"));
  EXPECT_THAT(session.Query("SELECT all_gpu_size FROM memory_process_gpu"), ElementsAre("NULL"));
  EXPECT_EQ(session.Lost("invalid_samples"), 3);
}

}  // namespace
}  // namespace fleetprof
