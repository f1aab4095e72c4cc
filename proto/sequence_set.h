#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "proto/catalog.pb.h"

namespace fleetprof {

using SequenceRanges = google::protobuf::RepeatedPtrField<pb::SequenceRange>;

// The sequence numbers that a part or session holds, kept as ranges.
class SequenceSet {
 public:
  SequenceSet() = default;
  explicit SequenceSet(const SequenceRanges& ranges) { Add(ranges); }

  void Add(uint64_t first, uint64_t last);
  void Add(const SequenceRanges& ranges);

  bool Holds(uint64_t sequence) const { return Overlaps(sequence, sequence); }
  bool HoldsAll(const SequenceRanges& ranges) const;
  bool HoldsAny(const SequenceRanges& ranges) const;
  uint64_t size() const;

  SequenceRanges Ranges() const;
  // The numbers that are missing between 0 and the highest one held.
  SequenceRanges Gaps() const;

  bool operator==(const SequenceSet&) const = default;

 private:
  bool Overlaps(uint64_t first, uint64_t last) const;

  std::map<uint64_t, uint64_t> last_by_first_;
};

}  // namespace fleetprof
