#include "query/series/leak_score.h"

#include <algorithm>
#include <cmath>

namespace fleetprof {
namespace {

class Curve {
 public:
  Curve(std::span<const Step> steps, bool is_real) : steps_(steps), is_real_(is_real) {}

  double Rise() const { return Of(steps_.back().last) - Of(steps_.front().first); }

  // What it has not given back at some time; or if that is more, what its troughs have gained.
  double LastingRise() const {
    double peak = -HUGE_VAL;
    double fall = 0;
    for (const Step& step : steps_) {
      fall = std::max({fall, std::max(peak, Of(step.first)) - Of(step.min), Of(step.max) - Of(step.last)});
      peak = std::max(peak, Of(step.max));
    }
    const size_t third = steps_.size() / 3;
    const double of_troughs = third == 0 ? 0 : 1.5 * (Trough(steps_.last(third)) - Trough(steps_.first(third)));
    return std::max({Rise() - fall, std::min(of_troughs, Rise()), 0.0});
  }

  // The rise over its whole life at the pace of its last step or two. Samples that lie evenly between the ends of those
  // are a climb; any others are a jump.
  double RiseAtPresentPace() const {
    Step last = steps_.back();
    if (steps_.size() > 1 && 2 * last.count < steps_[steps_.size() - 2].count + 2)
      last.Merge(steps_[steps_.size() - 2], is_real_);
    const double mean = last.sum / static_cast<double>(last.count);
    const double rise = Of(last.last) - Of(last.first);
    const double climb = 2 * std::min(Of(last.last) - mean, mean - Of(last.first));
    if (climb <= 0 || last.last_time == last.first_time) return 0;
    const double cleanness = rise / ((2 * (Of(last.max) - Of(last.min))) - rise);
    const double evenness = climb / rise;
    return climb * cleanness * evenness * evenness * Between(steps_.front().first_time, last.last_time) /
           Between(last.first_time, last.last_time);
  }

  // The same at the pace of the troughs of its last two thirds, without their largest jump.
  double RiseAtSteadyPace() const {
    const std::span<const Step> later = steps_.subspan(steps_.size() / 3);
    if (later.size() < 3) return 0;
    double jump = 0;
    for (size_t i = 1; i < later.size(); ++i) jump = std::max(jump, Of(later[i].min) - Of(later[i - 1].min));
    return (Of(later.back().min) - Of(later.front().min) - jump) * static_cast<double>(steps_.size()) /
           static_cast<double>(later.size() - 2);
  }

 private:
  static double Between(Nanos from, Nanos to) { return static_cast<double>(to) - static_cast<double>(from); }
  double Of(int64_t value) const { return ToDouble(value, is_real_); }
  double Trough(std::span<const Step> steps) const {
    double least = HUGE_VAL;
    for (const Step& step : steps) least = std::min(least, Of(step.min));
    return least;
  }

  const std::span<const Step> steps_;
  const bool is_real_;
};

}  // namespace

double LeakScore(std::span<const Step> steps, bool is_real) {
  // Among those that are no leak, the greater rise comes first.
  constexpr double kLeastShare = 1e-6;
  const Curve curve(steps, is_real);
  if (curve.Rise() <= 0) return curve.Rise();
  const double lasting = curve.LastingRise();
  const double pace =
      lasting > 0 ? std::clamp(std::max(curve.RiseAtPresentPace(), curve.RiseAtSteadyPace()) / lasting, 0.0, 1.0) : 0;
  return (lasting * pace * pace) + (kLeastShare * curve.Rise());
}

}  // namespace fleetprof
