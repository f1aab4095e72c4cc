// Simulates devices for tests/bench/run. Each has the `memory` workload of make-capture, with values of its own.
//
//   fleet-bench history DIR DEVICES SECONDS SESSION_SECONDS LIST_EVERY
//     Stores the time up to now. Processes are listed, and GPU load is sent, every LIST_EVERY seconds; never for 0.
//     Prints the seconds that this took, with summaries made beside it as in a worker, and then those of the rest of
//     them.
//   fleet-bench sessions DIR DEVICES EACH
//     Stores that many sessions of one sample for each device, 15 minutes apart.
//   fleet-bench live BROKERS DEVICES SECONDS
//     Sends a record a second for each. Ten times a second it prints a session, its samples so far, and the Unix time
//     at which Kafka acknowledged the last.
//   fleet-bench dump DIR FRAMES TRACKS
//     Writes a store's samples as two tables of text, from which DuckDB makes Parquet files.
#include <fmt/format.h>
#include <protozero/pbf_writer.hpp>

#include <atomic>
#include <fstream>
#include <random>
#include <thread>

#include "base/text.h"
#include "ingest/log/kafka/kafka_log.h"
#include "ingest/log/record_packer.h"
#include "parse/worker/importer.h"
#include "parse/worker/summariser.h"
#include "store/series/extract.h"
#include "store/series/run_series.h"

namespace fleetprof {
namespace {

constexpr Nanos kBooted = 1'700'000'000 * kSecond;
constexpr int kAgentSessionSeconds = 900;

void Require(const absl::Status& status) {
  if (status.ok()) return;
  fmt::print(stderr, "fleet-bench: {}\n", MessageOf(status));
  std::_Exit(1);
}

template <typename Value>
Value Require(absl::StatusOr<Value> result) {
  Require(result.status());
  return *std::move(result);
}

class SimulatedDevice {
 public:
  explicit SimulatedDevice(int number) : name_(fmt::format("device-{:04}", number)), random_(number + 1) {
    for (int pid = 300; pid < 4300; pid += 20) {
      processes_.push_back({pid, fmt::format("com.example.app{}", pid), Between(500, 100'000) * 4});
      if (pid % 100 == 0) contexts_.push_back({pid, fmt::format("kctx-0x{:016x}", pid), Between(100, 100'000) * 4096});
    }
    for (int64_t& value : meminfo_) value = Between(1000, 2'000'000) * 4;
  }

  pb::SessionHeader Header(Nanos start) const {
    pb::SessionHeader header;
    header.set_id(fmt::format("{}-{}", name_, start / kSecond));
    header.set_instance("simulated");
    header.set_device(name_);
    AddLabel(*header.mutable_labels(), "build", name_.back() % 2 == 0 ? "41" : "42");
    header.mutable_clocks()->set_boottime(start - kBooted);
    header.mutable_clocks()->set_realtime(start);
    return header;
  }

  absl::Status Sample(Nanos time, bool is_full, RecordPacker& packer) {
    time += Between(-200'000, 200'000);
    payload_.clear();
    if (is_full) WriteProcesses();
    for (size_t gpu = 0; gpu < 2; ++gpu) WriteGpu(gpu);
    FP_RETURN_IF_ERROR(Send("memory-plugin", time, packer));
    for (int half = 0; is_full && half < 2; ++half) {
      payload_.clear();
      WriteLoad(((time - kBooted) / kMillisecond) + (int64_t{500} * half) - 1000);
      FP_RETURN_IF_ERROR(Send("gpu-plugin", time, packer));
    }
    return absl::OkStatus();
  }

  absl::Status SampleLoad(Nanos time, RecordPacker& packer) {
    payload_.clear();
    protozero::pbf_writer message(payload_);
    message.add_int64(1, (time - kBooted) / kMillisecond);
    message.add_int64(2, load_);
    return Send("gpu-plugin", time, packer);
  }

 private:
  struct Holder {
    int pid;
    std::string name;
    int64_t size;
  };

  int64_t Between(int64_t least, int64_t greatest) {
    return least + static_cast<int64_t>(((random_() >> 32) * (greatest - least + 1)) >> 32);
  }

  void WriteProcesses() {
    protozero::pbf_writer message(payload_);
    for (Holder& process : processes_) {
      if (Between(1, 4) == 1) process.size = std::max<int64_t>(2000, process.size + (Between(-200, 210) * 4));
      protozero::pbf_writer entry(message, 1);
      entry.add_int32(1, process.pid);
      entry.add_string(2, process.name);
      const std::array<int64_t, 5> sizes = {2'000'000 + (process.pid * 64), process.size, process.size - 1200, 1000,
                                            200};
      for (uint32_t i = 0; i < sizes.size(); ++i) entry.add_int64(3 + i, sizes[i]);
      entry.add_int64(10, 500'000);
    }
    for (size_t key = 0; key < meminfo_.size(); ++key) {
      if (key % 2 == 1) meminfo_[key] = std::max<int64_t>(4, meminfo_[key] + (Between(-500, 500) * 4));
      protozero::pbf_writer entry(message, 2);
      entry.add_uint64(1, key + 1);
      entry.add_int64(2, meminfo_[key]);
    }
  }

  void WriteGpu(size_t index) {
    protozero::pbf_writer message(payload_);
    protozero::pbf_writer gpu(message, 7);
    gpu.add_string(1, index == 0 ? "mali0" : "mali1");
    int64_t total = 0;
    for (size_t i = index; i < contexts_.size(); i += 2) {
      Holder& context = contexts_[i];
      if (Between(1, 10) <= 3) context.size = std::max<int64_t>(4096, context.size + (Between(-256, 260) * 4096));
      total += context.size;
      protozero::pbf_writer entry(gpu, 3);
      entry.add_string(1, context.name);
      entry.add_int32(2, context.pid);
      entry.add_int32(3, context.pid + 3);
      entry.add_int64(4, context.size);
    }
    gpu.add_int64(2, total);
  }

  void WriteLoad(int64_t first_ms) {
    protozero::pbf_writer message(payload_);
    for (int64_t i = 0; i < 50; ++i) {
      load_ = std::clamp<int64_t>(load_ + Between(-4, 4), 0, 100);
      protozero::pbf_writer entry(message, 3);
      entry.add_int64(1, first_ms + (10 * i));
      entry.add_int64(2, load_);
    }
  }

  absl::Status Send(const char* plugin, Nanos time, RecordPacker& packer) {
    segment_.clear();
    protozero::pbf_writer envelope(segment_);
    envelope.add_string(1, plugin);
    envelope.add_bytes(3, payload_);
    envelope.add_int64(5, time / kSecond);
    envelope.add_int64(6, time % kSecond);
    return packer.Add({.data = segment_});
  }

  const std::string name_;
  std::mt19937_64 random_;
  std::vector<Holder> processes_;
  std::vector<Holder> contexts_;
  std::array<int64_t, 20> meminfo_{};
  int64_t load_ = 40;
  std::string payload_;
  std::string segment_;
};

// Devices do not all start a session at once.
int FirstSessionSeconds(int device, int session_seconds) { return session_seconds - ((device * 37) % session_seconds); }

void StoreHistory(const std::filesystem::path& directory, int devices, int seconds, int session_seconds,
                  int list_every) {
  const std::unique_ptr<Store> store = Require(Store::Open(directory / "store", {}));
  const Nanos start = FloorTo(UnixNow(), kSecond) - (seconds * kSecond);
  std::atomic<int> next = 0;
  const auto store_devices = [&] {
    Pipeline pipeline(1);
    for (int number = next++; number < devices; number = next++) {
      SimulatedDevice device(number);
      for (int from = 0, to = FirstSessionSeconds(number, session_seconds); from < seconds;
           from = to, to += session_seconds) {
        const auto source = [&](const RecordPacker::Emit& emit) {
          RecordPacker packer(device.Header(start + (from * kSecond)), emit);
          for (int second = from; second < std::min(to, seconds); ++second) {
            const bool is_full = list_every != 0 && (second - from) % list_every == 0;
            FP_RETURN_IF_ERROR(device.Sample(start + (second * kSecond), is_full, packer));
          }
          return packer.Close(0);
        };
        Require(ImportSession(source, *store, pipeline));
      }
    }
  };
  const Nanos began = SteadyNow();
  {
    const Summariser summariser(*store, [] { return absl::OkStatus(); });
    // More than cores, since each waits for its syncs.
    std::array<std::jthread, 6> threads;
    for (std::jthread& thread : threads) thread = std::jthread(store_devices);
  }
  const Nanos stored = SteadyNow();
  Require(store->Summarise());
  fmt::print("{} {}\n", FormatSeconds(stored - began), FormatSeconds(SteadyNow() - stored));
}

// Copies of one stored session, since importing a million would take as many syncs.
void StoreManySessions(const std::filesystem::path& directory, int devices, int each) {
  const std::unique_ptr<Store> store = Require(Store::Open(directory / "store", {}));
  const Nanos start = FloorTo(UnixNow(), kSecond) - (Nanos{each} * kAgentSessionSeconds * kSecond);
  SimulatedDevice model(devices);
  Pipeline pipeline(1);
  const auto source = [&](const RecordPacker::Emit& emit) {
    RecordPacker packer(model.Header(start), emit);
    FP_RETURN_IF_ERROR(model.SampleLoad(start, packer));
    return packer.Close(0);
  };
  Require(ImportSession(source, *store, pipeline));
  pb::ExportRequest request;
  request.set_key(PartKey(Require(store->ListParts({})).entries(0).part()));
  const pb::ExportedPart original = Require(store->ExportPart(request));
  for (int number = 0; number < devices * each; ++number) {
    const Nanos shift = Nanos{number / devices} * kAgentSessionSeconds * kSecond;
    pb::ExportedPart copy = original;
    pb::PartInfo& part = *copy.mutable_entry()->mutable_part();
    part.mutable_session()->set_device(fmt::format("device-{:04}", number % devices));
    part.mutable_session()->set_id(fmt::format("{}-{}", part.session().device(), (start + shift) / kSecond));
    part.set_partition(0);
    part.set_first_offset(number);
    part.set_last_offset(number);
    part.set_last_receipt_ns(start + shift);
    part.set_unix_offset_ns(part.unix_offset_ns() + shift);
    part.set_start_ns(part.start_ns() + shift);
    part.set_end_ns(part.end_ns() + shift);
    Require(store->AdoptPart(PartKey(part), [&](const pb::ExportRequest&) { return copy; }));
    Require(store->NoteEnded(part));
  }
  Require(store->Sync());
}

// A line for each time column, and one for each track, with a value or nothing for each of those times.
void Dump(const std::filesystem::path& directory, const std::string& frames_path, const std::string& tracks_path) {
  const std::unique_ptr<Store> store = Require(Store::Open(directory / "store", {.read_only = true}));
  std::ofstream frames_file(frames_path);
  std::ofstream tracks_file(tracks_path);
  const pb::PartList parts = Require(store->ListParts({}));
  size_t first_group = 0;
  for (const pb::PartList::Entry& entry : parts.entries()) {
    const pb::SessionHeader& session = entry.part().session();
    const PackedTracks tracks(Require(ExtractTracks(*Require(store->ReadPart(PartKey(entry.part()))), AllTracks())));
    for (int group = 0; group < tracks.extract().groups_size(); ++group)
      frames_file << fmt::format("{}\t{}\n", first_group + group, fmt::join(tracks.frames(group)->times, " "));
    for (int i = 0; i < tracks.extract().tracks_size(); ++i) {
      const RunSeries track = Require(tracks.Unpack(i));
      std::vector<std::string> values(track.frames->times.size());
      for (const Run& run : track.runs)
        std::fill_n(values.begin() + run.first_frame, run.count, fmt::to_string(ToDouble(run.value, track.id.is_real)));
      tracks_file << fmt::format("{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\t{}\n",
                                 first_group + tracks.extract().tracks(i).group(), session.device(), session.id(),
                                 session.labels(0).value(), tracks.extract().tracks(i).name(), track.id.unit,
                                 track.id.Find("pid").value_or(""), track.id.program(),
                                 track.id.Find("gpu").value_or(""), fmt::join(values, " "));
    }
    first_group += tracks.extract().groups_size();
  }
  FP_CHECK(frames_file.flush() && tracks_file.flush());
}

class LiveDevice {
 public:
  LiveDevice(int number, std::vector<OutgoingRecord>& batch)
      : device_(number), batch_(batch), session_seconds_(FirstSessionSeconds(number, kAgentSessionSeconds)) {}

  void Sample(Nanos time) {
    if (samples_ == session_seconds_) {
      Require(packer_->Close(0));
      samples_ = 0;
      session_seconds_ = kAgentSessionSeconds;
    }
    if (samples_++ == 0) {
      const pb::SessionHeader header = device_.Header(time);
      session_ = header.id();
      packer_.emplace(header, [this](const std::string& record) {
        batch_.push_back({session_, record});
        return absl::OkStatus();
      });
    }
    Require(device_.Sample(time, /*is_full=*/true, *packer_));
    Require(packer_->Flush());
  }

  std::string Progress() const { return fmt::format("{} {}", session_, samples_); }

 private:
  SimulatedDevice device_;
  std::vector<OutgoingRecord>& batch_;
  int session_seconds_;
  int samples_ = 0;
  std::string session_;
  std::optional<RecordPacker> packer_;
};

void SendLive(const std::string& brokers, int count, int seconds) {
  constexpr int kTurnsInASecond = 10;
  const std::unique_ptr<KafkaLog> log = Require(KafkaLog::Open({.brokers = brokers}));
  std::vector<OutgoingRecord> batch;
  std::deque<LiveDevice> devices;
  for (int number = 0; number < count; ++number) devices.emplace_back(number, batch);
  const Nanos start = UnixNow();
  for (int turn = 0; turn < seconds * kTurnsInASecond; ++turn) {
    const Nanos due = start + (turn * kSecond / kTurnsInASecond);
    std::this_thread::sleep_for(std::chrono::nanoseconds(due - UnixNow()));
    int last = 0;
    for (int number = turn % kTurnsInASecond; number < count; number += kTurnsInASecond)
      devices[last = number].Sample(due);
    Require(log->Append(std::exchange(batch, {})));
    fmt::print("{} {}\n", devices[last].Progress(), FormatSeconds(UnixNow()));
    std::fflush(stdout);
  }
}

}  // namespace
}  // namespace fleetprof

int main(int argc, char** argv) {
  const std::vector<std::string> words(argv + 1, argv + argc);
  const auto number = [&](size_t i) { return static_cast<int>(fleetprof::ParseInt(words[i]).value_or(0)); };
  if (words.size() == 6 && words[0] == "history" && number(4) > 0) {
    fleetprof::StoreHistory(words[1], number(2), number(3), number(4), number(5));
  } else if (words.size() == 4 && words[0] == "sessions") {
    fleetprof::StoreManySessions(words[1], number(2), number(3));
  } else if (words.size() == 4 && words[0] == "dump") {
    fleetprof::Dump(words[1], words[2], words[3]);
  } else if (words.size() == 4 && words[0] == "live" && number(2) > 0) {
    fleetprof::SendLive(words[1], number(2), number(3));
  } else {
    std::fputs("usage: see the top of tests/bench/fleet.cc\n", stderr);
    return 2;
  }
  return 0;
}
