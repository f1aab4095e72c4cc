#include "proto/hiprofiler/memory.pb.h"
#include "tests/support/fixtures.h"

namespace fleetprof {
namespace {

std::string Memory(const std::string& text, int64_t seconds = 1) {
  return MakeSegment("memory-plugin", Encode<hiprofiler::MemoryData>(text), seconds);
}

constexpr char kProcessMeasures[] =
    "SELECT pid, f.name, ts / 1000000000, dur / 1000000000, value FROM process_measure m "
    "JOIN process_measure_filter f ON f.id = filter_id JOIN process USING (ipid) ";

TEST(MemoryPlugin, ProcessSamplesRunToTheNextAndOptionalOnesNeedPresence) {
  ImportedSession session(
      {Memory("processes {pid: 7 name: 'a' vm_rss_kb: 10 oom_score_adj: -900} processes {pid: 7 gl_pss_kb: 0}", 1),
       Memory("processes {pid: 7 name: 'a' vm_rss_kb: 20}", 4)});
  EXPECT_THAT(session.Query(kProcessMeasures +
                            std::string("WHERE f.name IN ('mem.rss', 'mm.oom_score_adj', 'mem.gl_pss') ORDER BY 2, 3")),
              ElementsAre("7|mem.gl_pss|1|NULL|0", "7|mem.rss|1|3|10", "7|mem.rss|4|NULL|20",
                          "7|mm.oom_score_adj|1|3|-900", "7|mm.oom_score_adj|4|NULL|0"));
  EXPECT_THAT(session.Query("SELECT count(*) FROM process_measure"), ElementsAre("19"));
}

TEST(MemoryPlugin, APidThatReturnsUnderAnotherNameIsANewProcess) {
  ImportedSession session({Memory("processes {pid: 7 name: 'spawn' vm_rss_kb: 1}", 1),
                           Memory("processes {pid: 7 name: 'app' vm_rss_kb: 2}", 2),
                           Memory("processes {pid: 8 name: 'x'}", 3),
                           Memory("processes {pid: 7 name: 'other' vm_rss_kb: 4}", 4)});
  EXPECT_THAT(
      session.Query("SELECT p.name, group_concat(value) FROM process p JOIN process_measure_filter f USING (ipid) "
                    "JOIN process_measure ON filter_id = f.id WHERE pid = 7 AND f.name = 'mem.rss' GROUP BY p.id"),
      ElementsAre("app|1,2", "other|4"));
}

TEST(MemoryPlugin, SystemCountersAppearOnlyWhenReported) {
  ImportedSession session(
      {Memory("meminfo {key: 3 value: 5} meminfo {key: 99} vmeminfo {key: 38 value: 6} vmeminfo {key: 128 value: 7}",
              1),
       Memory("gpu_limit_size: 8 gpu_used_size: 9", 2)});
  EXPECT_THAT(
      session.Query(
          "SELECT f.type, name, value FROM sys_mem_measure JOIN sys_event_filter f ON f.id = filter_id ORDER BY value"),
      ElementsAre("sys_memory_filter|sys.mem.zram|0", "sys_memory_filter|sys.mem.avaiable|5",
                  "sys_virtual_memory_filter|sys.virtual.mem.vmeminfo.pgpgin|6",
                  "sys_virtual_memory_filter|sys.virtual.mem.workingset.restore|7",
                  "sys_memory_filter|sys.mem.gpu.limit|8", "sys_memory_filter|sys.mem.gpu.used|9"));
  EXPECT_EQ(session.Lost("invalid_samples"), 1);
}

TEST(MemoryPlugin, GpuContextsAreRowsAndTheirSumsAreTracks) {
  ImportedSession session(
      {Memory(R"(gpus {gpu_name: 'mali0' all_gpu_size: 1000 contexts {addr: 'a' pid: 5 tid: 6 used_gpu_size: 100}
      contexts {addr: 'b' pid: 9 tid: 9 used_gpu_size: 400} contexts {addr: 'c' pid: 5 tid: 5 used_gpu_size: 200}}
      gpus {gpu_name: 'idle'})")});
  EXPECT_THAT(SessionEngine().ColumnsOf("memory_process_gpu"),
              ElementsAre("id", "ts", "gpu_name_id", "all_gpu_size", "addr", "ipid", "itid", "used_gpu_size"));
  EXPECT_THAT(session.Query("SELECT ts, data, all_gpu_size, addr, p.pid, tid, used_gpu_size FROM memory_process_gpu g "
                            "JOIN process p USING (ipid) "
                            "JOIN thread USING (itid) JOIN data_dict d ON d.id = gpu_name_id ORDER BY g.id"),
              ElementsAre("1000000000|mali0|1000|a|5|6|100", "1000000000|mali0|1000|b|9|9|400",
                          "1000000000|mali0|1000|c|5|5|200"));
  EXPECT_THAT(session.Query("SELECT t.name, pid, value FROM track t JOIN track_sample ON track_id = t.id LEFT JOIN "
                            "process USING (ipid) ORDER BY value"),
              ElementsAre("gpu.memory.used|NULL|0", "gpu.memory.process|5|300", "gpu.memory.process|9|400",
                          "gpu.memory.used|NULL|1000"));
}

TEST(MemoryPlugin, AWindowGetsItsFirstOwnerEvenIfThatComesAfterAFlush) {
  const std::vector<std::string> segments = {
      Memory(
          R"(windows {window_name: 'w' id: 3 gpu_purgeable_size: 8 modules {module_name: 'm' categories {category_name: 'c' size: 10 entry_num: 2}
                categories {category_name: 'd' size: 5}}} windows {window_name: 'stray' modules {categories {size: 1}}})"),
      Memory("window_owners {window_name: 'w' pid: 44} window_owners {window_name: 'w' pid: 55}")};
  ImportedSession session(MakeRecords(MakeSessionHeader("s"), segments, 16), {.memory_budget_bytes = 1});
  EXPECT_THAT(session.Query("SELECT window_id, data, size, count, purgeable_size, pid FROM memory_window_gpu w JOIN "
                            "data_dict d ON d.id = category_name_id "
                            "LEFT JOIN process USING (ipid) ORDER BY w.id"),
              ElementsAre("3|c|10|2|8|44", "3|d|5|0|8|44", "0||1|0|0|NULL"));
  EXPECT_THAT(
      session.Query("SELECT pid, value FROM track t JOIN track_sample ON track_id = t.id JOIN process USING (ipid)"),
      ElementsAre("44|15"));
}

TEST(MemoryPlugin, SharedBuffersAreFlaggedSoThatEachCountsOnce) {
  const std::string sample = R"(
      processes {pid: 1 name: 'first' smaps {path: '/dev/ashmem/x' pss: 3 swap_pss: 4} smaps {path: '/other' pss: 50}}
      ashmem {pid: 2 id: 1 time: 5} ashmem {pid: 1 id: 1 time: 5} ashmem {pid: 1 id: 1 time: 5} ashmem {pid: 2 id: 1 time: 6}
      dma {name: 'composer_host' pid: 3 ino: 1} dma {name: 'render_service' pid: 4 ino: 1} dma {name: 'render_service' pid: 4 ino: 1}
      dma {name: 'render_service' pid: 4 ino: 2} dma {name: 'app' pid: 5 ino: 2} dma {name: 'app2' pid: 6 ino: 2 size: 9 buf_name: 'b'})";
  ImportedSession session({Memory(sample, 1), Memory(sample, 2)});
  EXPECT_THAT(session.Query("SELECT flag, pss FROM memory_ashmem WHERE ts = 2e9"),
              ElementsAre("2|NULL", "0|7", "1|7", "0|NULL"));
  EXPECT_THAT(session.Query("SELECT flag FROM memory_dma WHERE ts = 2e9"), ElementsAre("2", "0", "1", "2", "0", "0"));
}

TEST(MemoryPlugin, MappingsKeepTheirColumnsApartAndAreClassified) {
  const std::string config = MakeSegment("memory-plugin_config", Encode<hiprofiler::MemoryConfig>("pid: [12, 13]"));
  ImportedSession session({config, Memory(R"(processes {
      smaps {start_addr: 'a0' end_addr: 'b0' permission: 'r-xp' path: '/system/lib/libc.so' size: 1 rss: 2 pss: 3 reside: 4.5 dirty: 5 swapper: 6
             private_clean: 7 private_dirty: 8 shared_clean: 9 shared_dirty: 10 swap: 11 swap_pss: 12}
      smaps {permission: 'rw-p' path: '/data/app/x/liba.so'} smaps {path: ' [stack] '} smaps {path: '[anon:dalvik-main space]'}
      smaps {path: '[anon:dalvik-LinearAlloc]'} smaps {path: '/system/fonts/a.ttf'} smaps {} smaps {path: '[anon:what]'} smaps {path: '/dev/mali0'}})")});
  EXPECT_THAT(
      session.Query("SELECT start_addr, virtaul_size, resident_size, pss, reside, dirty, swapper, private_clean, "
                    "private_dirty, shared_clean, "
                    "shared_dirty, swap, swap_pss, pid FROM smaps s JOIN process p ON p.id = s.ipid WHERE s.id = 0"),
      ElementsAre("0xa0|1|2|3|4.5|5|6|7|8|9|10|11|12|12"));
  EXPECT_THAT(session.Query("SELECT group_concat(type) FROM smaps"), ElementsAre("0,3,5,6,7,12,4,8,10"));
  EXPECT_THAT(session.Query("SELECT trace_source, key, pid FROM trace_config JOIN process ON ipid = value"),
              ElementsAre("memory_config|ipid|12", "memory_config|ipid|13"));
  EXPECT_THAT(session.Query("SELECT * FROM process_measure"), IsEmpty());
}

TEST(MemoryPlugin, ReadsTheMappingsOfOpenHarmony3) {
  const std::string line = "7f00-7f10 r-xp 00000000 fd:00 42    /system/bin/a b";
  const std::string mapping = fmt::format("\x0a{}{}\x10\x08\x18\x02\x20\x01", static_cast<char>(line.size()), line);
  const std::string process = fmt::format("\x08\x05\x62{}{}", static_cast<char>(mapping.size()), mapping);
  ImportedSession session({MakeSegment("/data/local/tmp/libmemdataplugin.z.so",
                                       fmt::format("\x0a{}{}", static_cast<char>(process.size()), process))});
  EXPECT_THAT(session.Query("SELECT end_addr, data, virtaul_size, resident_size, pss, reside, swap FROM smaps JOIN "
                            "data_dict d ON d.id = path_id"),
              ElementsAre("0x7f10|/system/bin/a b|8|2|1|25|NULL"));
}

TEST(MemoryPlugin, RenderServiceTables) {
  ImportedSession session(
      {Memory("images {size: 1 type: 'pixelmap' pid: 2 surface_name: 's'} render_cpu {total_cpu_memory_size: 3} "
              "channels {channel: 'tex' total_memory_size: 4}")});
  EXPECT_THAT(session.Query("SELECT pid, start_ts, mem_size, data FROM memory_rs_image JOIN process USING (ipid) JOIN "
                            "data_dict d ON d.id = type_id"),
              ElementsAre("2|1000000000|1|pixelmap"));
  EXPECT_THAT(session.Query("SELECT c.total_size, data, p.total_size FROM memory_cpu c, memory_profile p JOIN "
                            "data_dict d ON d.id = channel_id"),
              ElementsAre("3|tex|4"));
}

}  // namespace
}  // namespace fleetprof
