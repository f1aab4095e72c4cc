// Finds when a series began to climb.

// The share of the variance that the ramp must explain; noise and sawtooth patterns stay far below it.
const LEAST_FIT = 0.8;
export const LEAST_POINTS = 8;
// Shares of the way from the least value to the greatest.
const NEAR_PEAK = 0.9;
const FALLEN = 0.7;

/** @typedef {{from: number, to: number, amount: number, fell?: {at: number, to: number}}} Rise */

/**
 * A climb, also one that was given back afterwards. Null if the series does not look like that.
 * @param {number[]} times
 * @param {number[]} values
 * @returns {Rise | null}
 */
export function findRise(times, values) {
  const [least, greatest] = [Math.min(...values), Math.max(...values)];
  const heights = values.map((value) => (value - least) / (greatest - least));
  if (!(heights[heights.length - 1] < FALLEN)) return fitRamp(times, values);
  // Up to its last peak and not its highest, since one tooth of a saw is a perfect ramp.
  const count = heights.map((height) => height >= NEAR_PEAK).lastIndexOf(true) + 1;
  const rise = fitRamp(times.slice(0, count), values.slice(0, count));
  return rise && {...rise, fell: {at: times[count], to: values[values.length - 1]}};
}

/**
 * The least-squares fit of "level, then a straight climb, then level", over every start and end of the climb.
 * @param {number[]} times
 * @param {number[]} values
 * @returns {Rise | null}
 */
function fitRamp(times, values) {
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
