// What sessions hold, by their tables' rows: so that a view opens on a tab that has something, and offers no empty
// file.

import {parameter} from './address.js';
import {get} from './api.js';
import {CHARTED_TRACKS} from './tracks.js';

const TABLES = {
  lanes: ['sched_slice', 'callstack', 'slice_data', 'ascend_task_run', 'frame_slice'],
  samples: ['perf_value', 'native_hook', 'native_hook_statistic'],
  slices: ['callstack', 'slice_data'],
  counters: ['track_sample'],
  logs: ['log'],
};

/**
 * @param {Session} session
 * @param {(keyof TABLES)[]} kinds
 */
export function hasAny({rows}, ...kinds) {
  return kinds.some((kind) => TABLES[kind].some((table) => rows[table] > 0));
}

/**
 * Chooses the tab for an address that names none. It then stays, whatever arrives.
 * @param {Query} scope
 */
export function firstTabChooser(scope) {
  let tab = '';
  /**
   * @param {Session[]} sessions
   * @param {Query} times
   * @param {AbortSignal} signal
   */
  return async (sessions, times, signal) => {
    if (tab || parameter('tab') || parameter('counter') || parameter('process')) return tab;
    const has = (/** @type {keyof TABLES} */ kind) => sessions.some((session) => hasAny(session, kind));
    const {names} = has('counters') ? await get('counters/names', {...scope, ...times}, signal) : {names: []};
    const isCharted = names.some(({name}) => CHARTED_TRACKS.includes(name));
    const isTrace = has('lanes') && sessions.every((session) => !session.sources.length);
    if (isCharted) tab = isTrace && sessions.some(({rows}) => rows.sched_slice > 0) ? 'timeline' : 'charts';
    else if (has('lanes')) tab = 'timeline';
    else if (has('samples')) tab = 'flame';
    else tab = names.length ? 'timeline' : 'charts';
    return tab;
  };
}
