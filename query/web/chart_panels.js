// The charts of GPU memory and of counters. Each `load` resolves to whether it has anything to show.

import {go, linkWith, parameters} from './address.js';
import {get} from './api.js';
import {Chart, CHART_BUCKETS, COLORS, GREY} from './chart.js';
import {peakOf} from './chart_rows.js';
import {iconButton} from './controls.js';
import {fill, h} from './dom.js';
import {formatCount, isKnownUnit, labelPairs} from './format.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';
import {steppedSelectors} from './time_range.js';
import {describeSeries, GPU_PROCESS_MEMORY, processIdentity, trackTitle} from './tracks.js';

/**
 * @typedef {import('./chart_rows.js').Line} Line
 * @typedef {import('./time_range.js').TimeRange} TimeRange
 * @typedef {{page: import('./page.js').Page, cursor: import('./chart.js').Cursor, scope: Query}} Context
 */

// The band from min to max keeps a spike that the mean would hide.
export const BAND = 'min,mean,max';
export const noSamples = () => emptyState('No samples in this range', 'Zoom out, or choose another time.');

/** @param {Series} series */
function isChosenProcess(series) {
  const chosen = parameters('process');
  return chosen.length > 0 && chosen.every((pair) => labelPairs(series.labels).includes(pair));
}

/**
 * @param {Series} series
 * @param {string} color
 * @param {Line['shape']} shape
 * @returns {Line}
 */
export function lineOf({name, labels, points}, color, shape) {
  const track = name === GPU_PROCESS_MEMORY ? null : name;
  const href = labels.pid && linkWith({process: processIdentity(labels), track});
  // A rate has no value in its first bucket.
  const known = points.filter((point) => point.every(Number.isFinite));
  return {...describeSeries(labels, trackTitle(name)), color, shape, href, points: known};
}

/**
 * The chosen process comes first, and so has the same colour in every chart.
 * @param {Series[]} series
 */
export function inOrderOfInterest(series) {
  return series.map((each) => ({each, isChosen: Number(isChosenProcess(each)), peak: peakOf(each.points)}))
      .sort((a, b) => b.isChosen - a.isChosen || b.peak - a.peak)
      .map(({each}) => each);
}

/** @param {Context} context */
export function gpuMemoryPanel({page, cursor, scope}) {
  const panel = new Panel(page, 'GPU memory by process');
  const chart = new Chart(cursor, page.signal);
  panel.element.classList.add('tall');

  /** @param {TimeRange} range */
  async function load(range) {
    const query = {...scope, ...steppedSelectors(range, CHART_BUCKETS), top: COLORS.length, agg: 'peak'};
    await panel.load(range, (signal) => get('gpu/memory', query, signal), ({series, other = [], totals}) => {
      const lines = [
        ...inOrderOfInterest(series).map((each, index) => lineOf(each, COLORS[index], 'layer')),
        ...other.map((each) => ({...lineOf(each, GREY, 'layer'), title: 'Other processes'})),
        ...totals.map((each) => ({...lineOf(each, GREY, 'outline'), title: 'All in use'})),
      ];
      panel.element.hidden = lines.length === 0;
      return lines.length > 0 && chart.show(lines, 'bytes', range);
    });
    return !panel.element.hidden;
  }
  return {element: panel.element, load};
}

/**
 * @param {Context} context
 * @param {string} track
 * @param {boolean} isAdded By the user. Any other is hidden while it is empty.
 */
export function counterPanel({page, cursor, scope}, track, isAdded) {
  const without = (/** @type {string} */ name) => parameters(name).filter((each) => each !== track);
  const asRate = h('input', {type: 'checkbox'});
  asRate.addEventListener('change', () => go({rate: [...without('rate'), ...(asRate.checked ? [track] : [])]}));
  const panel = new Panel(page, trackTitle(track), isAdded && [
    h('label', {class: 'check'}, asRate, 'Per second'),
    iconButton('close', 'Remove this chart', () => go({counter: without('counter'), rate: without('rate')})),
  ]);
  const chart = new Chart(cursor, page.signal);
  panel.element.hidden = !isAdded;

  /**
   * @param {Series[]} series
   * @param {TimeRange} range
   */
  function render(series, range) {
    const unit = series[0]?.unit ?? '';
    const shown = inOrderOfInterest(series.filter((each) => each.unit === unit)).slice(0, COLORS.length);
    const lines = shown.map((each, index) => lineOf(each, COLORS[index], 'band')).filter((line) => line.points.length);
    fill(panel.caption, [
      !isKnownUnit(unit) && unit,
      asRate.checked && 'per second',
      shown.length < series.length && `the largest ${shown.length} of ${formatCount(series.length)} series`,
    ].filter(Boolean).join(' · '));
    panel.element.hidden = !isAdded && lines.length === 0;
    return lines.length ? chart.show(lines, unit, range) : noSamples();
  }

  /** @param {TimeRange} range */
  async function load(range) {
    asRate.checked = parameters('rate').includes(track);
    const query =
        {...scope, ...steppedSelectors(range, CHART_BUCKETS), name: track, agg: asRate.checked ? 'rate' : BAND};
    await panel.load(
        [query, range], (signal) => get('counters/series', query, signal), ({series}) => render(series, range));
    return !panel.element.hidden;
  }
  return {element: panel.element, load};
}
