// Stores without workers, Kafka or HTTP, which a test fills by hand and lets fail at will.
#pragma once

#include <atomic>

#include "query/query_service.h"
#include "query/series/series_reader.h"
#include "tests/support/fixtures.h"

namespace fleetprof {

inline constexpr char kFakeCounter[] = "gpu.memory.process";
// A midnight.
inline constexpr Nanos kFakeEpoch = 20'000 * kDay;

struct FakeSample {
  Nanos time;
  int pid;
  int gpu;
  int64_t value;
};

struct FakeSession {
  std::string id;
  std::string device = "phone";
  // In order of time, and not none. Those of one time are a snapshot.
  std::vector<FakeSample> samples = {{kFakeEpoch, 1, 0, 1}};
  pb::PartInfo::State state = pb::PartInfo::CLOSED;
  uint64_t first_record = 0;
  uint64_t last_record = 0;
  std::string build;
  std::string unit = "bytes";
  uint64_t held_back_events = 0;

  pb::PartInfo Describe() const;
};

class FakeSource final : public BlockSource {
 public:
  explicit FakeSource(const std::string& name);

  // It replaces a copy that is there.
  void Write(const FakeSession& session);
  void Delete(const FakeSession& session);
  void Restart();
  Store& store() { return *store_; }

  std::string name() const override { return worker_.id(); }
  const pb::WorkerAnnouncement& worker() const override { return worker_; }
  absl::StatusOr<pb::Progress> Progress(const pb::Empty& request) override;
  absl::StatusOr<pb::PartList> Parts(const pb::Selector& request) override;
  absl::StatusOr<pb::DeviceList> Devices(const pb::DevicesRequest& request) override;
  absl::StatusOr<pb::RejectedList> Rejected(const pb::RejectedRequest& request) override;
  absl::StatusOr<pb::FetchReply> Fetch(const pb::FetchRequest& request) override;

  // Of partition 0, which it reads.
  Offset next_offset = 0;
  std::atomic<bool> is_down = false;
  // Called once, between the plan and the first fetch.
  std::function<void()> before_fetching;
  // By kind.
  std::array<std::atomic<int>, pb::Want::Kind_ARRAYSIZE> wants{};

 private:
  absl::Status Answers() const { return is_down ? absl::UnavailableError("it is down") : absl::OkStatus(); }

  pb::WorkerAnnouncement worker_;
  ScratchDirectory directory_;
  std::unique_ptr<Store> store_;
  std::vector<std::shared_ptr<PartWriter>> open_;
  std::mutex mutex_;
};

// Each source is a replica of its own.
class FakeFleet {
 public:
  explicit FakeFleet(size_t sources);

  FakeSource& operator[](size_t source) { return *sources_[source]; }
  DataPlaces places();
  const QueryService& service() const { return service_; }

  // Of all devices, without waiting for a source.
  Answer<std::vector<Series>> ReadSeries(SeriesQuery query, pb::Selector selector = {}) const;
  Answer<Rows> Sql(const std::string& sql, const pb::Selector& selector = {}) const;

  Offset log_end = 0;

 private:
  std::vector<std::shared_ptr<FakeSource>> sources_;
  QueryService service_;
};

Rows MessagesOf(const Coverage& coverage);
pb::Selector SelectorOf(const std::string& text_format);

}  // namespace fleetprof
