// One device over time, across its sessions.

import {linkTo, linkWith, parameter} from './address.js';
import {get, jointCoverage, list} from './api.js';
import {now} from './clock.js';
import {labelChips, linkButton} from './controls.js';
import {deviceBadge} from './device_table.js';
import {fill, h} from './dom.js';
import {flameTab} from './flame_panel.js';
import {formatAge, formatTime} from './format.js';
import {pageHead, pageTitle, tabSet} from './layout.js';
import {Panel} from './panel.js';
import {RangePicker, RECENT} from './range_picker.js';
import {sessionList} from './session_list.js';
import {emptyState, notice} from './states.js';
import {ALL_TIME, chosenRange, defaultRange, rangeBetween, rangeParameters, rangeSelectors} from './time_range.js';
import {timeline} from './timeline.js';

/** @typedef {import('./time_range.js').TimeRange} TimeRange */

// A device that has just started would be a sliver at the edge of the last hour.
const SHORTER_PRESETS = /** @type {const} */ ([[300, '-5m'], [900, '-15m']]);

/**
 * The device, and the range to show when none is chosen: its last hour, less any part before its first session.
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function findDevice(name, signal) {
  const answer = await get('devices', {device: name}, signal);
  const device = answer.devices.find((each) => each.name === name);
  const hour = defaultRange(answer.devices);
  if (!device) return {...answer, device, newest: hour};
  const inHour = await list('sessions', {device: name, ...rangeSelectors(hour)}, signal);
  const start = inHour.sessions.reduce((earliest, session) => Math.min(earliest, session.start ?? Infinity), hour.to);
  const preset = SHORTER_PRESETS.find(([seconds]) => hour.to - start < seconds);
  let newest = hour;
  if (hour.isNewest || device.state !== 'live') {
    newest = {...rangeBetween(Math.max(start, hour.from), device.data_end ?? hour.to), isNewest: hour.isNewest};
  } else if (preset) {
    newest = {...rangeBetween(hour.to - preset[0], hour.to), preset: preset[1]};
  }
  return {...jointCoverage([answer, inHour]), device, newest};
}

/**
 * @param {Device} device
 * @param {TimeRange} range
 */
function rangeNotice({data_end: end}, range) {
  if (end === null) return null;
  if (range.isNewest)
    return notice('info', `This device has no data from the last hour. This is its newest, up to ${formatTime(end)}.`);
  return end < range.from &&
      notice('warning', `This device’s data ends at ${formatTime(end)}, before this range. `,
          h('a', {href: linkWith({from: null, to: null})}, 'Show its newest data'));
}

/**
 * @param {import('./page.js').Page} page
 * @returns {View}
 */
export function deviceView(page) {
  const name = parameter('name');
  const body = new Panel(page, null);
  const picker = new RangePicker(RECENT);
  const [facts, actions, rangeNote] = [h('div', {class: 'facts'}), h('span'), h('div', {class: 'stack'})];
  const tabs = tabSet([
    {name: 'timeline', title: 'Timeline', content: timeline(page, {device: name})},
    {name: 'flame', title: 'Flame graph', content: flameTab(page, {device: name})},
    {name: 'sessions', title: 'Sessions', content: sessionList(page, name)},
  ]);
  const toolbar = h('div', {class: 'toolbar'}, tabs.bar, picker.element);
  const unknown = () => h('div', {class: 'panel'},
      emptyState('There is no such device', 'It appears once it has sent data. Check the name.',
          linkButton('Search the fleet', linkTo(''))));

  async function update() {
    const {content} = tabs.sync();
    const answer = await body.load(now(), (signal) => findDevice(name, signal),
        ({device}) => (device ? [toolbar, rangeNote, content.element] : unknown()));
    if (!answer?.device) return;
    const {device, newest} = answer;
    const chosen = chosenRange();
    const range = chosen && chosen.preset !== ALL_TIME ? chosen : newest;
    fill(facts, deviceBadge(device), `Last seen ${formatAge(device.last_seen)}`,
        labelChips(device.labels, (label) => linkTo('', {label})));
    fill(actions, linkButton('Query with SQL', linkTo('sql', {device: name, ...rangeParameters(range)})));
    fill(rangeNote, rangeNotice(device, range));
    picker.show(range, Boolean(range.preset) && isLive());
    await content.load(range);
  }

  const isLive = () => parameter('tab') !== 'flame';
  const crumbs = h('nav', {'class': 'crumbs', 'aria-label': 'Path'}, h('a', {href: linkTo('')}, 'Fleet'));
  const element = h('div', {class: 'stack'}, pageHead([crumbs, pageTitle(name || 'Device'), facts], actions),
      page.notices, body.element);
  return {element, update, isLive};
}
