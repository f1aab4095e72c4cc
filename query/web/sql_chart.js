// Draws a result that has a time column: a line for each column of numbers, and each combination of the texts.

import {COLORS} from './chart.js';
import {peakOf} from './chart_rows.js';
import {rangeBetween} from './time_range.js';

const TIMESTAMP = /^\d{4}-\d\d-\d\dT[\d:.]+Z$/;

/**
 * Null unless the result has values that follow each other in time.
 * @param {Rows} answer
 */
export function linesOfResult({columns, rows}) {
  const all = (/** @type {number} */ index, /** @type {(cell: Cell) => boolean} */ test) =>
      rows.every((row) => row[index] === null || test(row[index]));
  const isNumeric = (/** @type {number} */ index) => all(index, (cell) => typeof cell !== 'string');
  const isTime = (/** @type {number} */ index) =>
      (columns[index] === 'time' ? isNumeric(index) : all(index, (cell) => TIMESTAMP.test(String(cell))));
  const places = [...columns.keys()].filter((index) => rows.some((row) => row[index] !== null));
  const time = places.find(isTime);
  if (time === undefined) return null;
  const others = places.filter((index) => !isTime(index));
  const values = others.filter((index) => isNumeric(index) && !['pid', 'tid', 'cpu', 'ts'].includes(columns[index]));
  const keys = others.filter((index) => !values.includes(index));

  /** @type {Map<string, Map<number, number>>} */
  const series = new Map();
  for (const row of rows.filter((each) => each[time] !== null)) {
    const at = typeof row[time] === 'string' ? Date.parse(String(row[time])) / 1000 : Number(row[time]);
    for (const index of values.filter((each) => row[each] !== null)) {
      const words =
          [...keys.map((key) => String(row[key])), ...(values.length > 1 || !keys.length ? [columns[index]] : [])];
      const title = words.join(' · ');
      series.set(title, (series.get(title) ?? new Map()).set(at, Number(row[index])));
    }
  }
  const lines = [...series]
                    .map(([title, points]) => ({title, points: [...points].sort(([a], [b]) => a - b)}))
                    .filter(({points}) => points.length > 1)
                    .sort((a, b) => peakOf(b.points) - peakOf(a.points))
                    .slice(0, COLORS.length)
                    .map((line, index) => ({...line, color: COLORS[index], shape: /** @type {const} */ ('band')}));
  const times = lines.flatMap(({points}) => [points[0][0], points[points.length - 1][0]]);
  return lines.length ? {lines, range: rangeBetween(Math.min(...times), Math.max(...times)), of: series.size} : null;
}
