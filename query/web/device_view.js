// One device over time, across its sessions.

import {linkTo, linkWith, parameter} from './address.js';
import {get, jointCoverage, list} from './api.js';
import {causeTab} from './cause_tab.js';
import {chartsTab} from './charts_tab.js';
import {now} from './clock.js';
import {firstTabChooser} from './contents.js';
import {labelChips, linkButton} from './controls.js';
import {deviceBadge, lastSeen} from './device_table.js';
import {fill, h} from './dom.js';
import {flameTab} from './flame_panel.js';
import {formatTime} from './format.js';
import {fleetCrumb, pageHead, pageTitle, tabSet} from './layout.js';
import {Panel} from './panel.js';
import {RangePicker, RECENT} from './range_picker.js';
import {sessionList} from './session_list.js';
import {emptyState, notice} from './states.js';
import {ALL_TIME, chosenRange, defaultRange, rangeBetween, rangeParameters, rangeSelectors} from './time_range.js';
import {timelineTab} from './timeline_tab.js';
import {chosenProcess} from './tracks.js';

/** @typedef {import('./time_range.js').TimeRange} TimeRange */

// A device that has just started would be a sliver at the edge of the last hour.
const SHORTER_PRESETS = /** @type {const} */ ([[300, '-5m'], [900, '-15m']]);

/**
 * The device, and the range to show when none is chosen: its last hour, less any part before its first session.
 * @param {string} name
 * @param {ReturnType<typeof firstTabChooser>} chooseTab
 * @param {AbortSignal} signal
 */
async function findDevice(name, chooseTab, signal) {
  const answer = await get('devices', {device: name}, signal);
  const device = answer.devices.find((each) => each.name === name);
  const hour = defaultRange(answer.devices);
  if (!device) return {...answer, device, newest: hour, firstTab: ''};
  const inHour = await list('sessions', {device: name, ...rangeSelectors(hour)}, signal);
  const start = inHour.sessions.reduce((earliest, session) => Math.min(earliest, session.start ?? Infinity), hour.to);
  const preset = SHORTER_PRESETS.find(([seconds]) => hour.to - start < seconds);
  let newest = hour;
  if (hour.isNewest || device.state !== 'live') {
    newest = {...rangeBetween(Math.max(start, hour.from), device.data_end ?? hour.to), isNewest: hour.isNewest};
  } else if (preset) {
    newest = {...rangeBetween(hour.to - preset[0], hour.to), preset: preset[1]};
  }
  const firstTab = await chooseTab(inHour.sessions, rangeSelectors(hour), signal);
  return {...jointCoverage([answer, inHour]), device, newest, firstTab};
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
    {name: 'charts', title: 'Charts', content: chartsTab(page, {device: name})},
    {
      name: 'cause',
      title: 'Cause',
      content: causeTab(page, name),
      isOffered: () => Boolean(chosenProcess()),
      keepsTime: true
    },
    {name: 'timeline', title: 'Timeline', content: timelineTab(page, {device: name})},
    {name: 'flame', title: 'Flame graph', content: flameTab(page, {device: name})},
    {name: 'sessions', title: 'Sessions', content: sessionList(page, name)},
  ]);
  const toolbar = h('div', {class: 'toolbar'}, tabs.bar, picker.element);
  const unknown = () => h('div', {class: 'panel'},
      emptyState('There is no such device', 'It appears once it has sent data. Check the name.',
          linkButton('Search the fleet', linkTo(''))));

  const crumbs = h('nav', {'class': 'crumbs', 'aria-label': 'Path'});
  const chooseTab = firstTabChooser({device: name});
  let tab = '';

  async function update() {
    fill(crumbs, fleetCrumb());
    const answer = await body.load(now(), (signal) => findDevice(name, chooseTab, signal),
        ({device, firstTab}) => (device ? [toolbar, rangeNote, tabs.sync(firstTab).content.element] : unknown()));
    if (!answer?.device) return;
    const {device, newest} = answer;
    const {content, name: chosenTab} = tabs.sync(answer.firstTab);
    tab = chosenTab;
    const chosen = chosenRange();
    const range = chosen && chosen.preset !== ALL_TIME ? chosen : newest;
    fill(facts, deviceBadge(device), h('span', {}, 'Last seen ', lastSeen(device)),
        labelChips(device.labels, (label) => linkTo('', {label})));
    fill(actions, linkButton('Query with SQL', linkTo('sql', {device: name, ...rangeParameters(range)})));
    fill(rangeNote, rangeNotice(device, range));
    picker.show(range, Boolean(range.preset) && isLive());
    await content.load(range, {end: device.data_end, isLive: device.state === 'live'});
  }

  const isLive = () => tab !== 'flame' && tab !== 'cause';
  const element = h('div', {class: 'stack'}, pageHead([crumbs, pageTitle(name || 'Device'), facts], actions),
      page.notices, body.element);
  return {element, update, isLive, hasFailed: () => body.hasFailed};
}
