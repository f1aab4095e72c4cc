#pragma once

#include <bit>
#include <vector>

#include "base/time.h"

namespace fleetprof {

// Keeps the earliest of some times; of equal ones, that with the least index. Unlike a heap, it takes no branch that
// depends on the times, which a processor could not predict.
class Tournament {
 public:
  template <typename TimeOf>
  void Reset(size_t count, TimeOf time_of) {
    leaves_ = std::bit_ceil(count);
    nodes_.resize(2 * leaves_);
    for (size_t i = 0; i < leaves_; ++i) nodes_[leaves_ + i] = {i < count ? time_of(i) : TimeRange().to, i};
    for (size_t node = leaves_ - 1; node > 0; --node)
      nodes_[node] = nodes_[nodes_[(2 * node) + 1].ts < nodes_[2 * node].ts ? (2 * node) + 1 : 2 * node];
  }

  // Of the earliest.
  Nanos ts() const { return nodes_[1].ts; }
  size_t index() const { return nodes_[1].index; }

  // Gives the earliest another time.
  void Replace(Nanos ts) {
    Entry* const nodes = nodes_.data();
    Entry best{ts, index()};
    size_t node = leaves_ + best.index;
    for (; node > 1; node /= 2) {
      nodes[node] = best;
      const Entry rival = nodes[node ^ 1];
      const bool loses =
          (static_cast<size_t>(rival.ts < best.ts) | (static_cast<size_t>(rival.ts == best.ts) & node)) != 0;
      const uint64_t mask = 0 - static_cast<uint64_t>(loses);
      best.ts ^= (best.ts ^ rival.ts) & static_cast<Nanos>(mask);
      best.index ^= (best.index ^ rival.index) & mask;
    }
    nodes[node] = best;
  }

 private:
  struct Entry {
    Nanos ts;
    size_t index;
  };

  size_t leaves_ = 0;
  // A binary tree from node 1, in which each has the better of its children.
  std::vector<Entry> nodes_;
};

}  // namespace fleetprof
