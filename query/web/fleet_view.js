// The first view: what grows, what is large, and every device.

import {go, linkWith, parameter, parameters} from './address.js';
import {get, jointCoverage, list} from './api.js';
import {now} from './clock.js';
import {button, Choice, linkButton, removableChip, SearchBox} from './controls.js';
import {deviceTable, hasGpus, holdsWord, sumOf} from './device_table.js';
import {fill, h} from './dom.js';
import {devicesAsOf, devicesRunning} from './fleet_devices.js';
import {formatCount, formatTime, formatValue, labelPairs} from './format.js';
import {whileFresh} from './freshness.js';
import {chooseCaptures} from './import.js';
import {pageHead, pageTitle, rememberFleetFilters, tile} from './layout.js';
import {Panel} from './panel.js';
import {RangePicker, RECENT} from './range_picker.js';
import {rankingPanel} from './ranking_panel.js';
import {emptyState, notice} from './states.js';
import {chosenRange, defaultRange, rangeParameters, rangeSelectors} from './time_range.js';
import {CPU_LOAD, GPU_LOAD, GPU_MEMORY, GPU_PROCESS_MEMORY, PROCESS_CPU, PROCESS_MEMORY, trackTitle} from './tracks.js';

/** @typedef {import('./time_range.js').TimeRange} TimeRange */

// A range that ended longer ago shows the devices as they were then.
const PRESENT_SECONDS = 60;
// The first that the fleet has is the default.
const RANKED_BY = new Map([
  [GPU_PROCESS_MEMORY, 'process'],
  [GPU_MEMORY, 'device'],
  [GPU_LOAD, 'device'],
  [PROCESS_MEMORY, 'process'],
  [PROCESS_CPU, 'process'],
  [CPU_LOAD, 'device'],
]);
const LENGTHS = [5, 10, 20].map((length) => [String(length), `Top ${length}`]);

function noDevices() {
  const advice = [
    'Run the agent on a machine, or drop a capture anywhere on this page.',
    h('code', {class: 'command'}, `fleetprof-agent --url ${new URL('.', location.href).href.replace(/\/$/, '')}`),
  ];
  return h('div', {class: 'panel'},
      emptyState('No device has reported yet', advice, button('Import a capture', chooseCaptures, 'primary')));
}

/** @param {Device} device */
function hasChosenLabels({labels}) {
  return parameters('label').every((pair) => labelPairs(labels).includes(pair));
}

/** @param {AbortSignal} signal */
async function askFleet(signal) {
  const present = await list('devices', {}, signal);
  const range = chosenRange() ?? defaultRange(present.devices.filter(hasChosenLabels));
  const isPast = !range.preset && !range.isNewest && range.to < now() - PRESENT_SECONDS;
  const shown = isPast ? await devicesAsOf(present.devices, range, signal) : present;
  const devices = shown.devices.filter(hasChosenLabels);
  const holdsGpuMemory = devices.some((device) => sumOf(device, GPU_PROCESS_MEMORY) !== null);
  const {names} = holdsGpuMemory || parameter('rank') ?
      {names: []} :
      await get('counters/names', {label: parameters('label'), ...rangeSelectors(range)}, signal);
  const usualTrack = [...RANKED_BY.keys()].find((track) => names.some(({name}) => name === track));
  return {...jointCoverage([present, shown]), known: present.devices, devices, range, isPast, usualTrack};
}

/**
 * @param {Device[]} devices
 * @param {number | null} pastTime
 */
function summaryTiles(devices, pastTime) {
  const countOf = (/** @type {string} */ state) => devices.filter((device) => device.state === state).length;
  const stateLink = (/** @type {string} */ state) =>
      h('a', {href: linkWith({state, page: null})}, formatCount(countOf(state)));
  const valuesOf = (/** @type {string} */ track) => devices.flatMap((device) => sumOf(device, track) ?? []);
  const total = (/** @type {number[]} */ values) => (values.length ? values.reduce((sum, each) => sum + each) : null);
  const loads = valuesOf(CPU_LOAD);
  const when = pastTime !== null && `at ${formatTime(pastTime)}`;
  return [
    tile('Devices', formatCount(devices.length),
        when ? 'with data in this range' :
               countOf('unknown') > 0 && `${formatCount(countOf('unknown'))} in an unknown state`),
    when ? tile('Reporting', stateLink('reporting'), when) : tile(whileFresh('Live', 'Were live'), stateLink('live')),
    tile('Silent', stateLink('silent'), when),
    hasGpus(devices) || !loads.length ?
        tile('GPU memory in use', formatValue(total(valuesOf(GPU_MEMORY)), 'bytes'), when) :
        tile('Mean CPU load', formatValue(Number(total(loads)) / loads.length, 'percent'), when),
  ];
}

function filterChips() {
  const labels = parameters('label');
  return [
    labels.map((pair) => removableChip(pair, () => go({label: parameters('label').filter((each) => each !== pair)}))),
    parameter('state') && removableChip(parameter('state'), () => go({state: null})),
  ];
}

function rankingControls() {
  const [track, group, length] =
      [new Choice('rank', 'Rank by'), new Choice('group', 'Group by label'), new Choice('top', 'Length')];

  /**
   * @param {Device[]} devices
   * @param {string | undefined} usualTrack
   */
  function sync(devices, usualTrack) {
    const keys = [...new Set(devices.flatMap((device) => Object.keys(device.labels)))].sort();
    const name = track.sync([...RANKED_BY].map(([each, by]) => [each, `${trackTitle(each)} by ${by}`]), usualTrack);
    return {
      name,
      by: String(RANKED_BY.get(name)),
      group: group.sync([['', 'Not grouped'], ...keys.map((key) => [key, `Grouped by ${key}`])]),
      label: parameters('label'),
      limit: Number(length.sync(LENGTHS)),
    };
  }
  return {element: h('div', {class: 'row'}, track.element, group.element, length.element), sync};
}

/**
 * @param {import('./page.js').Page} page
 * @returns {View}
 */
export function fleetView(page) {
  const fleet = new Panel(page, null);
  const picker = new RangePicker(RECENT);
  const controls = rankingControls();
  const rankings = [rankingPanel(page, 'Growing fastest', 'growth'), rankingPanel(page, 'Largest', 'max')];
  const search = new SearchBox('q', 'Search names, labels, processes', {page: null});
  const devicePanel = new Panel(page, 'Devices', search.element);
  const [filters, tiles, rangeNote] =
      [h('div', {class: 'chips'}), h('dl', {class: 'tiles'}), h('div', {class: 'stack'})];
  const content = h('div', {class: 'stack'}, tiles, h('div', {class: 'row spread'}, controls.element, picker.element),
      rangeNote, h('div', {class: 'columns'}, rankings.map((ranking) => ranking.element)), devicePanel.element);

  /**
   * @param {Device[]} devices
   * @param {TimeRange} range
   */
  function showDevices(devices, range) {
    const [words, state] = [search.sync().split(/\s+/).filter(Boolean), parameter('state')];
    const ask = (/** @type {AbortSignal} */ signal) => devicesRunning(words, range, signal);
    return devicePanel.load([words, words.length && range], ask, ({byWord}) => {
      const found = devices.filter((device) => (!state || device.state === state) &&
              words.every((word, i) => holdsWord(device, word) || byWord[i].has(device.name)));
      fill(devicePanel.caption,
          found.length < devices.length && `${formatCount(found.length)} of ${formatCount(devices.length)}`);
      if (found.length) return deviceTable(found, chosenRange() ? rangeParameters(range) : {}, hasGpus(devices));
      return emptyState('No device matches', 'The search looks at names, labels and running processes.',
          linkButton('Show all devices', linkWith({q: null, label: null, state: null, from: null, to: null})));
    });
  }

  async function update() {
    rememberFleetFilters();
    fill(filters, filterChips());
    const answer = await fleet.load([now(), chosenRange(), parameters('label'), Boolean(parameter('rank'))], askFleet,
        ({known, complete}) => (known.length || !complete ? content : noDevices()));
    if (!answer || !content.isConnected) return;
    const {devices, range} = answer;
    picker.show(range, Boolean(range.preset));
    fill(tiles, summaryTiles(devices, answer.isPast ? range.to : null));
    fill(rangeNote,
        range.isNewest &&
            notice('info', 'No device has data from the last hour, so this is the newest hour that has any.'));
    const ranking = controls.sync(answer.known, answer.usualTrack);
    await Promise.all([showDevices(devices, range), ...rankings.map((each) => each.load(ranking, range, devices))]);
  }

  const element = h('div', {class: 'stack'}, pageHead([pageTitle('Fleet'), filters]), page.notices, fleet.element);
  return {element, update, isLive: () => true};
}
