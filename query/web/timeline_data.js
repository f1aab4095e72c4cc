// Fetches what the rows on the screen need, at the screen's resolution.

import {get, jointCoverage} from './api.js';
import {COLORS} from './chart.js';
import {roundStep} from './time_range.js';
import {spanParameters, toMicros} from './timeline_address.js';
import {getSeries} from './tracks.js';

/**
 * @typedef {import('./timeline_address.js').Span} Span
 * @typedef {import('./timeline_rows.js').Row} Row
 * @typedef {LaneMarks & {origin: number}} Marks `origin` is in microseconds.
 * @typedef {object} Curve
 * @property {Labels} labels
 * @property {string} unit
 * @property {number} color A place in COLORS.
 * @property {number[][]} points Microseconds, then the least, the greatest and the last value from there.
 * @property {boolean} goesOn It has later samples.
 * @typedef {{marks?: Marks, curves?: Curve[]}} Content
 */

const MOST_LANES_AT_ONCE = 100;
// An address has a limit, and the name of a track may be long.
const MOST_ID_LETTERS = 2500;
const OVERVIEW_BUCKETS = 500;
// A device's samples go on beyond the range, and say what holds at its ends.
const DEVICE_MARGIN_MICROS = 120e6;

/**
 * @param {Span} span
 * @param {number} buckets
 */
function stepFor({from, to}, buckets) {
  const least = (to - from) / buckets;
  return least < 1000 ? Math.ceil(least) : toMicros(roundStep({from: from / 1e6, to: to / 1e6}, buckets));
}

/** @param {Row[]} rows */
function batchesOf(rows) {
  /** @type {string[][]} */
  const batches = [];
  for (const id of rows.flatMap(({lane}) => lane?.id ?? [])) {
    const last = batches[batches.length - 1];
    if (last && last.length < MOST_LANES_AT_ONCE && last.join('').length + id.length <= MOST_ID_LETTERS) last.push(id);
    else batches.push([id]);
  }
  return batches;
}

export class TimelineData {
  #scope;
  #whole;
  /** @type {Map<string, {series: Series[]} & Coverage>} */
  #overviews = new Map();

  /**
   * @param {Query} scope
   * @param {Span} whole The time that the user zooms within.
   */
  constructor(scope, whole) {
    this.#scope = scope;
    const margin = scope.session ? 0 : DEVICE_MARGIN_MICROS;
    this.#whole = {from: Math.max(0, whole.from - margin), to: whole.to + margin};
  }

  /**
   * @param {Row[]} rows
   * @param {Span} view
   * @param {number} pixels
   * @param {AbortSignal} signal
   */
  async fetch(rows, view, pixels, signal) {
    /** @type {Map<string, Content>} */
    const contents = new Map();
    const lanes = batchesOf(rows).map(async (lane) => {
      const answer = await get('timeline/marks', {...this.#scope, ...spanParameters(view), lane, pixels}, signal);
      for (const marks of answer.lanes) contents.set(marks.id, {marks: {...marks, origin: view.from}});
      return answer;
    });
    const counters = rows.map(async ({key, counter}) => {
      const answer = counter && await this.#fetchCurves(key, counter, view, pixels, signal);
      if (answer) contents.set(key, {curves: answer.curves});
      return answer ?? [];
    });
    return {...jointCoverage((await Promise.all([...lanes, ...counters])).flat()), contents};
  }

  /**
   * A view may lie between two samples. The overview knows the value at the start of each of its buckets, so details
   * are read from there on.
   * @param {string} key
   * @param {import('./timeline_rows.js').Counter} counter
   * @param {Span} view
   * @param {number} pixels
   * @param {AbortSignal} signal
   */
  async #fetchCurves(key, {track, match}, view, pixels, signal) {
    const read = (/** @type {Span} */ span, /** @type {number} */ step) => getSeries(track,
        {...this.#scope, ...spanParameters(span), match, step: `${step}us`, agg: 'min,max,last', top: COLORS.length},
        signal);
    const coarse = stepFor(this.#whole, OVERVIEW_BUCKETS);
    const overview = this.#overviews.get(key) ?? await read(this.#whole, coarse);
    this.#overviews.set(key, overview);
    const isWhole = view.from <= this.#whole.from && view.to >= this.#whole.to;
    const start = Math.floor(view.from / coarse) * coarse;
    const detail = isWhole ? overview : await read({from: start, to: view.to}, stepFor(view, pixels));

    const sameIn = (/** @type {Series[]} */ list, /** @type {Series} */ {labels}) =>
        list.findIndex((each) => JSON.stringify(each.labels) === JSON.stringify(labels));
    const pointsOf = (/** @type {Series | undefined} */ series) =>
        (series?.points ?? []).map(([time, ...values]) => [toMicros(time), ...values]);
    // Unless larger ones have taken its place, one that the details lack has not changed.
    const unchanged =
        detail.series.length < COLORS.length ? overview.series.filter((each) => sameIn(detail.series, each) < 0) : [];
    const curves = [...detail.series, ...unchanged].map((series) => {
      const color = sameIn(overview.series, series);
      const [all, own] = [pointsOf(overview.series[color]), pointsOf(detail.series[sameIn(detail.series, series)])];
      const goesOn = all.some(([time]) => time + coarse > view.to && !isWhole);
      const [, , , held] = all.filter(([time]) => time < start).pop() ?? [];
      const points = held !== undefined && (own.length || goesOn) ? [[start, held, held, held], ...own] : own;
      return {labels: series.labels, unit: series.unit, color, points, goesOn};
    });
    return {...jointCoverage([overview, detail]), curves: curves.filter(({points}) => points.length > 0)};
  }
}
