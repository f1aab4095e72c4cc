// What the fleet's tiles and table need beside the list of devices, which knows only the present and few processes.

import {get, jointCoverage} from './api.js';
import {findRows} from './fleet_sql.js';
import {HOUR, rangeSelectors} from './time_range.js';
import * as tracks from './tracks.js';

/** @typedef {import('./time_range.js').TimeRange} TimeRange */

const MOST_RANKED = 100000;
// Enough for the largest process of all but the idlest devices.
const PROCESSES_PER_DEVICE = 4;
const REPORTING_SECONDS = 60;
const SEARCHED_SECONDS = 300;
const LAST_SESSIONS = `SELECT device, max("end") AS stop, to_json(arg_max(labels, "end"))::VARCHAR AS labels
    FROM session GROUP BY device`;
const DEVICE_GAUGES = [
  tracks.GPU_MEMORY, tracks.GPU_CAPACITY, tracks.GPU_RESERVED, tracks.GPU_LOAD, tracks.CPU_LOAD, tracks.AVAILABLE_MEMORY
];

/**
 * The devices that have data in the range, as they were at its end.
 * @param {Device[]} known
 * @param {TimeRange} range
 * @param {AbortSignal} signal
 */
export async function devicesAsOf(known, range, signal) {
  const times = rangeSelectors(range);
  const lastHour = {from: Math.max(range.from, range.to - HOUR), to: range.to};
  const rank = async (/** @type {string} */ name, /** @type {Query} */ query) =>
      ({...await get('top', {name, ...query}, signal), name});
  const [listed, ...ranked] = await Promise.all([
    findRows(LAST_SESSIONS, times, signal),
    ...DEVICE_GAUGES.map((name) => rank(name, {...times, by: 'device', rank: 'last', limit: MOST_RANKED})),
    rank(tracks.GPU_PROCESS_MEMORY, {...lastHour, rank: 'now', limit: PROCESSES_PER_DEVICE * known.length + 100}),
  ]);
  const labelsByName = new Map(known.map(({name, labels}) => [name, labels]));
  /** @type {Map<string, Device>} */
  const devices = new Map();
  /**
   * @param {string} name
   * @param {number} end
   */
  function seen(name, end) {
    const device = devices.get(name) ?? {
      name,
      labels: labelsByName.get(name) ?? {},
      state: 'silent',
      last_seen: 0,
      last_session: '',
      data_end: null,
      current: []
    };
    devices.set(name, device);
    device.data_end = device.last_seen = Math.max(device.last_seen, Math.min(end, range.to));
    if (device.last_seen >= range.to - REPORTING_SECONDS) device.state = 'reporting';
    return device;
  }
  for (const {device, stop, labels} of listed.found) seen(device, stop).labels = JSON.parse(labels) ?? {};
  for (const {name, unit, top} of ranked) {
    for (const {device, end, labels, now: value} of top) {
      const {current} = seen(String(device), end);
      if (value !== null) current.push({name, unit, labels, value});
    }
  }
  return {
    ...jointCoverage([listed, ...ranked]),
    devices: [...devices.values()].map((each) => (each.state === 'silent' ? {...each, current: []} : each))
  };
}

/**
 * For each word, the devices that ran a process with it in its name at the range's end.
 * @param {string[]} words
 * @param {TimeRange} range
 * @param {AbortSignal} signal
 */
export async function devicesRunning(words, range, signal) {
  // The server's globs know neither case nor letters of several bytes.
  const globOf = (/** @type {string} */ word) => `*${
      word.replace(/[a-z]|[*?[\\]/gi,
          (sign) => (/\w/.test(sign) ? `[${sign.toLowerCase()}${sign.toUpperCase()}]` : `\\${sign}`))}*`;
  const query = {
    name: tracks.PROCESS_MEMORY,
    by: 'device',
    rank: 'last',
    limit: MOST_RANKED,
    from: Math.max(range.from, range.to - SEARCHED_SECONDS),
    to: range.to
  };
  const answers = await Promise.all(words.map((word) => get('top', {...query, process: globOf(word)}, signal)));
  // That no process matches is no news here.
  return {
    ...jointCoverage(answers),
    warnings: [],
    byWord: answers.map(({top}) => new Set(top.map(({device}) => device)))
  };
}
