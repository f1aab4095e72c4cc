// The process that the address names, alone, and when it began to climb.

import {go, linkWith, parameter} from './address.js';
import {get, jointCoverage} from './api.js';
import {Chart, CHART_BUCKETS, COLORS} from './chart.js';
import {BAND, inOrderOfInterest, lineOf, noSamples} from './chart_panels.js';
import {valueOf} from './chart_rows.js';
import {iconButton, linkButton} from './controls.js';
import {fill, h} from './dom.js';
import {formatTime, formatValue} from './format.js';
import {Panel} from './panel.js';
import {findRise} from './rise.js';
import {rangeBetween, rangeSelectors, roundStep, steppedSelectors} from './time_range.js';
import {chosenProcess, getSeries, processIdentity, trackTitle} from './tracks.js';

/**
 * @typedef {import('./time_range.js').TimeRange} TimeRange
 * @typedef {import('./layout.js').Source} Source
 * @typedef {object} History
 * @property {Series} series
 * @property {import('./rise.js').Rise | null} rise
 * @property {{from: number, to: number}} life Its first and last sample in the range.
 * @property {number} interval Between the points in which the rise was found.
 * @property {'running' | 'ended' | 'unknown'} state Unknown where the range or the device's data ends before now.
 */

// A rise in fewer of a chart's buckets is looked at more closely.
const LEAST_BUCKETS = 40;
const MOST_LOOKS = 3;
const SLACK_SECONDS = 60;
const MOST_PROCESSES = 5000;

/**
 * A short life or a short climb is a few buckets of a long range, so this narrows the time until it has enough.
 * @param {(range: TimeRange) => Promise<Series | undefined>} read
 * @param {TimeRange} range
 * @param {{from: number, to: number}} life
 */
async function closeInOnRise(read, range, life) {
  let looked = life.to - life.from < (range.to - range.from) / 2 ? rangeBetween(life.from, life.to) : range;
  /** @type {Pick<History, 'rise' | 'interval'>} */
  let found = {rise: null, interval: 0};
  for (let look = 0; look < MOST_LOOKS; look++) {
    const points = (await read(looked))?.points ?? [];
    const times = points.map(([time]) => Math.max(time, life.from));
    const rise = findRise(times, points.map(valueOf));
    if (!rise) break;
    const step = roundStep(looked, CHART_BUCKETS);
    const interval = (times[times.length - 1] - times[0]) / (times.length - 1);
    found = {rise: {fell: found.rise?.fell, ...rise}, interval};
    const length = rise.to - rise.from + 2 * step;
    // Buckets that are shorter than the samples' interval show all there is.
    if (length >= LEAST_BUCKETS * step || interval > 1.5 * step) break;
    looked = rangeBetween(Math.max(life.from, rise.from - 2 * length), Math.min(life.to, rise.to + length));
  }
  return found;
}

/**
 * @param {Query} scope
 * @param {{match: string[], track: string}} process
 * @param {TimeRange} range
 * @param {Source} source
 * @param {AbortSignal} signal
 */
async function askHistory(scope, {match, track}, range, source, signal) {
  const readAll = (/** @type {TimeRange} */ within) =>
      getSeries(track, {...scope, ...steppedSelectors(within, CHART_BUCKETS), match, agg: BAND}, signal);
  const withData = rangeBetween(range.from, Math.min(range.to, source.end ?? range.to));
  const rank = (/** @type {Query} */ query) => get('top', {...scope, name: track, ...query}, signal);
  // Only beside the others does it show at once that the latest sample lacks it.
  const lastMinutes = {from: Math.max(withData.from, withData.to - 2 * SLACK_SECONDS), to: withData.to};
  const [charted, ranked, latest] = await Promise.all([
    readAll(range), rank({...rangeSelectors(withData), match, limit: 1}), rank({...lastMinutes, limit: MOST_PROCESSES})
  ]);
  const [series, [entry]] = [inOrderOfInterest(charted.series), ranked.top];
  const answer = {...jointCoverage([charted, ranked]), series};
  if (!series.length || !entry) return {...answer, history: null};
  const life = {from: entry.start, to: entry.end};
  const read = async (/** @type {TimeRange} */ within) =>
      (within === range ? series : inOrderOfInterest((await readAll(within)).series))[0];
  const isPresent = source.isLive && range.to >= Number(source.end) - SLACK_SECONDS;
  const lately =
      latest.top.find(({labels}) => String(processIdentity(labels)) === String(processIdentity(entry.labels)));
  /** @type {History['state']} */
  const state = (lately ?? entry).now === null ? 'ended' : (isPresent ? 'running' : 'unknown');
  return {...answer, history: {series: series[0], life, state, ...await closeInOnRise(read, range, life)}};
}

/** @param {History} history */
function describeHistory({series: {unit}, rise, life, interval, state}) {
  const timeOf = (/** @type {number} */ time) => formatTime(time, life.to - life.from > 600 ? 60 : 1);
  const ending = state === 'ended' && ` Its samples end at ${timeOf(life.to)}.`;
  if (!rise) return ['No steady rise in this range.', ending];
  const margin = Math.max(2 * interval, (rise.to - rise.from) / 25);
  const start = [h('strong', {}, timeOf(rise.from)), rise.from < life.from + margin && ' or earlier'];
  const amount = h('strong', {}, formatValue(rise.amount, unit));
  const pace = `about ${formatValue(60 * rise.amount / (rise.to - rise.from), unit)} a minute`;
  const hasStopped = rise.to < life.to - margin;
  if (state === 'running' && !hasStopped && !rise.fell)
    return ['Climbing since ', start, ': up ', amount, `, ${pace}.`];
  const after = rise.fell ? `, then fell to ${formatValue(rise.fell.to, unit)}` : hasStopped && ', then levelled off';
  return ['Rose by ', amount, ' from ', start, ` to ${timeOf(rise.to)}, ${pace}`, after, '.', ending];
}

/**
 * @param {import('./chart_panels.js').Context} context
 * @param {(history: History) => void} [onHistory]
 */
export function processPanel({page, cursor, scope}, onHistory) {
  const panel =
      new Panel(page, 'Process', iconButton('close', 'Close this process', () => go({process: null, track: null})));
  const chart = new Chart(cursor, page.signal);
  const finding = h('div', {class: 'finding'});

  /** @type {import('./layout.js').TabContent['load']} */
  async function load(range, source) {
    const process = chosenProcess();
    panel.element.hidden = !process;
    if (!process) {
      panel.cancel();
      return false;
    }
    const ask = (/** @type {AbortSignal} */ signal) => askHistory(scope, process, range, source, signal);
    await panel.load([process, range, source.isLive], ask, ({series, history}) => {
      const lines = series.slice(0, COLORS.length)
                        .map((each, index) => ({...lineOf(each, COLORS[index], 'band'), href: undefined}));
      fill(panel.heading, `${trackTitle(process.track)} of ${lines[0]?.title ?? 'a process'}`);
      fill(panel.caption, lines[0]?.detail ?? process.match.join(' '));
      if (!history) return noSamples();
      onHistory?.(history);
      fill(finding, h('span', {}, describeHistory(history)),
          history.rise && parameter('tab') !== 'cause' && !scope.session &&
              linkButton('Find the cause', linkWith({tab: 'cause'})));
      return [finding, chart.show(lines, series[0].unit, range)];
    });
    return true;
  }
  return {element: panel.element, load};
}
