// What tells apart the series of one device and name.
#pragma once

#include <compare>
#include <optional>
#include <string>
#include <string_view>

#include "base/big_endian.h"
#include "proto/ids.h"
#include "proto/matchers.h"

namespace fleetprof {

// Which tracks a series adds up. The numbers are stored.
enum class Grouping : uint8_t {
  kTrack = 0,
  // Those that differ only in their GPU.
  kOverGpus = 1,
  kProgram = 2,
  kDevice = 3,
};

// Labels are packed so that they sort by key and then by value, numbers as numbers. Both must be valid UTF-8.
void PackSeriesLabel(std::string_view key, std::string_view value, std::string& packed);

// Calls visit(key, value).
template <typename Visit>
void ForEachSeriesLabel(std::string_view packed, Visit visit) {
  for (size_t end = packed.find('\0'); end != std::string_view::npos && end + 3 <= packed.size();
       end = packed.find('\0')) {
    const std::string_view value = packed.substr(end + 3, FromBigEndian(packed.substr(end + 1, 2)));
    visit(packed.substr(0, end), value);
    packed.remove_prefix(end + 3 + value.size());
  }
}

struct SeriesId {
  Grouping grouping = Grouping::kTrack;
  // The track's own, and then those that tell which process it is.
  std::string labels;
  std::string unit;
  bool is_real = false;
  bool is_application = false;
  // The labels that may change while a process stays itself, such as its name.
  std::string details;

  auto operator<=>(const SeriesId&) const = default;

  bool IsSameSeries(const SeriesId& other) const {
    return grouping == other.grouping && labels == other.labels && unit == other.unit && is_real == other.is_real &&
           is_application == other.is_application;
  }
  std::optional<std::string_view> Find(std::string_view key) const;
  bool Fits(const Matchers& matchers) const;
  Labels Unpack() const;
  // The label program; where no agent has said it, the process's name.
  std::string_view program() const;
  // The labels that say what the value is of, such as a GPU, without those of its process.
  std::string_view carrier() const;

  // Of a track: the series that it is part of. Over GPUs, one without a GPU stays itself; it has no program unless it
  // is a process's.
  std::optional<SeriesId> In(Grouping wider) const;
  // Sorts by name and then as ids do, without the details.
  std::string PageKey(std::string_view name) const;
};

}  // namespace fleetprof
