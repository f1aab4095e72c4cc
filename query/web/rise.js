// Finds when a series began to climb.

// The share of the variance that the ramp must explain; noise and sawtooth patterns stay far below it.
const LEAST_FIT = 0.8;
const LEAST_POINTS = 8;

/**
 * The least-squares fit of "level, then a straight climb, then level", over every start and end of the climb.
 * Null if the series does not look like that.
 * @param {number[]} times
 * @param {number[]} values
 * @returns {{from: number, to: number, amount: number} | null}
 */
export function findRise(times, values) {
  const count = times.length;
  if (count < LEAST_POINTS) return null;
  const mean = values.reduce((sum, value) => sum + value) / count;
  const deviations = values.map((value) => value - mean);
  let bestExplained = LEAST_FIT * deviations.reduce((sum, each) => sum + each * each, 0);
  let best = null;
  let deviationsUpToStart = 0;
  for (let start = 0; start < count - 1; start++) {
    deviationsUpToStart += deviations[start];
    // x is the time since the start, held from the end on. These are the sums over the climb so far.
    let [sumX, sumXX, sumXY] = [0, 0, 0];
    let deviationsAfter = -deviationsUpToStart;
    for (let end = start + 1; end < count; end++) {
      const x = times[end] - times[start];
      sumX += x;
      sumXX += x * x;
      sumXY += x * deviations[end];
      deviationsAfter -= deviations[end];
      const after = count - 1 - end;
      const covariance = sumXY + x * deviationsAfter;
      const slope = covariance / (sumXX + after * x * x - (sumX + after * x) ** 2 / count);
      if (slope > 0 && slope * covariance > bestExplained) {
        bestExplained = slope * covariance;
        best = {from: times[start], to: times[end], amount: slope * x};
      }
    }
  }
  return best;
}
