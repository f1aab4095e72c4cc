// Flame graphs merged over many devices, and the difference between two labels or two times.

import {chosenSessions, parameter, parameters} from './address.js';
import {Choice, field} from './controls.js';
import {h} from './dom.js';
import {flamePanel} from './flame_panel.js';
import {pageHead, pageTitle} from './layout.js';
import {RangePicker} from './range_picker.js';
import {ScopePicker} from './scope_picker.js';
import {sessionChooser} from './session_chooser.js';
import {ALL_TIME, chosenRange, rangeBetween, rangeSelectors} from './time_range.js';

const COMPARISONS = [['', 'Nothing'], ['labels', 'Other labels or devices'], ['time', 'Another time']];
const BASELINE_TIMES = [['', 'In the same time'], [ALL_TIME, 'At any time']];

/**
 * @param {import('./page.js').Page} page
 * @returns {View}
 */
export function flameView(page) {
  const chooser = sessionChooser(page);
  const comparison = new Choice('compare', 'Compare with');
  const baseScope = new ScopePicker('Baseline', 'Type a label such as build=41, or a device', 'base_');
  const baseTime = new RangePicker([['', 'The period just before']], 'base_');
  const baseSpan = new Choice('base_time', 'Time of the baseline');
  const panel = flamePanel(page);

  /**
   * @param {import('./time_range.js').TimeRange} range
   * @param {Device[]} devices
   * @returns {Query | null}
   */
  function baselineFor(range, devices) {
    if (!baseTime.element.hidden) {
      const before = chosenRange('base_') ?? rangeBetween(2 * range.from - range.to, range.from - 0.001);
      baseTime.show(before);
      return {...chosenSessions(), ...rangeSelectors(before)};
    }
    if (baseScope.element.hidden) return null;
    baseScope.show(devices);
    const [device, label] = [parameters('base_device'), parameters('base_label')];
    // A session's time is its own, and so is that of a device or build that was recorded on another day.
    const times =
        parameter('session') || range.isNewest || parameter('base_time') === ALL_TIME ? {} : rangeSelectors(range);
    return device.length || label.length ? {device, label, ...times} : null;
  }

  async function update() {
    const compared = comparison.sync(COMPARISONS);
    baseScope.element.hidden = compared !== 'labels';
    baseTime.element.hidden = compared !== 'time';
    baseSpan.sync(BASELINE_TIMES);
    const chosen = await chooser.sync();
    panel.element.hidden = !chosen;
    baseSpan.element.hidden = baseScope.element.hidden || Boolean(parameter('session') || chosen?.range.isNewest);
    if (chosen)
      await panel.load(
          {...chosen.sessions, ...rangeSelectors(chosen.range)}, baselineFor(chosen.range, chosen.devices));
  }

  const form = h('div', {class: 'panel padded stack'}, chooser.element,
      h('div', {class: 'form-row'}, field('Compare with', comparison.element), baseScope.element, baseSpan.element,
          baseTime.element));
  const element = h('div', {class: 'stack'}, pageHead(pageTitle('Flame graphs')), page.notices, form, panel.element);
  return {element, update, isLive: () => false};
}
