#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "store/codec/run_codec.h"
#include "store/read/summary.h"

namespace fleetprof {

// Cuts a chunk's frames into buckets, once for all its tracks. Their runs are then summarised without a look at each
// sample.
class FrameCuts {
 public:
  // The times must be in order, and outlive it. `bucket_of` must not fall as its time rises.
  template <typename BucketOf>
  FrameCuts(std::span<const Nanos> times, TimeRange wanted, BucketOf bucket_of) : times_(times) {
    auto from = std::ranges::lower_bound(times, wanted.from);
    const auto end = std::upper_bound(from, times.end(), wanted.to);
    cuts_.push_back(from - times.begin());
    while (from != end) {
      from = std::partition_point(from, end,
                                  [&, bucket = bucket_of(*from)](Nanos time) { return bucket_of(time) == bucket; });
      cuts_.push_back(from - times.begin());
    }
  }

  bool is_one_whole_bucket() const { return cuts_.size() == 2 && cuts_[0] == 0 && cuts_[1] == times_.size(); }
  Nanos time_of(uint32_t frame) const { return times_[frame]; }

  // Calls `emit` with the Summary of each bucket in which one track's runs have samples, and `visit` with what is
  // wanted of each Run. False if they are damaged.
  template <typename Emit, typename Visit>
  [[gnu::flatten]] bool Summarise(std::string_view runs, bool is_real, Emit emit, Visit visit) const {
    const uint32_t first = cuts_.front();
    const uint32_t last = cuts_.back();
    const uint32_t* next_cut = cuts_.data();
    Summary open;
    uint32_t reached = 0;
    const auto finish = [&] {
      if (open.count == 0) return;
      open.last_time = times_[reached - 1];
      emit(Summary(open));
    };
    const bool is_whole = ForEachRun(runs, times_.size(), [&](const Run& run) {
      const uint32_t end = std::min(run.end_frame(), last);
      for (uint32_t frame = std::max(run.first_frame, first); frame < end; frame = reached) {
        if (frame >= *next_cut) [[unlikely]] {
          finish();
          open = Summary::Of(times_[frame], run.value, 0, is_real);
          while (frame >= *next_cut) ++next_cut;
        }
        reached = std::min(end, *next_cut);
        open.Append(run.value, reached - frame, is_real);
        visit(Run{frame, reached - frame, run.value});
      }
    });
    finish();
    return is_whole;
  }

 private:
  std::span<const Nanos> times_;
  // The first frame of each bucket, and then the end of the last.
  std::vector<uint32_t> cuts_;
};

}  // namespace fleetprof
