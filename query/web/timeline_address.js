// The timeline's part of the address. Its times are whole microseconds, which unlike seconds a double holds exactly.

import {linkWith, parameter, parameters} from './address.js';

/**
 * @typedef {{from: number, to: number}} Span In microseconds.
 * @typedef {object} Picked A row that the user has picked.
 * @property {number} start In microseconds.
 * @property {number | null} length In nanoseconds; null if it never ended.
 * @property {string} kind cpu, state, slice, frame or log.
 * @property {Owner} owner
 */

export const SHORTEST_SPAN = 20;

/** @param {number} seconds */
export function toMicros(seconds) {
  return Math.round(seconds * 1e6);
}

/** @param {{from: number, to: number}} range In seconds. */
export function spanOf({from, to}) {
  return {from: toMicros(from), to: Math.max(toMicros(to), toMicros(from) + SHORTEST_SPAN)};
}

/** @param {number} micros */
export function secondsText(micros) {
  return (Math.max(0, micros) / 1e6).toFixed(6).replace(/\.?0+$/, '');
}

/**
 * For a request or a link.
 * @param {Span} span
 */
export function spanParameters({from, to}) {
  return {from: secondsText(from), to: secondsText(to)};
}

/**
 * All kinds of slice are rows of one table.
 * @param {Lane} lane
 */
export function kindOf({kind}) {
  return kind === 'app' || kind === 'task' ? 'slice' : kind;
}

/**
 * The same for a lane and for each of its rows.
 * @param {string} kind
 * @param {Owner} owner
 */
export function placeOf(kind, {cpu, level, pid, tid, track}) {
  return (kind === 'cpu' || kind === 'log' ? [kind, cpu ?? level, '', ''] : [kind, pid, tid, track]).join(',');
}

/** @param {Picked} picked */
export function pickParameter({start, length, kind, owner}) {
  return [secondsText(start), length, placeOf(kind, owner)].join(',');
}

/** @returns {Picked | null} */
export function chosenPick() {
  const [, start, length, kind, first, tid, track] =
      /^([\d.]+),(\d*),(cpu|state|slice|frame|log),([^,]*),(-?\d*),(.*)$/s.exec(parameter('pick')) ?? [];
  if (!(Number(start) >= 0) || (kind !== 'log' && !/^-?\d*$/.test(first))) return null;
  const owner = {[kind === 'cpu' ? 'cpu' : (kind === 'log' ? 'level' : 'pid')]: first, tid, track};
  return {start: toMicros(Number(start)), length: length ? Number(length) : null, kind, owner};
}

/**
 * With room on both sides.
 * @param {Picked} picked
 */
export function spanAround({start, length}) {
  const micros = Math.max(SHORTEST_SPAN, length === null ? 1e6 : Math.ceil(length / 1000));
  return {from: start - micros, to: start + 2 * micros};
}

/**
 * To a row of a fleet table.
 * @param {string} kind
 * @param {import('./fleet_sql.js').Found} row With time, dur and its owner's columns.
 * @param {Query} [besides] By default, it zooms there.
 */
export function linkToRow(kind, row, besides) {
  const picked = {start: toMicros(row.time), length: kind === 'log' ? 0 : row.dur, kind, owner: row};
  const around = spanAround(kind === 'log' ? {...picked, length: null} : picked);
  const closed =
      parameters('closed').filter((key) => key !== ({log: 'logs', cpu: 'cpus'}[kind] ?? `pid${row.pid ?? ''}`));
  return linkWith(
      {tab: 'timeline', pick: pickParameter(picked), state: null, closed, ...besides ?? spanParameters(around)});
}

/** @returns {Span | null} */
export function chosenSelection(name = 'select') {
  const [from, to] = parameter(name).split(',').map((text) => toMicros(Number(text)));
  return from < to ? {from, to} : null;
}

/** @param {Span} span */
export function selectParameter(span) {
  return Object.values(spanParameters(span)).join(',');
}
