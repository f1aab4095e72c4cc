// The linked charts and the logs of one device or session.

import {parameters} from './address.js';
import {Cursor} from './chart.js';
import {counterPanel, gpuMemoryPanel, processPanel} from './chart_panels.js';
import {button} from './controls.js';
import {pickCounter} from './counter_picker.js';
import {fill, h} from './dom.js';
import {icon} from './icons.js';
import {logPanel} from './log_panel.js';
import {momentBar} from './moment_bar.js';
import {emptyState} from './states.js';
import {rangeSelectors} from './time_range.js';
import {AVAILABLE_MEMORY, CPU_LOAD, GPU_LOAD} from './tracks.js';

const USUAL_TRACKS = [GPU_LOAD, CPU_LOAD, AVAILABLE_MEMORY];

/**
 * @param {import('./page.js').Page} page
 * @param {Query} scope A device or a session.
 */
export function timeline(page, scope) {
  const context = {page, cursor: new Cursor(), scope};
  const usual = [
    processPanel(context), gpuMemoryPanel(context), ...USUAL_TRACKS.map((track) => counterPanel(context, track, false))
  ];
  /** @type {Map<string, ReturnType<typeof counterPanel>>} */
  const addedByTrack = new Map();
  const [logs, moment] = [logPanel(page, scope), momentBar(page, scope)];
  /** @type {Query} */
  let selectors = scope;

  const addButton = () => button([icon('plus'), 'Add a counter'], () => pickCounter(page, selectors));
  const addedCharts = h('div', {class: 'stack'});
  const underCharts = h('div', {class: 'row spread'}, addButton(),
      h('span', {class: 'caption'}, 'Drag across a chart to zoom. Click it to find the trace of that moment.'));
  const noCharts = h('div', {class: 'panel', hidden: true},
      emptyState('No GPU, CPU or memory samples in this range',
          'There may be other counters, or stacks under Flame graph.', addButton()));
  const element = h('div', {class: 'stack'}, usual.map((chart) => chart.element), addedCharts, underCharts, noCharts,
      logs.element, moment.element);

  /** @param {string} track */
  function addedChart(track) {
    const chart = addedByTrack.get(track) ?? counterPanel(context, track, true);
    addedByTrack.set(track, chart);
    return chart;
  }

  /** @param {import('./time_range.js').TimeRange} range */
  async function load(range) {
    selectors = {...scope, ...rangeSelectors(range)};
    const added = [...new Set(parameters('counter'))].map(addedChart);
    fill(addedCharts, added.map((chart) => chart.element));
    const charts = Promise.all([...usual, ...added].map((chart) => chart.load(range))).then((shown) => {
      noCharts.hidden = shown.some(Boolean);
      underCharts.hidden = !noCharts.hidden;
    });
    await Promise.all([charts, moment.load(range), logs.load(range)]);
  }
  return {element, load};
}
