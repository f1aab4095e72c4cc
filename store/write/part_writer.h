#pragma once

#include <absl/container/flat_hash_map.h>

#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "base/text.h"
#include "proto/ids.h"
#include "proto/track_names.h"
#include "store/write/dictionary.h"
#include "store/write/gauges.h"
#include "store/write/table_writer.h"
#include "store/write/track_group.h"

namespace fleetprof {

// An open part: its tables, tracks and metadata. One thread writes it, and others snapshot or flush it, so every
// method, and every object that it hands out, needs Lock(). Hold that for a whole record: queries then never see half
// of one. Writes do not fail; generation().status() reports what went wrong in the background.
class PartWriter {
 public:
  PartWriter(pb::PartInfo info, std::shared_ptr<Generation> generation);

  [[nodiscard]] std::unique_lock<std::mutex> Lock() const { return std::unique_lock(mutex_); }

  pb::PartInfo& info() { return info_; }
  // References stay valid for the writer's life.
  TableWriter& table(const Table& table);
  TrackGroup& NewGroup(TrackGroup::Kind kind);
  // A name is repeated in every series and gauge that bears it, so it must be short. Cutting one is counted.
  static constexpr size_t kMaxNameBytes = 256;
  std::string_view Name(std::string_view name) { return Cut(name, kMaxNameBytes); }

  Symbol Intern(std::string_view text) { return dictionary_.Intern(Cut(text, kMaxSymbolBytes)); }
  // For a text that is the same at every call; `known` starts as NULL.
  Symbol InternOnce(Symbol& known, std::string_view text) { return known.is_null() ? known = Intern(text) : known; }
  // For several texts in one row. The order of a call's arguments is the compiler's choice, and ids must not be.
  template <typename... Texts>
  std::array<Symbol, sizeof...(Texts)> InternAll(const Texts&... texts) {
    return {Intern(texts)...};
  }

  TrackSlot DefineTrack(TrackGroup& group, TrackSpec spec);
  void RenameTrack(RowId track, std::string_view name);
  // For the labels of gauges.
  void DescribeProcess(Cell ipid, int64_t pid, std::string_view name) { gauges_.DescribeProcess(ipid, pid, name); }
  // Returns whether that is news.
  bool DescribeAttributes(Cell ipid, const tracks::ProcessAttributes& attributes) {
    return gauges_.DescribeAttributes(ipid, attributes);
  }
  // Since the last call.
  uint64_t TakeCutNames() { return std::exchange(cut_names_, 0); }
  uint64_t TakeInvalidSamples();

  // Counts against the store's budget.
  void set_decoder_bytes(size_t bytes) { decoder_bytes_ = bytes; }

  // For Store. These three need no lock.
  const std::string& key() const { return key_; }
  const std::string& device() const { return device_; }
  const std::shared_ptr<Generation>& generation() const { return generation_; }
  // What Flush() frees, and what it cannot.
  size_t head_bytes() const;
  size_t fixed_bytes() const;
  void Flush();
  PartLayout Snapshot() const;
  // Far cheaper: only the core tables, and the samples of the tracks of that name.
  PartLayout SnapshotOfTracks(std::string_view name) const;
  // info(), with size and row counts.
  pb::PartInfo Describe() const;
  // As for Selector.is_brief.
  pb::PartInfo DescribeBriefly() const;
  pb::DeviceInfo DescribeDevice(size_t max_processes) const;

 private:
  static constexpr size_t kMaxSymbolBytes = size_t{16} << 10;

  std::string_view Cut(std::string_view text, size_t max_bytes) {
    if (text.size() <= max_bytes) [[likely]] {
      return text;
    }
    ++cut_names_;
    return CutText(text, max_bytes);
  }

  mutable std::mutex mutex_;
  pb::PartInfo info_;
  const std::string key_;
  const std::string device_;
  const std::shared_ptr<Generation> generation_;
  std::list<TableWriter> tables_;
  std::list<TrackGroup> groups_;
  Dictionary dictionary_;
  Gauges gauges_;
  size_t decoder_bytes_ = 0;
  uint64_t cut_names_ = 0;
};

}  // namespace fleetprof
