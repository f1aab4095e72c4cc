// The tracks that the page knows by name, and how it names and finds a process's series.

import {parameter, parameters} from './address.js';
import {get} from './api.js';
import {labelPairs} from './format.js';

export const GPU_PROCESS_MEMORY = 'gpu.memory.process';
export const GPU_MEMORY = 'gpu.memory.used';
export const GPU_CAPACITY = 'gpu.memory.capacity';
export const GPU_RESERVED = 'gpu.memory.reserved';
export const GPU_LOAD = 'gpu.utilisation';
export const CPU_LOAD = 'cpu.load.total';
export const AVAILABLE_MEMORY = 'sys.mem.avaiable';
export const PROCESS_MEMORY = 'mem.rss';
export const PROCESS_CPU = 'process.cpu.usage';

/** Those that have a chart of their own, if a device has them. */
export const USUAL_TRACKS = [GPU_LOAD, CPU_LOAD, AVAILABLE_MEMORY];
export const CHARTED_TRACKS = [GPU_PROCESS_MEMORY, GPU_MEMORY, PROCESS_MEMORY, PROCESS_CPU, ...USUAL_TRACKS];

const TITLES = new Map([
  [GPU_PROCESS_MEMORY, 'GPU memory'],
  [GPU_MEMORY, 'GPU memory'],
  [GPU_LOAD, 'GPU load'],
  [CPU_LOAD, 'CPU load'],
  [AVAILABLE_MEMORY, 'Available memory'],
  [PROCESS_MEMORY, 'Resident memory'],
  [PROCESS_CPU, 'CPU use'],
]);
// They tell processes apart, but say nothing to a reader.
const UNSPOKEN_LABELS = ['started', 'boot', 'pid_use'];

/** @param {string} track */
export function trackTitle(track) {
  return TITLES.get(track) ?? track;
}

/**
 * @param {Labels} labels
 * @param {string} fallback
 */
export function describeSeries({process, pid, ...others}, fallback) {
  const spoken = Object.entries(others).filter(([key]) => !UNSPOKEN_LABELS.includes(key));
  const parts = [process, pid && `pid ${pid}`, ...spoken.map(([key, value]) => `${key} ${value}`)].filter(Boolean);
  return {title: parts[0] ?? fallback, detail: parts.slice(1).join(' · ')};
}

/**
 * The labels that single out a process. One whose start is known stays itself when it is renamed.
 * @param {Labels} labels
 */
export function processIdentity(labels) {
  const keys = ['pid', ...UNSPOKEN_LABELS, ...(labels.started ? [] : ['process'])];
  return labelPairs(Object.fromEntries(Object.entries(labels).filter(([key]) => keys.includes(key))));
}

/** The process that the address names, if it names one. */
export function chosenProcess() {
  const match = parameters('process');
  const pid = match.find((pair) => /^pid=\d+$/.test(pair))?.slice('pid='.length);
  return match.length ? {match, pid, track: parameter('track') || GPU_PROCESS_MEMORY} : null;
}

/**
 * A track's series. GPU memory is summed over the GPUs, as in the rankings.
 * @param {string} track
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<{series: Series[]} & Coverage>}
 */
export async function getSeries(track, query, signal) {
  if (track === GPU_PROCESS_MEMORY) return get('gpu/memory', query, signal);
  if (track !== GPU_MEMORY) return get('counters/series', {...query, name: track}, signal);
  const answer = await get('gpu/memory', {...query, by: 'gpu'}, signal);
  return {...answer, series: answer.totals};
}
