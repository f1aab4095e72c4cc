// Turns series, each with its own times, into the rows of one chart.

/**
 * @typedef {object} Line
 * @property {string} title
 * @property {string} [detail]
 * @property {string} color
 * @property {number[][]} points [time, value], or [time, min, mean, max].
 * @property {'band' | 'layer' | 'outline'} shape Layers are stacked, the first at the bottom.
 * @property {string} [href]
 *
 * @typedef {{time: number, points: (number[] | null)[]}} Row A point for each line, or null where it has none.
 */

// Samples further apart than this many usual intervals have a gap between them.
const GAP_INTERVALS = 2.5;

/** @param {number[]} point */
export function valueOf(point) {
  return point[point.length === 2 ? 1 : 2];
}

/** @param {number[][]} points */
export function peakOf(points) {
  return points.reduce((peak, point) => Math.max(peak, point[point.length - 1]), -Infinity);
}

/** @param {number[]} times */
function longestWithoutGap(times) {
  const intervals = times.slice(1).map((time, index) => time - times[index]).sort((a, b) => a - b);
  return GAP_INTERVALS * (intervals[intervals.length >> 1] ?? 0);
}

/**
 * A line's points at all times: it holds its value from one sample to the next, but not over a gap.
 * @param {number[][]} points
 * @param {number[]} times
 * @param {number} longest
 */
function spread(points, times, longest) {
  let next = 0;
  return times.map((time) => {
    while (next < points.length && points[next][0] <= time) next++;
    const [before, after] = [points[next - 1], points[next]];
    return before && (before[0] === time || (after && after[0] - before[0] <= longest)) ? before : null;
  });
}

/**
 * @param {Line[]} lines
 * @returns {Row[]}
 */
export function alignLines(lines) {
  const timesOf = (/** @type {Line} */ line) => line.points.map((point) => point[0]);
  const sampled = [...new Set(lines.flatMap(timesOf))].sort((a, b) => a - b);
  const longest = longestWithoutGap(sampled);
  // A row inside each gap, where the lines can break.
  const times = sampled.flatMap((time, i) => (sampled[i + 1] - time > longest ? [time, time + longest / 2] : time));
  const columns = lines.map(
      (line) => spread(line.points, times, line.points.length > 3 ? longestWithoutGap(timesOf(line)) : longest));
  return times.map((time, index) => ({time, points: columns.map((column) => column[index])}));
}

/**
 * For each row and line, the bottom of its fill, its stroke, and the top of its fill.
 * @param {Line[]} lines
 * @param {Row[]} rows
 */
export function barsOf(lines, rows) {
  return rows.map(({points}, row) => {
    let stacked = 0;
    return points.map((point, index) => {
      if (lines[index].shape !== 'layer') return point && [point[1], valueOf(point), point[point.length - 1]];
      // A layer that starts or ends tapers, as those above it do; otherwise it would leave a hole under them.
      const tapers = points.some(Boolean) && (rows[row - 1]?.points[index] || rows[row + 1]?.points[index]);
      if (!point && !tapers) return null;
      const bottom = stacked;
      stacked += point ? valueOf(point) : 0;
      return [bottom, stacked, stacked];
    });
  });
}
