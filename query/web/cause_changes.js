// What a process ran and logged once a leak had begun, against as long a time before.

import {leavingTab} from './address.js';
import {badge} from './controls.js';
import {fill, h} from './dom.js';
import {findRows} from './fleet_sql.js';
import {formatDuration, formatTime, formatValue} from './format.js';
import {levelBadge} from './log_panel.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';
import {table} from './table.js';
import {rangeBetween, rangeParameters} from './time_range.js';
import {linkToRow} from './timeline_address.js';

/**
 * @typedef {import('./fleet_sql.js').Found} Found
 * @typedef {{from: number, onset: number, to: number}} Windows Before is up to the onset, and then is from it on.
 */

const MOST_ROWS = 10;
const SLICES = `SELECT name AS text, time, dur, pid, tid, track, coalesce(duration, 0) AS weight, true AS is_own
    FROM slice`;
const LINES = `SELECT message AS text, time, level, tag, pid, strpos('DIWEF', level) * 1e6 + 1 AS weight
    FROM log_line`;

/**
 * Texts that differ only in their numbers are one. The new come first, and then those whose count rose by the most
 * standard deviations. Each has the columns of its first row from the onset on.
 * @param {string} rows A table and a condition, which give `text`, `weight` and `is_own`.
 * @param {string[]} keys
 * @param {Windows} windows
 */
function changesQuery(rows, keys, {from, onset, to}) {
  const scale = onset > from ? (to - onset) / (onset - from) : 0;
  return `SELECT * EXCLUDE (first), unnest(first) FROM (
        SELECT regexp_replace(text, '0x[0-9a-fA-F]+|[0-9]+', '#', 'g') AS pattern, count(DISTINCT text) > 1 AS varies,
          count(*) FILTER (time >= ${onset}) AS after, count(*) FILTER (time < ${onset}) AS before,
          sum(weight) FILTER (time >= ${onset}) AS weights, arg_min(r, time) FILTER (time >= ${onset}) AS first
        FROM (${rows}) r WHERE time >= ${from} GROUP BY pattern, ${keys.join(', ')})
      WHERE after > 0 AND (first.is_own OR (before = 0 AND ${scale} > 0))
      ORDER BY first.is_own DESC, CASE WHEN before = 0 THEN weights END DESC NULLS LAST,
        (after - ${scale} * before) / sqrt(after + ${scale} * before) DESC, pattern
      LIMIT ${MOST_ROWS}`;
}

/**
 * What the timeline is to show of a moment: enough to see what changes there.
 * @param {number} time
 * @param {Windows} windows
 */
export function timesAround(time, {onset, to}) {
  return rangeParameters(rangeBetween(time - (to - onset) / 16, time + (to - onset) / 12));
}

/**
 * @param {string} title
 * @param {string} kind
 * @param {Windows} windows
 * @returns {import('./table.js').Column<Found>[]}
 */
function changeColumns(title, kind, windows) {
  const {from, onset, to} = windows;
  const perMinute = (/** @type {number} */ count, /** @type {number} */ seconds) =>
      formatValue(seconds > 0 ? 60 * count / seconds : null, 'count');
  const cell = (/** @type {Found} */ row) => h('a', {
    class: 'clipped',
    title: row.text,
    href: linkToRow(kind, row, {...leavingTab(), ...timesAround(row.time, windows), at: null})
  },
      row.varies ? row.pattern : row.text);
  return [
    {title, style: 'wide code', cell},
    {
      title: '',
      cell: ({before, time}) => before === 0 && onset > from && badge(`New at ${formatTime(time)}`, 'warning')
    },
    {title: 'Before', style: 'number minor', cell: ({before}) => perMinute(before, onset - from)},
    {title: 'Then', style: 'number', cell: ({after}) => perMinute(after, to - onset)},
  ];
}

/**
 * Tracing often begins only once a leak is noticed, and time without it says nothing of what ran.
 * @param {Query} selectors
 * @param {string} pid
 * @param {Windows} windows
 * @param {AbortSignal} signal
 */
async function askSlices(selectors, pid, {from, onset, to}, signal) {
  const rows = `${SLICES} WHERE pid = ${pid}`;
  const {found: [traced]} =
      await findRows(`SELECT min(time) AS start, max(time + weight) AS stop FROM (${rows})`, selectors, signal);
  const pause = (to - onset) / 20;
  const start = traced.start > from + pause ? traced.start : from;
  const windows = {
    from: start,
    onset: Math.max(start, onset),
    to: traced.stop !== null && traced.stop < to - pause ? traced.stop : to
  };
  return {...await findRows(changesQuery(rows, ['pid'], windows), selectors, signal), windows};
}

/** @param {Windows} windows */
function captionOf({from, onset, to}) {
  const before = onset > from ? `and the ${formatDuration(onset - from)} before` : 'with nothing recorded before';
  return to > onset && `times a minute, in the ${formatDuration(to - onset)} from ${formatTime(onset)}, ${before}`;
}

/**
 * @param {import('./page.js').Page} page
 * @param {string} device
 */
export function changePanels(page, device) {
  const [ran, logged] = [new Panel(page, 'What it ran'), new Panel(page, 'What it logged')];

  /**
   * @param {string} pid
   * @param {Windows} windows
   */
  function load(pid, windows) {
    const selectors = {device, from: windows.from.toFixed(6), to: windows.to.toFixed(6)};
    fill(logged.caption, captionOf(windows));
    // A log file's lines have no pid, and the cause may be another process's doing: others' new lines are listed too.
    const lines = changesQuery(
        `SELECT *, pid IS NOT DISTINCT FROM ${pid} AS is_own FROM (${LINES})`, ['level', 'tag', 'is_own'], windows);
    /** @type {import('./table.js').Column<Found>[]} */
    const source = [
      {title: 'Level', cell: ({level}) => levelBadge(level)},
      {
        title: 'From',
        style: 'minor',
        cell: (row) => (row.is_own ? 'this process' : [row.tag, row.pid].filter(Boolean).join(' '))
      },
    ];
    return Promise.all([
      ran.load([pid, windows], (signal) => askSlices(selectors, pid, windows, signal),
          ({found, windows: traced}) => {
            fill(ran.caption, found.length > 0 && captionOf(traced));
            return found.length ? table(changeColumns('Slice', 'slice', traced), found) :
                                  emptyState('It recorded no slices then', 'They come from traces, and from the SDK.');
          }),
      logged.load([lines, selectors], (signal) => findRows(lines, selectors, signal),
          ({found}) => (found.length ? table([...source, ...changeColumns('Line', 'log', windows)], found) :
                                       emptyState('It logged nothing then', 'Nor did anything else log a new line.'))),
    ]);
  }
  return {elements: [ran.element, logged.element], load};
}
