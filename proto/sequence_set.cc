#include "proto/sequence_set.h"

#include <algorithm>

namespace fleetprof {
namespace {

void Append(SequenceRanges& ranges, uint64_t first, uint64_t last) {
  pb::SequenceRange& range = *ranges.Add();
  range.set_first(first);
  range.set_last(last);
}

}  // namespace

// Valid records have sequence numbers below 2^63, so `last + 1` cannot wrap.
void SequenceSet::Add(uint64_t first, uint64_t last) {
  auto next = last_by_first_.upper_bound(last + 1);
  while (next != last_by_first_.begin() && std::prev(next)->second + 1 >= first) {
    const auto touching = std::prev(next);
    first = std::min(first, touching->first);
    last = std::max(last, touching->second);
    last_by_first_.erase(touching);
  }
  last_by_first_.emplace(first, last);
}

void SequenceSet::Add(const SequenceRanges& ranges) {
  for (const pb::SequenceRange& range : ranges) Add(range.first(), range.last());
}

bool SequenceSet::Overlaps(uint64_t first, uint64_t last) const {
  const auto next = last_by_first_.upper_bound(last);
  return next != last_by_first_.begin() && std::prev(next)->second >= first;
}

bool SequenceSet::HoldsAll(const SequenceRanges& ranges) const {
  return std::all_of(ranges.begin(), ranges.end(), [&](const pb::SequenceRange& range) {
    const auto next = last_by_first_.upper_bound(range.first());
    return next != last_by_first_.begin() && std::prev(next)->second >= range.last();
  });
}

bool SequenceSet::HoldsAny(const SequenceRanges& ranges) const {
  return std::any_of(ranges.begin(), ranges.end(),
                     [&](const pb::SequenceRange& range) { return Overlaps(range.first(), range.last()); });
}

uint64_t SequenceSet::size() const {
  uint64_t count = 0;
  for (const auto& [first, last] : last_by_first_) count += last - first + 1;
  return count;
}

SequenceRanges SequenceSet::Ranges() const {
  SequenceRanges ranges;
  for (const auto& [first, last] : last_by_first_) Append(ranges, first, last);
  return ranges;
}

SequenceRanges SequenceSet::Gaps() const {
  SequenceRanges gaps;
  uint64_t expected = 0;
  for (const auto& [first, last] : last_by_first_) {
    if (first > expected) Append(gaps, expected, first - 1);
    expected = last + 1;
  }
  return gaps;
}

}  // namespace fleetprof
