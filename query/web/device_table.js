// The fleet's devices, with their gauges: the current ones, or those of a past time.

import {linkTo, linkWith, parameters} from './address.js';
import {badge, labelChips} from './controls.js';
import {h} from './dom.js';
import {formatAge, formatTime, formatValue, labelPairs, UNKNOWN} from './format.js';
import {whileFresh} from './freshness.js';
import {pagedTable} from './table.js';
import * as tracks from './tracks.js';

const PAGE_SIZE = 50;
const NEARLY_FULL = 0.9;
/** @type {Record<Device['state'], Parameters<typeof badge>>} */
const STATES = {
  live: ['Live', 'good'],
  silent: ['Silent', 'warning'],
  unknown: ['Unknown', 'neutral'],
  reporting: ['Reporting', 'neutral'],
};

/** @param {Device} device */
export function deviceBadge(device) {
  const shown = badge(...STATES[device.state]);
  return device.state === 'live' ? whileFresh(shown, badge('Was live', 'neutral')) : shown;
}

/** @param {Device} device */
export function lastSeen({last_seen: time}) {
  return whileFresh(h('span', {title: formatTime(time)}, formatAge(time)), formatTime(time));
}

/**
 * @param {Device} device
 * @param {string} track
 */
function gaugesOf(device, track) {
  return device.current.filter((gauge) => gauge.name === track);
}

/**
 * Null if the device has no such gauge.
 * @param {Device} device
 * @param {string} track
 */
export function sumOf(device, track) {
  const gauges = gaugesOf(device, track);
  return gauges.length ? gauges.reduce((sum, gauge) => sum + gauge.value, 0) : null;
}

/**
 * Whether the word is in the device's name or labels, or in the name of a process that has a gauge.
 * @param {Device} device
 * @param {string} word
 */
export function holdsWord(device, word) {
  const processes = device.current.map((gauge) => gauge.labels.process ?? '');
  return [device.name, ...labelPairs(device.labels), ...processes].join('\n').toLowerCase().includes(
      word.toLowerCase());
}

/** @param {Device[]} devices */
export function hasGpus(devices) {
  return devices.some((device) => device.current.some((gauge) => gauge.name.startsWith('gpu.')));
}

/**
 * @param {string} text
 * @param {number | null} fraction
 * @param {number} [alarmingFraction]
 */
function meter(text, fraction, alarmingFraction = Infinity) {
  if (fraction === null) return [text, h('span', {class: 'meter blank'})];
  const style = {'--filled': `${Math.round(100 * Math.min(1, fraction))}%`};
  return [text, h('span', {class: fraction >= alarmingFraction ? 'meter full' : 'meter', style})];
}

/**
 * @param {string} title
 * @param {string} track
 * @returns {import('./table.js').Column<Device>}
 */
function loadColumn(title, track) {
  const loadOf = (/** @type {Device} */ device) => {
    const sum = sumOf(device, track);
    return sum === null ? null : sum / gaugesOf(device, track).length;
  };
  const cell = (/** @type {Device} */ device) => {
    const load = loadOf(device);
    return load === null ? meter(UNKNOWN, null) : meter(`${Math.round(load)}%`, load / 100);
  };
  return {title, style: 'number minor', sortBy: loadOf, cell};
}

/** @param {Device} device */
function gpuMemoryCell(device) {
  const used = sumOf(device, tracks.GPU_MEMORY);
  const capacity = (sumOf(device, tracks.GPU_CAPACITY) ?? 0) - (sumOf(device, tracks.GPU_RESERVED) ?? 0);
  return h('span', {title: capacity ? `of ${formatValue(capacity, 'bytes')}` : null},
      meter(formatValue(used, 'bytes'), used !== null && capacity ? used / capacity : null, NEARLY_FULL));
}

/** @param {Device} device */
function largestProcess(device) {
  /** @type {Map<string, {labels: Labels, bytes: number}>} */
  const byPid = new Map();
  for (const {labels, value} of gaugesOf(device, tracks.GPU_PROCESS_MEMORY)) {
    byPid.set(labels.pid, {labels, bytes: value + (byPid.get(labels.pid)?.bytes ?? 0)});
  }
  const [largest] = [...byPid.values()].sort((a, b) => b.bytes - a.bytes);
  return largest ? h('span', {class: 'clipped'}, tracks.describeSeries(largest.labels, UNKNOWN).title) : UNKNOWN;
}

/** @type {import('./table.js').Column<Device>[]} */
const GPU_COLUMNS = [
  loadColumn('GPU load', tracks.GPU_LOAD),
  {title: 'GPU memory', style: 'number', sortBy: (device) => sumOf(device, tracks.GPU_MEMORY), cell: gpuMemoryCell},
  {title: 'Largest process', style: 'minor', cell: largestProcess},
];

/** @type {import('./table.js').Column<Device>} */
const AVAILABLE_MEMORY = {
  title: 'Available memory',
  style: 'number',
  sortBy: (device) => sumOf(device, tracks.AVAILABLE_MEMORY),
  cell: (device) =>
      formatValue(sumOf(device, tracks.AVAILABLE_MEMORY), gaugesOf(device, tracks.AVAILABLE_MEMORY)[0]?.unit ?? ''),
};

/**
 * @param {Device[]} devices
 * @param {Query} range For the links.
 * @param {boolean} showsGpus
 */
export function deviceTable(devices, range, showsGpus) {
  const withLabel = (/** @type {string} */ pair) =>
      linkWith({label: [...new Set([...parameters('label'), pair])], page: null});
  return pagedTable(
      [
        {
          title: 'Device',
          sortBy: (device) => device.name,
          cell: ({name}) =>
              h('a', {class: 'clipped name', href: linkTo('device', {name, ...range}), title: name}, name),
        },
        {title: 'State', sortBy: (device) => device.state, cell: deviceBadge},
        {title: 'Labels', style: 'minor', cell: (device) => labelChips(device.labels, withLabel)},
        loadColumn('CPU load', tracks.CPU_LOAD),
        ...showsGpus ? GPU_COLUMNS : [AVAILABLE_MEMORY],
        {
          title: 'Last seen',
          style: 'number minor',
          sortBy: (device) => device.last_seen,
          cell: (device) => h('span', {class: 'caption'}, lastSeen(device)),
        },
      ],
      devices, PAGE_SIZE, showsGpus ? '-GPU memory' : '-CPU load');
}
