// The marks of a chart's axes, in the form that dygraphs takes. Their labels hold no text from a device.

import {formatClock, formatDay, multipleFor, zoneOffset} from './format.js';
import {roundStep} from './time_range.js';

const PIXELS_PER_TIME_TICK = 80;
const VALUE_TICKS = 4;

/**
 * @param {number} from
 * @param {number} to
 * @param {number} pixels
 */
export function timeTicks(from, to, pixels) {
  const step = roundStep({from, to}, Math.max(2, pixels / PIXELS_PER_TIME_TICK));
  const offset = zoneOffset(from);
  const ticks = [];
  for (let index = Math.ceil((from + offset) / step); index * step - offset <= to; index++) {
    const time = index * step - offset;
    const isMidnight = step >= 60 && (index * step) % 86400 === 0;
    ticks.push({v: time, label: isMidnight ? formatDay(time + 3600) : formatClock(time, step)});
  }
  return ticks;
}

/**
 * Round values from at most `low` to at least `high`.
 * @param {number} low
 * @param {number} high
 * @param {string} unit
 */
export function valueTicks(low, high, unit) {
  const {size, suffix} = multipleFor(Math.max(-low, high), unit);
  const least = (high - low) / size / VALUE_TICKS || 1;
  const magnitude = 10 ** Math.floor(Math.log10(least));
  const step = magnitude * ([1, 2, 2.5, 5].find((factor) => factor * magnitude >= least) ?? 10);
  const first = Math.floor(low / size / step);
  const last = Math.max(first + 1, Math.ceil(high / size / step));
  return Array.from({length: last - first + 1}, (_, index) => {
    const value = Number(((first + index) * step).toPrecision(12));
    return {v: value * size, label: value === 0 ? '0' : `${value}${suffix}`};
  });
}
