// The first view: what grows, what is large, and every device.

import {go, linkWith, parameters} from './address.js';
import {list} from './api.js';
import {now} from './clock.js';
import {button, Choice, linkButton, removableChip, SearchBox} from './controls.js';
import {deviceTable, matchesSearch, sumOf} from './device_table.js';
import {fill, h} from './dom.js';
import {formatCount, formatValue, labelPairs} from './format.js';
import {chooseCaptures} from './import.js';
import {pageHead, pageTitle, tile} from './layout.js';
import {Panel} from './panel.js';
import {RangePicker, RECENT} from './range_picker.js';
import {rankingPanel} from './ranking_panel.js';
import {emptyState, notice} from './states.js';
import {chosenRange, defaultRange, rangeParameters} from './time_range.js';
import {CPU_LOAD, GPU_LOAD, GPU_MEMORY, GPU_PROCESS_MEMORY, PROCESS_CPU, PROCESS_MEMORY, trackTitle} from './tracks.js';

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

/** @param {Device[]} devices */
function summaryTiles(devices) {
  const countOf = (/** @type {string} */ state) => devices.filter((device) => device.state === state).length;
  const stateLink = (/** @type {string} */ state) =>
      h('a', {href: linkWith({q: state, page: null})}, formatCount(countOf(state)));
  const used = devices.flatMap((device) => sumOf(device, GPU_MEMORY) ?? []);
  return [
    tile('Devices', formatCount(devices.length),
        countOf('unknown') > 0 && `${formatCount(countOf('unknown'))} in an unknown state`),
    tile('Live', stateLink('live')),
    tile('Silent', stateLink('silent')),
    tile('GPU memory in use', formatValue(used.length ? used.reduce((sum, bytes) => sum + bytes) : null, 'bytes')),
  ];
}

function rankingControls() {
  const [track, group, length] =
      [new Choice('rank', 'Rank by'), new Choice('group', 'Group by label'), new Choice('top', 'Length')];

  /** @param {Device[]} devices */
  function sync(devices) {
    const keys = [...new Set(devices.flatMap((device) => Object.keys(device.labels)))].sort();
    const name = track.sync([...RANKED_BY].map(([each, by]) => [each, `${trackTitle(each)} by ${by}`]));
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

  /** @param {Device[]} devices */
  function showDevices(devices) {
    const text = search.sync();
    const found = text ? devices.filter((device) => matchesSearch(device, text)) : devices;
    const range = chosenRange();
    fill(devicePanel.caption, text && `${formatCount(found.length)} of ${formatCount(devices.length)}`);
    devicePanel.show(found.length ?
            deviceTable(found, range ? rangeParameters(range) : {}) :
            emptyState('No device matches',
                'The search looks at names, states, labels and the processes that hold GPU memory.',
                linkButton('Show all devices', linkWith({q: null, label: null}))));
  }

  async function update() {
    const labels = parameters('label');
    fill(filters,
        labels.map(
            (pair) => removableChip(pair, () => go({label: parameters('label').filter((each) => each !== pair)}))));
    const answer = await fleet.load(now(), (signal) => list('devices', {}, signal),
        ({devices, complete}) => (devices.length || !complete ? content : noDevices()));
    if (!answer || !content.isConnected) return;
    const devices = answer.devices.filter((device) => labels.every((pair) => labelPairs(device.labels).includes(pair)));
    const range = chosenRange() ?? defaultRange(devices);
    picker.show(range, Boolean(range.preset));
    fill(tiles, summaryTiles(devices));
    fill(rangeNote,
        range.isNewest &&
            notice('info', 'No device has data from the last hour, so this is the newest hour that has any.'));
    showDevices(devices);
    const ranking = controls.sync(answer.devices);
    await Promise.all(rankings.map((each) => each.load(ranking, range)));
  }

  const element = h('div', {class: 'stack'}, pageHead([pageTitle('Fleet'), filters]), page.notices, fleet.element);
  return {element, update, isLive: () => true};
}
