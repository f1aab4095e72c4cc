#include <nlohmann/json.hpp>

#include <fstream>

#include "base/files.h"
#include "ingest/agent/gpu/board.h"
#include "ingest/agent/gpu/drm_fdinfo.h"
#include "ingest/agent/gpu/idle_rest.h"
#include "ingest/agent/host/collector.h"
#include "ingest/agent/proc/rising_sum.h"
#include "ingest/machine/process_identity.h"
#include "ingest/machine/program_name.h"
#include "tests/support/fixtures.h"

namespace fleetprof::agent {
namespace {

using nlohmann::json;
using testing::Pair;

// In the shape of the reference data's expected.json.
json JsonOf(const std::optional<DrmClient>& client) {
  if (!client) return nullptr;
  json all = {
      {"driver", client->driver}, {"pdev", client->pdev}, {"client_id", *client->id}, {"resident_bytes", nullptr}};
  const auto is_resident = [](const auto& region) { return region.second.contains("resident"); };
  if (std::ranges::any_of(client->memory, is_resident)) all["resident_bytes"] = *DivideMemory({&*client}).at(0);
  for (const auto& [name, engine] : client->engines) {
    json& entry = all["engines"][name] = {{"capacity", engine.capacity}};
    if (engine.busy_ns) entry["busy_ns"] = *engine.busy_ns;
    if (engine.cycles) entry["cycles"] = *engine.cycles;
    if (engine.total_cycles) entry["total_cycles"] = *engine.total_cycles;
  }
  for (const auto& [region, kinds] : client->memory) {
    for (const auto& [kind, bytes] : kinds) all["memory_bytes"][region][kind] = bytes;
  }
  return all;
}

TEST(DrmClient, EachReferenceSampleGivesItsValues) {
  REFERENCE_OR_SKIP(directory, "gpu");
  const json expected = json::parse(std::ifstream(directory / "expected.json"));
  int samples = 0;
  for (const auto& file : std::filesystem::directory_iterator(directory / "fdinfo")) {
    EXPECT_EQ(JsonOf(DrmClient::Parse(Unwrap(ReadFile(file.path())))),
              expected.at("fdinfo/" + file.path().filename().string()));
    ++samples;
  }
  EXPECT_EQ(samples, 6);
}

DrmClient ClientWith(const std::string& lines) { return *DrmClient::Parse("drm-driver:\tx\n" + lines); }

TEST(DrmClient, LoadIsBusyTimeOrCyclesOverCapacity) {
  const DrmClient before = ClientWith(
      "drm-engine-render: 100 ns\ndrm-engine-video-enhance: 0 ns\ndrm-cycles-ccs: 50\ndrm-total-cycles-ccs: 9000\n");
  DrmClient now = ClientWith(
      "drm-engine-render: 350 ns\ndrm-engine-video-enhance: 1000 ns\ndrm-engine-capacity-video-enhance: 2\n"
      "drm-cycles-ccs: 450\ndrm-total-cycles-ccs: 9800\ndrm-engine-capacity-ccs: 4\ndrm-engine-new: 100 ns\n"
      "drm-cycles-render: 7\ndrm-maxfreq-render: 800 MHz\n");
  EXPECT_THAT(now.LoadSince(before, 1000),
              ElementsAre(Pair("ccs", 0.125), Pair("new", 0.1), Pair("render", 0.25), Pair("video-enhance", 0.5)));
}

TEST(DrmClient, ACounterThatDipsCountsNoTimeTwice) {
  DrmClient dipped = ClientWith("drm-engine-gfx: 300 ns\n");
  EXPECT_THAT(dipped.LoadSince(ClientWith("drm-engine-gfx: 500 ns\n"), 1000), ElementsAre(Pair("gfx", 0)));
  EXPECT_THAT(ClientWith("drm-engine-gfx: 600 ns\n").LoadSince(dipped, 1000), ElementsAre(Pair("gfx", 0.1)));
}

TEST(DrmClient, ASharedBufferCountsOnce) {
  // A compositor shares a buffer of 300 with one window, and one of 100 with another.
  const DrmClient compositor = ClientWith("drm-resident-vram: 410\ndrm-shared-vram: 400\n");
  const DrmClient large = ClientWith("drm-resident-vram: 320\ndrm-shared-vram: 300\ndrm-resident-gtt: 5\n");
  const DrmClient small = ClientWith("drm-total-vram: 130\ndrm-shared-vram: 100\n");
  const DrmClient silent = ClientWith("");
  EXPECT_THAT(DivideMemory({&compositor, &large, &small, &silent}),
              ElementsAre(10 + 200, 25 + 150, 30 + 50, std::nullopt));
}

TEST(IdleRest, AGpuThatStaysUpIsLeftAloneEverLessOften) {
  IdleRest rest;
  Nanos now = 0;
  const auto readings_until_a_rest = [&] {
    int readings = 0;
    for (now += kMinute; !rest.IsResting(now); ++readings) rest.NoteReading(true, 8 * kSecond, now += kSecond);
    EXPECT_TRUE(rest.IsResting(now + (7 * kSecond)) && !rest.IsResting(now + (8 * kSecond)));
    return readings;
  };
  EXPECT_EQ(readings_until_a_rest(), 5);
  EXPECT_EQ(readings_until_a_rest(), 20);
  rest.NoteAsleep();
  EXPECT_EQ(readings_until_a_rest(), 5);
  for (int i = 0; i < 100; ++i) rest.NoteReading(i % 5 != 0, 8 * kSecond, now += kSecond);
  EXPECT_FALSE(rest.IsResting(now));
}

TEST(ProgramOf, IsTheScriptAndNeverAnotherArgument) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"/usr/bin/python3.11 -uO -W ignore /jobs/train.py --key secret", "train.py"},
      {"python -X dev -m torch.distributed.run secret", "torch.distributed.run"},
      {"python3 -um vllm.server", "vllm.server"},
      {"python3 -c secret", ""},
      {"python3 - secret", ""},
      {"python3 --novel secret job.py", ""},
      {"bash -ec secret", ""},
      {"bash -s secret", ""},
      {"sh -e /etc/cron.daily/backup secret", "backup"},
      {"perl -e secret", ""},
      {"node --max-old-space-size=4096 -r hook server.js secret", "server.js"},
      {"node -e secret", ""},
      {"java -Dkey=secret -cp a.jar:b.jar org.example.Main secret", "org.example.Main"},
      {"java -Xmx1g -jar /opt/app.jar secret", "app.jar"},
      {"mysql secret", ""},
      {"", ""},
  };
  for (auto [line, program] : cases) {
    std::ranges::replace(line, ' ', '\0');
    EXPECT_EQ(ProgramOf(line), program) << line;
  }
}

TEST(ProcessStat, ReadsAnyNameAndRefusesACutLine) {
  const std::string line = "7 (a) S (b\n) 1) R 42 7 7 0 -1 4194304 1 0 2 0 30 12 0 0 20 0 5 0 9876 1000 10 0 0\n";
  const std::optional<ProcessStat> stat = ProcessStat::Parse(line);
  ASSERT_TRUE(stat);
  EXPECT_EQ(std::tie(stat->comm, stat->parent, stat->cpu_ticks, stat->threads, stat->start_ticks),
            std::tuple("a) S (b\n) 1", 42, 42, 5, 9876));
  for (size_t size = 0; size < line.find("9876"); ++size)
    EXPECT_FALSE(ProcessStat::Parse(line.substr(0, size))) << size;
}

TEST(ContainerIds, KnowsTheRuntimesGroups) {
  const std::string id(64, 'c');
  const std::string pod = "0d3c6e2a-1b7f-4c59-9a41-5e8d2f6b7c10";
  const std::vector<std::array<std::string, 3>> cases = {
      {"0::/system.slice/docker-" + id + ".scope\n", id, ""},
      {"12:memory:/docker/" + id + "\n0::/\n", id, ""},
      {"0::/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod0d3c6e2a_1b7f_4c59_9a41_5e8d2f6b7c10.slice/"
       "cri-containerd-" +
           id + ".scope\n",
       id, pod},
      {"4:cpu:/kubepods/besteffort/pod" + pod + "/" + id + "\n", id, pod},
      {"0::/system.slice/containerd.service/kubepods-pod0d3c6e2a_1b7f_4c59_9a41_5e8d2f6b7c10.slice:cri-containerd:" +
           id,
       id, pod},
      {"0::/machine.slice/libpod-" + id + ".scope/container\n", id, ""},
      {"0::/machine.slice/libpod-conmon-" + id + ".scope\n", "", ""},
      {"0::/lxc.payload.web/init.scope\n", "web", ""},
      {"0::/user.slice/user-1000.slice/podcast.service\n", "", ""},
  };
  for (const auto& [cgroups, container, pod_id] : cases) {
    const ContainerIds ids = ContainerIds::Parse(cgroups);
    EXPECT_EQ(std::tie(ids.container, ids.pod), std::tie(container, pod_id)) << cgroups;
  }
}

TEST(RisingSum, NeverFallsWhenADeviceIsResetOrGoes) {
  RisingSum<1> sum;
  const auto round = [&](const std::map<std::string, int64_t>& devices) {
    for (const auto& [name, value] : devices) sum.Add(name, {value});
    return sum.EndRound()[0];
  };
  EXPECT_EQ(round({{"a", 100}, {"b", 50}}), 150);
  EXPECT_EQ(round({{"a", 7}, {"b", 60}}), 167);
  EXPECT_EQ(round({{"a", 10}}), 170);
  EXPECT_EQ(round({{"a", 10}, {"b", 60}}), 170);
  EXPECT_EQ(round({{"a", 10}, {"b", 65}}), 175);
}

TEST(Collector, RefusesABatchMeantForASessionThatHasEnded) {
  Collector collector;
  const uint64_t session = collector.session();
  EXPECT_TRUE(collector.Add({{"p", "first"}}, session));
  EXPECT_EQ(collector.Take(/*end_session=*/true).segments.size(), 1);
  EXPECT_FALSE(collector.Add({{"p", "counts on first"}}, session));
  EXPECT_TRUE(collector.Add({{"p", std::string(Collector::kMaxBytes, 'x')}, {"p", ""}}, std::nullopt));
  const Collector::Taken taken = collector.Take(false);
  EXPECT_THAT(taken.segments, IsEmpty());
  EXPECT_EQ(taken.dropped, 2);
}

TEST(GpuBoard, ASilentSourcesGpuIsUnknownAndThenLost) {
  GpuBoard board;
  GpuReading reading("gpu0");
  reading.used_bytes = 5;
  board.Post("source", {.gpus = {reading}});
  EXPECT_EQ(board.Take(0).gpus.at(0).used_bytes, 5);
  EXPECT_THAT(board.Take(0).gpus, IsEmpty());
  for (int missed = 2; missed <= 10; ++missed) {
    board.Post("other", {.gpus = {GpuReading("gpu1")}});
    const GpuReading gpu = board.Take(0).gpus.at(0);
    EXPECT_EQ(gpu.used_bytes, std::nullopt);
    EXPECT_EQ(gpu.report.lost(), missed == 10);
  }
}

}  // namespace
}  // namespace fleetprof::agent
