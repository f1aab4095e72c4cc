#include "ingest/profile/profile_encoder.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

std::string ProfileSegment(const std::string& text) {
  return MakeSegment("fleetprof.profile", Encode<pb::ProfileData>(R"(
      clock: BOOT value_types { type: 'samples' unit: 'count' }
      value_types { type: 'cpu' unit: 'nanoseconds' event: 'sw-cpu-clock' })" +
                                                                  text));
}

std::string ProfileDefinitions() {
  return R"(
    files { id: 1 path: '/lib/libfoo.so' build_id: 'abcd' } files { id: 2 path: '/bin/app' }
    frames { id: 3 file: 2 function: 'main' ip: 0x5010 address: 0x1010 function_address: 0x1000 }
    frames { id: 4 file: 1 ip: 0x7a2b address: 0x1a2b }
    frames { id: 5 file: 2 function: 'leaf' ip: 0x5104 address: 0x1104 function_address: 0x1100 }
    stacks { id: 6 frames: [ 3, 4, 5 ] } threads { id: 7 pid: 10 tid: 11 name: 'worker' process_name: 'app' })";
}

TEST(ProfilePlugin, FillsSmartPerfsTablesSoThatTheyJoin) {
  ImportedSession session({ProfileSegment(ProfileDefinitions() + R"(
      samples { stack: 6 thread: 7 cpu: 0 time: 100 values: [ 1, 50 ] } samples { stack: 6 time: 20 values: [ 1, 50 ] }
      lost_samples: 4 lost_notes: 5)")});
  EXPECT_THAT(session.Query("SELECT s.*, report_type, report_value FROM perf_sample s "
                            "JOIN perf_report r ON r.id = event_type_id"),
              ElementsAre("0|1|100|11|50|0|100|0|-|config_name|sw-cpu-clock",
                          "1|1|120|NULL|50|0|120|NULL|-|config_name|sw-cpu-clock"));
  EXPECT_THAT(
      session.Query("SELECT depth, ip, vaddr_in_file, offset_to_vaddr, data, symbol, path FROM perf_callchain c "
                    "JOIN data_dict d ON d.id = name "
                    "JOIN perf_files f ON f.file_id = c.file_id AND serial_id = symbol_id ORDER BY depth"),
      ElementsAre("0|20496|4096|16|main|main|/bin/app", "1|31275|6699|0|libfoo.so+0x1a2b|NULL|/lib/libfoo.so",
                  "2|20740|4352|4|leaf|leaf|/bin/app"));
  EXPECT_THAT(session.Query("SELECT * FROM perf_thread"), ElementsAre("0|10|10|app", "1|11|10|worker"));
  EXPECT_THAT(session.Query("SELECT ts, type, unit, callchain_id, pid, process, value FROM perf_value"),
              ElementsAre("100|samples|count|1|10|app|1", "100|cpu|nanoseconds|1|10|app|50",
                          "120|samples|count|1|NULL|NULL|1", "120|cpu|nanoseconds|1|NULL|NULL|50"));
  EXPECT_THAT(session.Query("SELECT * FROM perf_frame WHERE depth = 1"),
              ElementsAre("1|1|libfoo.so+0x1a2b|/lib/libfoo.so|abcd"));
  EXPECT_EQ(session.Lost("profile_samples_lost"), 4);
  EXPECT_EQ(session.Lost("profile_notes_lost"), 5);
}

TEST(ProfilePlugin, ANewScopeForgetsIdsButNotStacks) {
  const std::string sample = " samples { stack: 6 thread: 7 values: [ 1, 1 ] }";
  ImportedSession session({ProfileSegment("scope: 1" + ProfileDefinitions()), ProfileSegment("scope: 1" + sample),
                           ProfileSegment("scope: 2" + sample),
                           ProfileSegment("scope: 3" + ProfileDefinitions() + sample)});
  EXPECT_THAT(session.Query("SELECT callchain_id, thread_id FROM perf_sample"), ElementsAre("1|11", "2|NULL", "1|11"));
  EXPECT_THAT(session.Query("SELECT callchain_id, name FROM perf_frame"),
              ElementsAre("1|main", "1|libfoo.so+0x1a2b", "1|leaf", "2|[unknown]"));
  EXPECT_THAT(session.Query("SELECT count(*) FROM perf_files"), ElementsAre("3"));
  EXPECT_EQ(session.Lost("undefined_stacks"), 1);
}

TEST(ProfilePlugin, ASampleWithTooFewValuesMakesItsSegmentMalformed) {
  ImportedSession session({ProfileSegment(ProfileDefinitions() + " samples { stack: 6 values: [ 1 ] }")});
  EXPECT_THAT(session.Query("SELECT * FROM perf_frame"), IsEmpty());
  EXPECT_EQ(session.Lost("malformed_segments"), 1);
}

TEST(ProfileEncoder, DefinesAStackOnceAndCanRepeatItForAnotherSession) {
  ProfileEncoder encoder(pb::ProfileData::BOOT);
  encoder.AddValueType("samples", "count", "");
  const auto sample = [&](int64_t count) {
    const std::array frames = {encoder.Frame({.function = "inner"}), encoder.Frame({.function = "outer"})};
    encoder.Add({.frames = frames, .values = {&count, 1}});
    return encoder.TakeMessage();
  };
  EXPECT_THAT(sample(1), HasSubstr("inner"));
  const std::string second = sample(2);
  EXPECT_THAT(second, testing::Not(HasSubstr("inner")));
  ImportedSession session({MakeSegment("fleetprof.profile", encoder.definitions() + second)});
  EXPECT_THAT(session.Query("SELECT name, value FROM perf_value JOIN perf_frame USING (callchain_id) ORDER BY depth"),
              ElementsAre("outer|2", "inner|2"));
}

}  // namespace
}  // namespace fleetprof
