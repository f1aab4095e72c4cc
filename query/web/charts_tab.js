// The linked charts and the logs of one device or session.

import {parameters} from './address.js';
import {Cursor} from './chart.js';
import {counterPanel, gpuMemoryPanel} from './chart_panels.js';
import {button} from './controls.js';
import {pickCounter} from './counter_picker.js';
import {fill, h} from './dom.js';
import {icon} from './icons.js';
import {logPanel} from './log_panel.js';
import {momentBar} from './moment_bar.js';
import {processPanel} from './process_panel.js';
import {processTable} from './process_table.js';
import {emptyState} from './states.js';
import {rangeSelectors} from './time_range.js';
import {USUAL_TRACKS} from './tracks.js';

/**
 * @param {import('./page.js').Page} page
 * @param {Query} scope A device or a session.
 */
export function chartsTab(page, scope) {
  const context = {page, cursor: new Cursor(), scope};
  const usual = [
    processPanel(context), gpuMemoryPanel(context), ...USUAL_TRACKS.map((track) => counterPanel(context, track, false))
  ];
  /** @type {Map<string, ReturnType<typeof counterPanel>>} */
  const addedByTrack = new Map();
  const [processes, logs, moment] = [processTable(page, scope), logPanel(page, scope), momentBar(page, scope)];
  /** @type {Query} */
  let selectors = scope;

  const addButton = () => button([icon('plus'), 'Add a counter'], () => pickCounter(page, selectors));
  const addedCharts = h('div', {class: 'stack'});
  const underCharts = h('div', {class: 'row spread'}, addButton(),
      h('span', {class: 'caption'}, 'Drag across a chart to zoom. Click it to see what ran at that moment.'));
  const noCharts = h('div', {class: 'panel', hidden: true},
      emptyState('No GPU, CPU or memory samples in this range',
          'There may be other counters, a timeline, or a flame graph.', addButton()));
  const element = h('div', {class: 'stack'}, usual.map((chart) => chart.element), addedCharts, underCharts, noCharts,
      processes.element, logs.element, moment.element);

  /** @param {string} track */
  function addedChart(track) {
    const chart = addedByTrack.get(track) ?? counterPanel(context, track, true);
    addedByTrack.set(track, chart);
    return chart;
  }

  /**
   * @param {import('./time_range.js').TimeRange} range
   * @param {import('./layout.js').Source} source
   */
  async function load(range, source) {
    selectors = {...scope, ...rangeSelectors(range)};
    const added = [...new Set(parameters('counter'))].map(addedChart);
    fill(addedCharts, added.map((chart) => chart.element));
    const charts = Promise.all([...usual, ...added].map((chart) => chart.load(range, source))).then((shown) => {
      noCharts.hidden = shown.some(Boolean);
      underCharts.hidden = !noCharts.hidden;
    });
    await Promise.all([charts, processes.load(range), moment.load(range), logs.load(range)]);
  }
  return {element, load};
}
