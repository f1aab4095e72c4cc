// Numbers, times and names as people read them. Times are Unix seconds, shown in the browser's zone.

import {now} from './clock.js';

export const UNKNOWN = '–';

/** @typedef {{factor: number, base: number, suffixes: string[]}} Scale */

const BYTE_SUFFIXES = [' B', ' KiB', ' MiB', ' GiB', ' TiB', ' PiB'];
/** @type {Scale} */
const PLAIN = {
  factor: 1,
  base: 1000,
  suffixes: ['', 'k', 'M', 'G', 'T', 'P']
};
/** @type {Map<string, Scale>} */
const SCALES = new Map([
  ['bytes', {factor: 1, base: 1024, suffixes: BYTE_SUFFIXES}],
  ['KiB', {factor: 1024, base: 1024, suffixes: BYTE_SUFFIXES}],
  ['nanoseconds', {factor: 1, base: 1000, suffixes: [' ns', ' µs', ' ms', ' s']}],
  ['Hz', {factor: 1, base: 1000, suffixes: [' Hz', ' kHz', ' MHz', ' GHz']}],
  ['watts', {factor: 1, base: 1000, suffixes: [' W', ' kW']}],
  ['percent', {factor: 1, base: 1000, suffixes: ['%']}],
  ['celsius', {factor: 1, base: 1000, suffixes: [' °C']}],
  ['count', PLAIN],
  ['flag', PLAIN],
  ['', PLAIN],
]);

/** @param {string} unit */
export function isKnownUnit(unit) {
  return SCALES.has(unit);
}

/**
 * The multiple of the unit that suits a value. The suffix is never a device's own text.
 * @param {number} value
 * @param {string} unit
 */
export function multipleFor(value, unit) {
  const {factor, base, suffixes} = SCALES.get(unit) ?? PLAIN;
  let power = 0;
  while (power + 1 < suffixes.length && Math.abs(value) * factor >= base ** (power + 1)) power++;
  return {size: base ** power / factor, suffix: suffixes[power]};
}

/**
 * @param {number | null | undefined} value
 * @param {string} unit
 */
export function formatValue(value, unit) {
  if (value === null || value === undefined) return UNKNOWN;
  const {size, suffix} = multipleFor(value, unit);
  const scaled = value / size;
  const rounded = Math.abs(scaled) >= 100 ? Math.round(scaled) : Number(scaled.toPrecision(3));
  return `${String(rounded).replace('-', '−')}${suffix}`;
}

/**
 * @param {number} value
 * @param {string} unit
 */
export function formatChange(value, unit) {
  return `${value > 0 ? '+' : ''}${formatValue(value, unit)}`;
}

/** @param {number} fraction */
export function formatShare(fraction) {
  return `${(100 * fraction).toFixed(1)}%`;
}

/** @param {number} count */
export function formatCount(count) {
  return count.toLocaleString('en');
}

/**
 * @param {number} count
 * @param {string} noun
 * @param {string} [plural]
 */
export function counted(count, noun, plural = `${noun}s`) {
  return `${formatCount(count)} ${count === 1 ? noun : plural}`;
}

/** @param {number} seconds */
export function formatDuration(seconds) {
  if (seconds < 1) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 90) return `${Math.round(seconds)} s`;
  if (seconds < 90 * 60) return `${Math.round(seconds / 60)} min`;
  return seconds < 48 * 3600 ? `${Math.round(seconds / 3600)} h` : counted(Math.round(seconds / 86400), 'day');
}

/** @param {number} time */
export function formatAge(time) {
  return now() - time < 60 ? 'just now' : `${formatDuration(now() - time)} ago`;
}

/**
 * Seconds that the browser's zone is ahead of UTC.
 * @param {number} time
 */
export function zoneOffset(time) {
  return -60 * new Date(time * 1000).getTimezoneOffset();
}

/**
 * As 2024-05-17T14:32:05.120.
 * @param {number} time
 */
export function localIso(time) {
  return new Date(Math.round((time + zoneOffset(time)) * 1000)).toISOString().slice(0, -1);
}

/**
 * @param {number} time
 * @param {number} [resolution] In seconds.
 */
export function formatClock(time, resolution = 1) {
  const clock = localIso(time).split('T')[1];
  if (resolution < 1) return clock;
  return clock.slice(0, resolution < 60 ? 8 : 5);
}

/** @param {number} time */
export function formatDay(time) {
  const isThisYear = localIso(time).slice(0, 4) === localIso(now()).slice(0, 4);
  return new Date(time * 1000)
      .toLocaleDateString('en-GB', {day: 'numeric', month: 'short', year: isThisYear ? undefined : 'numeric'});
}

/**
 * With its day, unless that is today.
 * @param {number} time
 * @param {number} [resolution]
 */
export function formatTime(time, resolution = 1) {
  const day = formatDay(time);
  return `${day === formatDay(now()) ? '' : `${day}, `}${formatClock(time, resolution)}`;
}

/** @param {{from: number, to: number}} span */
export function formatSpan({from, to}) {
  const resolution = (to - from) / 10;
  const end = formatDay(from) === formatDay(to) ? formatClock(to, resolution) : formatTime(to, resolution);
  return `${formatTime(from, resolution)} – ${end}`;
}

/** @param {Labels} labels */
export function labelPairs(labels) {
  return Object.entries(labels).map(([key, value]) => `${key}=${value}`);
}

/** @param {Session} session */
export function sessionName(session) {
  return `${session.id}@${session.instance}`;
}

/**
 * The server's messages start in lower case and have no full stop.
 * @param {string} message
 */
export function asSentence(message) {
  return message.replace(/^[a-z](?=[a-z]* )/, (first) => first.toUpperCase()).replace(/[^.?!]$/, '$&.');
}
