#include <elf.h>

#include "tests/support/fixtures.h"
#include "tests/support/wire_builder.h"

namespace fleetprof {
namespace {

std::string Hook(int nanos, int field, const std::string& body) { return Sub(1, Num(2, nanos) + Sub(field, body)); }
std::string At(int pid, int64_t address) { return Num(1, pid) + Num(2, pid) + Num(3, address); }
ImportedSession ImportHooks(const std::string& events) {
  return ImportedSession({MakeSegment("nativehook_config", Sub(23, "boot")), MakeSegment("nativehook", events)});
}

constexpr char kHookRows[] =
    "SELECT event_type, start_ts, dur, heap_size, all_heap_size, current_size_dur FROM native_hook";
constexpr char kFrameRows[] =
    "SELECT callchain_id, depth, s.data, f.data, vaddr FROM native_hook_frame n JOIN data_dict s ON s.id = symbol_id "
    "JOIN data_dict f ON f.id = file_id ORDER BY n.id";

TEST(NativehookPlugin, MatchesReleasesByProcessFamilyAndAddressInOrderOfTime) {
  ImportedSession session =
      ImportHooks(Hook(5, 4, At(1, 64)) + Hook(1, 3, At(1, 64) + Num(4, 10)) + Hook(2, 3, At(2, 64) + Num(4, 20)) +
                  Hook(3, 16, At(1, 64) + Num(4, 2) + Num(6, 7)) + Hook(6, 4, At(1, 64)) +
                  Hook(7, 3, At(2, 64) + Num(4, 5)) + Hook(8, 16, Num(4, 0)));
  EXPECT_THAT(session.Query(kHookRows),
              ElementsAre("AllocEvent|1|4|10|10|1", "AllocEvent|2|NULL|20|30|3", "GPU_VK_Alloc_Event|3|NULL|7|7|0",
                          "FreeEvent|5|NULL|10|20|2", "AllocEvent|7|NULL|5|5|0"));
  EXPECT_THAT(session.Query("SELECT pid, group_concat(value) FROM track t JOIN process USING (ipid) JOIN track_sample "
                            "ON track_id = t.id GROUP BY t.id"),
              ElementsAre("1|10,0", "2|20,5", "1|7"));
  EXPECT_THAT((std::array{session.Lost("unmatched_releases"), session.Lost("unseen_releases"),
                          session.Lost("unsupported_events")}),
              testing::Each(1));
}

TEST(NativehookPlugin, AMappingEndsWhenItsLastPageIsUnmapped) {
  ImportedSession session =
      ImportHooks(Hook(1, 5, At(1, 4096) + Num(5, 12288)) + Hook(0, 7, Num(1, 4096) + Num(2, 12288) + Sub(3, "tag")) +
                  Hook(2, 6, At(1, 8192) + Num(4, 4096)) + Hook(4, 6, At(1, 0) + Num(4, 99999)));
  EXPECT_THAT(session.Query(kHookRows), ElementsAre("MmapEvent|1|3|12288|12288|1", "MunmapEvent|2|NULL|4096|8192|2",
                                                    "MunmapEvent|4|NULL|8192|0|0"));
  EXPECT_THAT(session.Query("SELECT data FROM native_hook JOIN data_dict d ON d.id = sub_type_id"),
              ElementsAre("tag", "tag", "tag"));
}

TEST(NativehookPlugin, InternedStacksServeEventsAndStatistics) {
  const std::string definitions =
      Hook(0, 8, Num(1, 1) + Sub(2, "/system/lib64/libc++.so")) + Hook(0, 9, Num(1, 1) + Sub(2, "new")) +
      Hook(0, 13, Num(1, 5) + Sub(2, Num(7, 1) + Num(8, 1))) + Hook(0, 10, Num(1, 3) + Sub(2, "worker")) +
      Hook(0, 13, Num(1, 6) + Sub(2, Num(1, 9) + Sub(3, "main") + Sub(4, "/app") + Num(5, 16) + Num(6, 1))) +
      Hook(0, 14, Num(1, 40) + Sub(2, "\x05\x06"));
  const auto totals = [](int nanos, int stack, int allocated, int released) {
    return Hook(nanos, 15, Num(1, 1) + Num(2, stack) + Num(6, allocated) + Num(7, released));
  };
  ImportedSession session =
      ImportHooks(definitions + Hook(1, 3, At(2, 64) + Num(6, 3) + Num(7, 40)) + Hook(2, 3, At(2, 65) + Num(7, 41)) +
                  totals(3, 40, 100, 30) + totals(4, 42, 5, 5) + totals(5, 40, 100, 100));
  EXPECT_THAT(session.Query(kFrameRows + std::string(" LIMIT 2")),
              ElementsAre("1|0|main|/app|0x11", "1|1|new|/system/lib64/libc++.so|NULL"));
  EXPECT_THAT(session.Query("SELECT callchain_id, data, name FROM native_hook h JOIN thread USING (itid) LEFT JOIN "
                            "data_dict d ON d.id = last_symbol_id ORDER BY h.id"),
              ElementsAre("1|main|worker", "-1|NULL|worker"));
  EXPECT_THAT(session.Query("SELECT ts, apply_size, release_size, data FROM native_hook_statistic JOIN data_dict d ON "
                            "d.id = last_lib_id"),
              ElementsAre("3|100|30|/app", "5|100|100|/app"));
  EXPECT_THAT(
      session.Query(
          "SELECT value FROM track t JOIN process USING (ipid) JOIN track_sample ON track_id = t.id WHERE pid = 1"),
      ElementsAre("70", "0"));
}

TEST(NativehookPlugin, SizesInAStackAreNoFramesAndScriptFramesAreFoundByTheirIds) {
  ImportedSession session =
      ImportHooks(Hook(0, 13, Num(1, 3) + Sub(2, Sub(3, "onClick"))) +
                  Hook(0, 14, Num(1, 1) + Num(3, (int64_t{-1} << 40) | 64) + Num(3, (int64_t{-2} << 40) | 3)) +
                  Hook(1, 3, At(7, 64) + Num(7, 1)));
  EXPECT_THAT(session.Query(kFrameRows), ElementsAre("1|0|onClick||NULL"));
}

TEST(NativehookPlugin, AnEventKeepsTheMeaningThatItsIdsHadAtTheTime) {
  const auto allocate = [](int n, const std::string& symbol) {
    return Hook(0, 13, Num(1, 1) + Sub(2, Sub(3, symbol))) + Hook(0, 14, Num(1, 1) + Num(2, 1)) +
           Hook(n, 3, At(7, n) + Num(7, 1));
  };
  EXPECT_THAT(ImportHooks(allocate(1, "old") + allocate(2, "new"))
                  .Query("SELECT data FROM native_hook h JOIN data_dict d ON d.id = last_symbol_id ORDER BY h.id"),
              ElementsAre("old", "new"));
}

TEST(NativehookPlugin, RawAddressesAreNamedFromTheDevicesSymbolTables) {
  const Elf64_Sym symbol{.st_name = 1, .st_info = STT_FUNC, .st_value = 0x5100, .st_size = 0x20};
  const std::string table = Num(1, 1) + Num(2, 0x5000) + Num(3, 0x1000) + Num(4, sizeof(symbol)) +
                            Sub(5, std::string(reinterpret_cast<const char*>(&symbol), sizeof(symbol))) +
                            Sub(6, std::string("\0_ZN1a1bEi", 10));
  ImportedSession session = ImportHooks(
      Hook(0, 8, Num(1, 1) + Sub(2, "/lib.so")) +
      Hook(0, 11, Num(1, 7) + Num(2, 0x9000) + Num(3, 0xA000) + Num(4, 0x1000) + Num(5, 1)) + Hook(0, 12, table) +
      Hook(0, 14, Num(1, 1) + Num(3, 0x9104) + Num(3, 0x9120) + Num(3, 0xA000)) + Hook(1, 3, At(7, 64) + Num(7, 1)));
  EXPECT_THAT(session.Query(kFrameRows), ElementsAre("1|0|unknown 0xa000||NULL", "1|1|/lib.so+0x5120|/lib.so|0x5120",
                                                     "1|2|a::b(int)|/lib.so|0x5104"));
}

}  // namespace
}  // namespace fleetprof
