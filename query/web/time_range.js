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
const SECONDS_IN =
    new Map([['ns', 1e-9], ['us', 1e-6], ['ms', 0.001], ['s', 1], ['m', 60], ['h', HOUR], ['d', 24 * HOUR], ['', 1]]);
const NUMBER = String.raw`(?:\d+\.?\d*|\.\d+)`;
const DATE = /^(\d{4}-\d\d-\d\d)(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d)?)?$/i;
const ROUND_STEPS = [
  0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800,
  ...[1, 2, 3, 6, 12, 24].map((hours) => hours * HOUR)
];

/**
 * Unix seconds, RFC 3339, `now` or a time ago, as the server reads them; null if it is none of them. A date without a
 * zone is in the browser's.
 * @param {string} text
 */
export function parseTime(text) {
  if (text === 'now') return now();
  if (new RegExp(`^-(${NUMBER}d?|(${NUMBER}([num]?s|m|h))+)$`).test(text)) {
    const parts = [...text.matchAll(/([\d.]+)([a-z]*)/g)];
    return Math.max(
        0, parts.reduce((time, [, count, unit]) => time - Number(count) * Number(SECONDS_IN.get(unit)), now()));
  }
  const time = new RegExp(`^${NUMBER}$`).test(text) ? Number(text) : parseDate(text.replace(' ', '+'));
  return time >= 0 && time < LATEST_TIME ? time : null;
}

/**
 * NaN unless it is one. Date.parse alone takes almost any text, and 30 February.
 * @param {string} text
 */
function parseDate(text) {
  const [, day, clock] = DATE.exec(text) ?? [];
  return new Date(day).toJSON()?.startsWith(day) ? Date.parse(day + (clock ?? 'T00:00')) / 1000 : NaN;
}

/** What is wrong with the address's times, if anything, and the changes that take them out. */
export function findUnreadableTime() {
  for (const [from, to] of [['from', 'to'], ['base_from', 'base_to'], ['at']]) {
    const removal = {[from]: null, [to ?? from]: null};
    const bad = [from, to].find(
        (name) => name && parameter(name) && parameter(name) !== ALL_TIME && parseTime(parameter(name)) === null);
    if (bad) return {message: `“${parameter(bad)}” is no time`, removal};
    if (to && (parameter(from) || parameter(to)) && !chosenRange(from.replace('from', '')))
      return {message: 'This range does not end after it starts', removal};
  }
  return null;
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
 * Null if the address has no range, or one that makes no sense. An end alone is that of an hour.
 * @param {string} [prefix] Of the parameters' names.
 */
export function chosenRange(prefix = '') {
  const [fromText, toText] = [parameter(`${prefix}from`), parameter(`${prefix}to`)];
  const endsNow = toText === '' || toText === 'now';
  if (fromText === ALL_TIME && endsNow) return presetRange(ALL_TIME);
  if (!fromText && endsNow) return toText ? presetRange() : null;
  const to = parseTime(toText || 'now');
  if (to === null) return null;
  const from = fromText === ALL_TIME ? 0 : (fromText ? parseTime(fromText) : Math.max(0, to - HOUR));
  if (from === null || to <= from) return null;
  // Not rounded, since the timeline zooms to microseconds.
  return fromText.startsWith('-') && endsNow ? presetRange(fromText) : {...rangeBetween(from, to), from, to};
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
 * Moved back so that it does not reach into the future, or no further than before: a device's clock may be ahead.
 * @param {number} from
 * @param {number} to
 * @param {TimeRange} before
 */
export function notIntoFuture(from, to, before) {
  const excess = Math.max(0, to - Math.max(now(), before.to));
  return rangeBetween(from - excess, to - excess);
}

/**
 * @param {TimeRange} range
 * @param {number} factor Of its length.
 * @param {number} [centre]
 */
export function zoomed(range, factor, centre = (range.from + range.to) / 2) {
  const half = (range.to - range.from) * factor / 2;
  return notIntoFuture(centre - half, centre + half, range);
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
