#pragma once

#include <linux/perf_event.h>
#include <zstd.h>

#include <map>

#include "ingest/capture/convert/converting_reader.h"
#include "ingest/capture/convert/event_sorter.h"
#include "ingest/capture/formats/perf/perf_fields.h"

namespace fleetprof {

// A perf.data file, also as written to a pipe, and as hiperf writes it. Each CPU's records come in stretches, and the
// names come last, so it is read to its end before any record is given. The input must outlive it.
class PerfFile {
 public:
  struct Event {
    perf_event_attr attr{};
    std::string name;
  };
  // What a sample's record has once it is read. Its addresses follow, as the kernel gave them.
  struct Sample {
    uint32_t event = 0;
    int32_t pid = 0;
    int32_t tid = 0;
    int32_t cpu = -1;
    int64_t period = 0;
    // Of a stack that hiperf keeps in a table.
    uint64_t stack_id = 0;
  };
  struct Record {
    Nanos time = 0;
    perf_event_header header{};
    std::string_view body;
  };
  enum Feature : uint8_t {
    kBuildIds = 2,
    kEventNames = 12,
    kWallClock = 29,
    kHiperfSymbols = 192,
    kHiperfStacks = 197
  };

  PerfFile(Lookahead& input, SegmentQueue& out) : input_(input), out_(out) {}

  // kInvalidArgument if the file cannot be used.
  absl::Status ReadHeader();
  // Reports what is cut or damaged.
  void ReadRest();
  // Samples, mappings, names and forks, in order of time. Valid until the next call.
  std::optional<Record> Next();

  const std::vector<Event>& events() const { return events_; }
  // Empty if it has none.
  std::string TakeFeature(Feature feature) { return std::move(features_[feature]); }
  uint64_t lost_samples() const { return std::max(lost_records_, lost_samples_); }

 private:
  void AddEvent(std::string_view attr, std::string_view ids);
  // False if it stopped before the end of the records.
  bool ReadRecords();
  // Returns the bytes that follow it and belong to it.
  uint64_t AddRecord(std::string_view record);
  void AddPacked(std::string_view packed);
  void AddSample(const perf_event_header& header, std::string_view body);
  void AddNote(const perf_event_header& header, std::string_view record);
  std::optional<uint32_t> EventOfSample(std::string_view body) const;
  void ReadFeatures();
  void NameEvents();

  Lookahead& input_;
  SegmentQueue& out_;
  // Nothing if the records go on to the end of the input.
  std::optional<uint64_t> records_end_;
  std::array<uint64_t, 4> feature_bits_{};
  std::vector<Event> events_;
  absl::flat_hash_map<uint64_t, uint32_t> event_by_id_;
  std::map<uint64_t, std::string> features_;
  // perf tells of one loss in both ways.
  uint64_t lost_records_ = 0;
  uint64_t lost_samples_ = 0;
  uint64_t unreadable_ = 0;
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> zstd_{nullptr, &ZSTD_freeDCtx};
  std::string unpacked_;
  uint64_t unpacked_bytes_ = 0;
  bool is_unpacking_ = false;
  bool has_bad_packing_ = false;
  EventSorter records_;
  std::string scratch_;
};

}  // namespace fleetprof
