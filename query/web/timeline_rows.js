// Orders lanes and counters into the timeline's rows: the device's first, then each process's, the busiest first.

import {parameter, parameters} from './address.js';
import {chosenPick, kindOf, placeOf} from './timeline_address.js';
import {chosenProcess, GPU_PROCESS_MEMORY, trackTitle, USUAL_TRACKS} from './tracks.js';

/**
 * @typedef {{track: string, match: string[], isMagnified?: boolean}} Counter
 * @typedef {{lanes: Lane[], tracks: string[], processes: Map<string, string>}} Outline With names by pid.
 * @typedef {{key: string, title: string, detail?: string, lane?: Lane, counter?: Counter, group?: Group}} Row
 * @typedef {{key: string, title: string, detail?: string, pid?: string, rows: Row[], isOpen: boolean}} Group
 */

const ALL_OPEN_UP_TO = 3;
const LEVELS = new Map([['F', 'Fatal'], ['E', 'Errors'], ['W', 'Warnings'], ['I', 'Info'], ['D', 'Debug']]);
const KIND_ORDER = ['frame', 'state', 'slice', 'app', 'task'];
const collator = new Intl.Collator('en', {numeric: true});

/**
 * @param {string} track
 * @param {string[]} [match]
 * @returns {Row}
 */
function counterRow(track, match = []) {
  return {key: JSON.stringify([track, match]), title: trackTitle(track), counter: {track, match}};
}

/**
 * @param {Lane} lane
 * @returns {Row}
 */
function laneRow(lane) {
  const row = {key: lane.id, lane};
  if (lane.kind === 'cpu') return {...row, title: `CPU ${lane.cpu}`};
  if (lane.kind === 'log') return {...row, title: LEVELS.get(String(lane.level)) ?? `Level ${lane.level ?? '?'}`};
  if (lane.track) return {...row, title: lane.track};
  const detail = [lane.tid, {frame: 'frames', state: 'state'}[String(lane.kind)]].filter(Boolean).join(' ');
  return {...row, title: lane.thread ?? 'Thread', detail};
}

/**
 * The main thread first, and tracks last.
 * @param {Lane} a
 * @param {Lane} b
 */
function compareInProcess(a, b) {
  return Number(b.kind === 'frame') - Number(a.kind === 'frame') || collator.compare(a.track ?? '', b.track ?? '') ||
      Number(b.tid === b.pid) - Number(a.tid === a.pid) || Number(a.tid) - Number(b.tid) ||
      KIND_ORDER.indexOf(a.kind) - KIND_ORDER.indexOf(b.kind);
}

/**
 * Whether the search names its process, thread or track.
 * @param {Partial<Lane>} lane
 */
export function isSearchedFor({process, thread, track, pid, tid}) {
  const search = parameter('search').toLowerCase();
  return search !== '' && (pid === search || tid === search || [process, thread,
    track].some((name) => name?.toLowerCase().includes(search)));
}

/**
 * @param {Outline} outline
 * @param {Map<string, string[]>} countersByPid
 */
function processGroups({lanes, processes}, countersByPid) {
  const chosen = chosenProcess()?.pid;
  /** @type {Map<string, Lane[]>} */
  const byPid = new Map([...chosen ? [chosen] : [], ...processes.keys()].map((pid) => [pid, []]));
  for (const lane of lanes.filter(({kind}) => KIND_ORDER.includes(kind))) {
    const pid = String(lane.pid ?? '');
    byPid.set(pid, byPid.get(pid) ?? []).get(pid)?.push(lane);
  }
  const ranked = [...byPid].map(([pid, own]) => ({
    pid,
    own: own.sort(compareInProcess),
    isWanted: pid === chosen || [...own, {pid, process: processes.get(pid)}].some(isSearchedFor),
    // Slices say more than states do.
    weights: [own.filter(({kind}) => kind !== 'state'), own].map((some) => some.reduce((sum, {rows}) => sum + rows, 0)),
  }));
  ranked.sort(
      (a, b) => Number(b.isWanted) - Number(a.isWanted) || b.weights[0] - a.weights[0] || b.weights[1] - a.weights[1]);
  return ranked.map(({pid, own, isWanted}, index) => ({
    key: `pid${pid}`,
    title: pid ? own.find((lane) => lane.process)?.process ?? processes.get(pid) ?? 'Process' : 'Of no process',
    detail: pid,
    pid,
    rows: [...own.map(laneRow), ...(countersByPid.get(pid) ?? []).map((track) => counterRow(track, [`pid=${pid}`]))],
    isOpen: isWanted ||
        (own.length > 0 && (index === 0 || ranked.filter((each) => each.own.length).length <= ALL_OPEN_UP_TO)),
  }));
}

/** @param {string[]} tracks */
function overviewRows(tracks) {
  const process = chosenProcess();
  const shown =
      [...[GPU_PROCESS_MEMORY, ...USUAL_TRACKS].filter((track) => tracks.includes(track)), ...parameters('counter')];
  return [
    ...process ? [{
      key: `chosen ${JSON.stringify(process)}`,
      title: trackTitle(process.track),
      detail: process.pid && `of ${process.pid}`,
      counter: {...process, isMagnified: true}
    }] :
                 [],
    ...[...new Set(shown)].map((track) => counterRow(track)),
  ];
}

/** @param {Row} row */
export function holdsPick({lane}) {
  const picked = chosenPick();
  return Boolean(lane && picked && placeOf(kindOf(lane), lane) === placeOf(picked.kind, picked.owner));
}

/**
 * The parameters `open` and `closed` name the groups that the user has opened and closed.
 * @param {Outline} outline
 * @param {Map<string, string[]>} countersByPid Of the processes for which they are known.
 * @returns {Group[]}
 */
export function groupRows(outline, countersByPid) {
  const {lanes, tracks} = outline;
  const rowsOf = (/** @type {string} */ kind) => lanes.filter((lane) => lane.kind === kind).map(laneRow);
  const severity = (/** @type {Row} */ {lane}) => [...LEVELS.keys()].indexOf(String(lane?.level));
  const overview = overviewRows(tracks);
  /** @type {Group[]} */
  const groups = [
    {key: 'overview', title: 'Device', rows: overview, isOpen: true},
    {key: 'cpus', title: 'CPUs', rows: rowsOf('cpu').sort((a, b) => collator.compare(a.title, b.title)), isOpen: true},
    {key: 'logs', title: 'Logs', rows: rowsOf('log').sort((a, b) => severity(a) - severity(b)), isOpen: true},
    ...processGroups(outline, countersByPid),
    {
      key: 'counters',
      title: 'All counters',
      rows: tracks.map((track) => ({...counterRow(track), title: track})),
      isOpen: !lanes.length && !overview.length
    },
  ];
  const [opened, closed] = [parameters('open'), parameters('closed')];
  const pickedPid = chosenPick()?.owner.pid;
  for (const group of groups) {
    const isUsuallyOpen = group.isOpen || (pickedPid !== undefined && group.pid === pickedPid);
    group.isOpen = opened.includes(group.key) || (isUsuallyOpen && !closed.includes(group.key));
  }
  return groups.filter((group) => group.rows.length > 0 || group.pid);
}
