// Compares a counter between two builds or times, program by program.

import {parameters} from './address.js';
import {get} from './api.js';
import {badge, Choice, field} from './controls.js';
import {h} from './dom.js';
import {formatCount, formatValue, UNKNOWN} from './format.js';
import {pageHead, pageTitle} from './layout.js';
import {Panel} from './panel.js';
import {RangePicker} from './range_picker.js';
import {ScopePicker} from './scope_picker.js';
import {sessionChooser} from './session_chooser.js';
import {emptyState} from './states.js';
import {pagedTable} from './table.js';
import {chosenRange, rangeBetween, rangeSelectors} from './time_range.js';
import {GPU_PROCESS_MEMORY, trackTitle} from './tracks.js';

const BASELINES = [['labels', 'Other labels or devices'], ['time', 'Another time']];
const PAGE_SIZE = 50;

/** @param {number | null} share */
function formatPercent(share) {
  return share === null ? UNKNOWN : `${share < 0 ? '−' : '+'}${Math.abs(100 * share).toFixed(1)}%`;
}

/** @type {import('./table.js').Column<Compared>[]} */
const COLUMNS = [
  {title: 'Program', style: 'wide', cell: ({program}) => program ?? 'The whole device'},
  {
    title: 'Devices',
    style: 'number minor',
    cell: (row) => `${formatCount(row.baseline_devices)} : ${formatCount(row.devices)}`
  },
  {title: 'Baseline', style: 'number', cell: ({baseline, unit}) => formatValue(baseline, unit)},
  {title: 'Value', style: 'number', cell: ({value, unit}) => formatValue(value, unit)},
  {title: 'Change', style: 'number', cell: ({change}) => formatPercent(change)},
  {
    title: '95% interval',
    style: 'number',
    cell: ({low, high}) => (low === null ? UNKNOWN : `${formatPercent(low)} to ${formatPercent(high)}`)
  },
  {title: 'Verdict', cell: verdictOf},
];

/** @param {Compared} row */
function verdictOf({is_worse: isHigher, high}) {
  if (high === null) return badge('Too few devices', 'neutral');
  if (isHigher) return badge('Higher', 'bad');
  return high < 0 ? badge('Lower', 'good') : badge('No clear change', 'neutral');
}

/**
 * @param {import('./page.js').Page} page
 * @returns {View}
 */
export function compareView(page) {
  const chooser = sessionChooser(page);
  const [kind, track, by] =
      [new Choice('compare', 'Compare with'), new Choice('track', 'Counter'), new Choice('by', 'By')];
  const baseScope = new ScopePicker('Baseline', 'Type a label such as build=41, or a device', 'base_');
  const baseTime = new RangePicker([['', 'The period just before']], 'base_');
  const counters = new Panel(page, null);
  const results = new Panel(page, 'Changes');
  results.caption.append('the mean of each device, over the devices; worst first');
  const choices = h('div', {class: 'form-row'}, field('Counter', track.element), field('By', by.element));

  /**
   * @param {import('./time_range.js').TimeRange} range
   * @returns {Query | null}
   */
  function baselineFor(range) {
    if (baseTime.element.hidden) {
      const [baseline, devices] = [parameters('base_label'), parameters('base_device')];
      return baseline.length || devices.length ? {baseline, baseline_device: devices} : null;
    }
    const before = chosenRange('base_') ?? rangeBetween(2 * range.from - range.to, range.from - 0.001);
    baseTime.show(before);
    const {from, to} = rangeSelectors(before);
    return {baseline_from: from, baseline_to: to};
  }

  async function update() {
    baseScope.element.hidden = kind.sync(BASELINES) !== 'labels';
    baseTime.element.hidden = !baseScope.element.hidden;
    const chosen = await chooser.sync();
    if (!chosen) return;
    baseScope.show(chosen.devices);
    const times = rangeSelectors(chosen.range);
    const known = await counters.load(times, (signal) => get('counters/names', times, signal), () => choices);
    const names = [...new Set([GPU_PROCESS_MEMORY, ...(known?.names ?? []).map(({name}) => name)])];
    const name = track.sync(names.map((each) => [each, trackTitle(each)]));
    const baseline = baselineFor(chosen.range);
    const query = {
      device: parameters('device'),
      label: parameters('label'),
      ...times,
      ...baseline,
      name,
      by: by.sync([['program', 'Program'], ['device', 'Device']])
    };
    if (!baseline) {
      results.cancel();
      results.show(emptyState('Choose a baseline', 'Type a label such as build=41. All else is compared with it.'));
      return;
    }
    await results.load(query, (signal) => get('compare', query, signal),
        ({comparison}) => (comparison.length ?
                pagedTable(COLUMNS, comparison, PAGE_SIZE) :
                emptyState('No samples to compare', 'Choose another counter or time, or compare by device.')));
  }

  const form = h('div', {class: 'panel padded stack'}, chooser.element,
      h('div', {class: 'form-row'}, field('Compare with', kind.element), baseScope.element, baseTime.element),
      counters.element);
  const element = h('div', {class: 'stack'}, pageHead(pageTitle('Compare')), page.notices, form, results.element);
  return {element, update, isLive: () => false};
}
