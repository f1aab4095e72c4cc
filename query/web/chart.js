// A time chart with its legend. dygraphs only draws: it writes labels as HTML, so it is given none of a device's text.

import {parameter} from './address.js';
import {handleChartInput} from './chart_input.js';
import {alignLines, barsOf, peakOf, valueOf} from './chart_rows.js';
import {fill, h} from './dom.js';
import {formatTime, formatValue} from './format.js';
import {table} from './table.js';
import {timeTicks, valueTicks} from './ticks.js';
import {parseTime, rangeBetween, roundStep} from './time_range.js';

/** @typedef {import('./chart_rows.js').Line} Line */

export const CHART_BUCKETS = 400;
/** These stand out from both a light and a dark background. */
export const COLORS = ['#4f7df3', '#f08c2e', '#22a986', '#d9558f', '#9068e0', '#2fa8d0', '#c2a21f', '#e0584b'];
export const GREY = '#8b93a3';
const KEYS = 'Chart. Arrow keys move the cursor, Enter marks its moment, plus and minus zoom.';
const FILL_OPACITY = {
  band: 0.22,
  layer: 0.45,
  outline: 0
};

// The legend plugin sets inline styles, which the page's policy forbids.
Object.assign(Dygraph, {PLUGINS: [Dygraph.Plugins.Axes, Dygraph.Plugins.Grid]});
// What dygraphs assigns to innerHTML stays text.
window.trustedTypes?.createPolicy('default', {
  createHTML: (text) => text.replace(/[<&]/g, (character) => `&#${character.charCodeAt(0)};`),
});

const FIXED_OPTIONS = {
  customBars: true,
  highlightCircleSize: 0,
  pointSize: 2.5,
  interactionModel: {},
  rightGap: 8,
  yRangePad: 7,
  axisLabelFontSize: 11,
  axisLineColor: 'transparent',
  gridLineColor: `${GREY}40`,
  gridLineWidth: 1,
  xAxisHeight: 20,
};

/** The time under the pointer, which linked charts share. */
export class Cursor extends EventTarget {
  /** @type {number | null} */
  time = null;

  /** @param {number | null} time */
  moveTo(time) {
    this.time = time;
    this.dispatchEvent(new Event('move'));
  }
}

export class Chart {
  /** @type {Dygraph | undefined} */
  #graph;
  /** @type {Line[]} */
  #lines = [];
  /** @type {import('./chart_rows.js').Row[]} */
  #rows = [];
  #unit = '';
  #drawn = '';
  #canvas = h('div', {class: 'chart-canvas'});
  #cursorMark = h('div', {class: 'chart-mark', hidden: true});
  #pinMark = h('div', {class: 'chart-mark pinned', hidden: true});
  #legend = h('div', {class: 'legend'});
  range = rangeBetween(0, 0);
  /** Covers just the plotted area, and takes the input. */
  surface = h('div', {'class': 'chart-surface', 'tabindex': 0, 'role': 'application', 'aria-label': KEYS},
      this.#cursorMark, this.#pinMark);
  element = h('div', {class: 'chart'}, h('div', {class: 'chart-plot'}, this.#canvas, this.surface), this.#legend);

  /**
   * @param {Cursor} cursor
   * @param {AbortSignal} lifetime
   */
  constructor(cursor, lifetime) {
    this.cursor = cursor;
    cursor.addEventListener('move', () => this.#showCursor(), {signal: lifetime});
    handleChartInput(this);
    // dygraphs needs a size, so drawing waits until the chart is on the page.
    const sizes = new ResizeObserver(() => this.#draw());
    sizes.observe(this.#canvas);
    lifetime.addEventListener('abort', () => {
      sizes.disconnect();
      this.#graph?.destroy();
    });
  }

  /**
   * @param {Line[]} lines
   * @param {string} unit
   * @param {import('./time_range.js').TimeRange} range
   */
  show(lines, unit, range) {
    this.#lines = lines;
    this.#rows = alignLines(lines);
    this.#unit = unit;
    this.range = range;
    this.#draw();
    this.#place(this.#pinMark, parseTime(parameter('at')));
    this.#showCursor();
    return this.element;
  }

  /**
   * The time of the sample nearest to `time`, or of one that many samples later.
   * @param {number} time
   * @param {number} [later]
   */
  sampleTime(time, later = 0) {
    const times = this.#rows.filter((row) => row.points.some(Boolean)).map((row) => row.time);
    const nearest =
        times.reduce((best, each, i) => (Math.abs(each - time) < Math.abs(times[best] - time) ? i : best), 0);
    return times[Math.max(0, Math.min(times.length - 1, nearest + later))];
  }

  #draw() {
    if (!this.#canvas.clientWidth || !this.#rows.length) return;
    const bars = barsOf(this.#lines, this.#rows);
    const values = bars.flat(2).map(Number);
    const ticks =
        valueTicks(values.reduce((a, b) => Math.min(a, b), 0), values.reduce((a, b) => Math.max(a, b), 0), this.#unit);
    const file = this.#rows.map((row, index) => [row.time, ...bars[index]]);
    const options = {
      labels: ['time', ...this.#lines.map((_, index) => `line${index}`)],
      series: Object.fromEntries(this.#lines.map(({color, shape}, index) => [`line${index}`, {
        color,
        fillAlpha: FILL_OPACITY[shape],
        strokeWidth: shape === 'band' ? 1.5 : 1.2,
        strokePattern: shape === 'outline' ? [4, 3] : null,
      }])),
      dateWindow: [this.range.from, this.range.to],
      axes: {
        x: {ticker: timeTicks, drawGrid: false, axisLabelWidth: 84},
        y: {ticker: () => ticks, valueRange: [ticks[0].v, ticks[ticks.length - 1].v], axisLabelWidth: 60},
      },
    };
    const drawn = JSON.stringify([options, file, this.#canvas.clientWidth, this.#canvas.clientHeight]);
    if (drawn === this.#drawn) return;
    this.#drawn = drawn;
    this.#graph?.resize();
    this.#graph?.updateOptions({...options, file});
    this.#graph = this.#graph ?? new Dygraph(this.#canvas, file, {...FIXED_OPTIONS, ...options});
    const {x, y, w: width, h: height} = this.#graph.getArea();
    Object.assign(this.surface.style, {left: `${x}px`, top: `${y}px`, width: `${width}px`, height: `${height}px`});
  }

  /**
   * @param {HTMLElement} mark
   * @param {number | null} time
   */
  #place(mark, time) {
    const {from, to} = this.range;
    mark.hidden = time === null || time < from || time > to;
    mark.style.left = `${100 * (Number(time) - from) / (to - from)}%`;
  }

  /**
   * Undefined in a gap, or beyond the samples.
   * @param {number} time
   */
  #rowAt(time) {
    const next = this.#rows.findIndex((row) => row.time >= time);
    const around = next < 0 ? [this.#rows[this.#rows.length - 1]] : this.#rows.slice(Math.max(0, next - 1), next + 1);
    const nearest = this.sampleTime(time);
    const isCovered = around.length === 2 && around.every((row) => row.points.some(Boolean));
    const isClose = Math.abs(nearest - time) <= (this.range.to - this.range.from) / 100;
    return isCovered || isClose ? this.#rows.find((row) => row.time === nearest) : undefined;
  }

  #showCursor() {
    if (!this.#rows.length) return;
    this.#place(this.#cursorMark, this.cursor.time);
    const time = this.cursor.time ?? (this.#pinMark.hidden ? null : parseTime(parameter('at')));
    const row = time === null ? this.#rows[this.#rows.length - 1] : this.#rowAt(time);
    const resolution = Math.min(1, roundStep(this.range, CHART_BUCKETS) * 10);
    const heading = formatTime(row?.time ?? Number(time), resolution);
    fill(this.#legend, legendTable(heading, this.#lines, row, this.#unit));
  }
}

/** @param {Line} line */
function legendName({title, detail, color, shape, href}) {
  return h(href ? 'a' : 'span', {class: 'legend-name', href, title: [title, detail].join(' ').trim()},
      h('span', {class: `swatch ${shape}`, style: {color}}), title,
      detail && h('span', {class: 'caption'}, ` ${detail}`));
}

/**
 * @param {string} heading
 * @param {Line[]} lines
 * @param {import('./chart_rows.js').Row | undefined} row
 * @param {string} unit
 */
function legendTable(heading, lines, row, unit) {
  const entries = lines.map((line, index) => ({line, point: row?.points[index]}));
  // In the order in which they lie in the chart.
  if (lines.some((line) => line.shape === 'layer')) entries.reverse();
  /** @type {import('./table.js').Column<typeof entries[number]>[]} */
  const columns = [
    {title: heading, style: 'wide', cell: ({line}) => legendName(line)},
    {title: 'Value', style: 'number', cell: ({point}) => formatValue(point && valueOf(point), unit)},
    {title: 'Peak', style: 'number', cell: ({line}) => formatValue(peakOf(line.points), unit)},
  ];
  return table(columns, entries);
}
