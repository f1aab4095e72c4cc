// The time range that the address asks for, and the one to show when it asks for none.

import {parameter} from './address.js';
import {now} from './clock.js';

/**
 * @typedef {object} TimeRange
 * @property {number} from
 * @property {number} to
 * @property {string} [preset] Set if the range moves with the present, as `-1h`; or ALL_TIME.
 * @property {boolean} [isNewest] The present has no data, so this is the newest that there is.
 * @property {number} [asOf] Changes while data may still arrive, and so has panels ask again.
 */

export const ALL_TIME = 'all';
export const HOUR = 3600;
const DEFAULT_PRESET = '-1h';
const ARRIVAL_SECONDS = 300;
const SHORTEST_SECONDS = 0.01;
// The server counts nanoseconds in 64 bits.
const LATEST_TIME = 9e9;
const SECONDS_IN = new Map([['s', 1], ['m', 60], ['h', HOUR], ['d', 24 * HOUR]]);
const ROUND_STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
  ...[1, 2, 3, 6, 12, 24].map((hours) => hours * HOUR)
];

/**
 * Unix seconds, RFC 3339, `now` or a time ago; null if it is none of them.
 * @param {string} text
 */
export function parseTime(text) {
  if (text === 'now') return now();
  const ago = /^-(\d+)([smhd])$/.exec(text);
  if (ago) return Math.max(0, now() - Number(ago[1]) * Number(SECONDS_IN.get(ago[2])));
  const time = /^\d+(\.\d+)?$/.test(text) ? Number(text) : Date.parse(text) / 1000;
  return time >= 0 && time < LATEST_TIME ? time : null;
}

/**
 * Rounded outwards to milliseconds.
 * @param {number} from
 * @param {number} to
 * @returns {TimeRange}
 */
export function rangeBetween(from, to) {
  const end = Math.ceil(Math.max(to, from + SHORTEST_SECONDS, SHORTEST_SECONDS) * 1000) / 1000;
  return {from: Math.max(0, Math.floor(from * 1000) / 1000), to: end, asOf: Math.min(now(), end + ARRIVAL_SECONDS)};
}

/**
 * @param {string} [preset]
 * @returns {TimeRange}
 */
export function presetRange(preset = DEFAULT_PRESET) {
  return {...rangeBetween(parseTime(preset) ?? 0, now()), preset};
}

/**
 * Null if the address has no range, or one that makes no sense.
 * @param {string} [prefix] Of the parameters' names.
 */
export function chosenRange(prefix = '') {
  const [fromText, toText] = [parameter(`${prefix}from`), parameter(`${prefix}to`) || 'now'];
  if (fromText === ALL_TIME) return presetRange(ALL_TIME);
  const [from, to] = [parseTime(fromText), parseTime(toText)];
  if (from === null || to === null || to <= from) return null;
  return fromText.startsWith('-') && toText === 'now' ? presetRange(fromText) : rangeBetween(from, to);
}

/**
 * The last hour if any of the devices has data in it, or else the hour up to their newest data.
 * @param {Device[]} devices
 * @returns {TimeRange}
 */
export function defaultRange(devices) {
  const ends = devices.flatMap((device) => device.data_end ?? []).sort((a, b) => b - a);
  // One clock that is far ahead must not hide all other devices.
  const newest = ends.find((end) => end < now() + ARRIVAL_SECONDS) ?? ends[0];
  if (newest === undefined || (newest > now() - HOUR && newest < now() + ARRIVAL_SECONDS)) return presetRange();
  return {...rangeBetween(newest - HOUR, newest), isNewest: true};
}

/**
 * For a request.
 * @param {TimeRange} range
 */
export function rangeSelectors(range) {
  return range.preset === ALL_TIME ? {} : {from: range.from, to: range.to};
}

/**
 * For a link.
 * @param {TimeRange} range
 */
export function rangeParameters(range) {
  return range.preset ? {from: range.preset, to: null} : {from: range.from, to: range.to};
}

/**
 * @param {TimeRange} range
 * @param {number} factor Of its length.
 * @param {number} [centre]
 */
export function zoomed(range, factor, centre = (range.from + range.to) / 2) {
  const half = (range.to - range.from) * factor / 2;
  return rangeBetween(centre - half, centre + half);
}

/**
 * The shortest round number of seconds that cuts the range into at most `pieces`.
 * @param {{from: number, to: number}} range
 * @param {number} pieces
 */
export function roundStep({from, to}, pieces) {
  const least = (to - from) / pieces;
  return ROUND_STEPS.find((step) => step >= least) ?? Math.ceil(least / (24 * HOUR)) * 24 * HOUR;
}

/**
 * For a request of series.
 * @param {TimeRange} range
 * @param {number} buckets
 */
export function steppedSelectors(range, buckets) {
  return {...rangeSelectors(range), step: `${Math.round(roundStep(range, buckets) * 1000)}ms`};
}
