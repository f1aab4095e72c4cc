// The fleet's devices, with their current gauges.

import {linkTo, linkWith, parameters} from './address.js';
import {badge, labelChips} from './controls.js';
import {h} from './dom.js';
import {formatAge, formatTime, formatValue, labelPairs, UNKNOWN} from './format.js';
import {pagedTable} from './table.js';
import * as tracks from './tracks.js';

const PAGE_SIZE = 50;
const NEARLY_FULL = 0.9;
/** @type {Record<Device['state'], Parameters<typeof badge>>} */
const STATES = {
  live: ['Live', 'good'],
  silent: ['Silent', 'warning'],
  unknown: ['Unknown', 'neutral']
};

/** @param {Device} device */
export function deviceBadge(device) {
  return badge(...STATES[device.state]);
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
 * Whether every word is in the device's name, state, labels or processes.
 * @param {Device} device
 * @param {string} search
 */
export function matchesSearch(device, search) {
  const processes = device.current.map((gauge) => gauge.labels.process ?? '');
  const text = [device.name, device.state, ...labelPairs(device.labels), ...processes].join('\n').toLowerCase();
  return search.toLowerCase().split(/\s+/).every((word) => text.includes(word));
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

/**
 * @param {Device[]} devices
 * @param {Query} range For the links.
 */
export function deviceTable(devices, range) {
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
        loadColumn('GPU load', tracks.GPU_LOAD),
        {
          title: 'GPU memory',
          style: 'number',
          sortBy: (device) => sumOf(device, tracks.GPU_MEMORY),
          cell: gpuMemoryCell
        },
        {title: 'Largest process', style: 'minor', cell: largestProcess},
        {
          title: 'Last seen',
          style: 'number minor',
          sortBy: (device) => device.last_seen,
          cell: (device) =>
              h('span', {class: 'caption', title: formatTime(device.last_seen)}, formatAge(device.last_seen)),
        },
      ],
      devices, PAGE_SIZE, '-GPU memory');
}
