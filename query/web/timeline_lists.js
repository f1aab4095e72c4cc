// The lists under the timeline: what a search finds, what ran at a moment, and what filled a selected time.

import {go, linkWith, parameter} from './address.js';
import {jointCoverage} from './api.js';
import {iconButton, linkButton} from './controls.js';
import {fill, h} from './dom.js';
import {flamePanel} from './flame_panel.js';
import {findRows, holds} from './fleet_sql.js';
import {formatCount, formatShare, formatValue} from './format.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';
import {table} from './table.js';
import {parseTime} from './time_range.js';
import {chosenSelection, linkToRow, spanParameters, toMicros} from './timeline_address.js';
import {formatMicros} from './timeline_paint.js';
import {chosenProcess} from './tracks.js';

/**
 * @typedef {import('./fleet_sql.js').Found} Found
 * @typedef {import('./page.js').Page} Page
 * @typedef {import('./timeline_address.js').Span} Span
 */

const MOST_FOUND = 50;
const MOST_RANKED = 10;
const SLICE_COLUMNS = 'name, time, dur, pid, process, tid, thread, track';
const RUNNING = `SELECT ${SLICE_COLUMNS} FROM slice UNION ALL BY NAME
    SELECT 'On CPU ' || cpu AS name, 'cpu' AS kind, cpu, time, dur, pid, process, tid, thread
    FROM sched WHERE tid != 0`;

/** @param {Found} row */
function whose({process, pid, thread, tid, track}) {
  return [[process, pid], track ? [track] : (tid === pid ? [] : [thread, tid])]
      .map((parts) => parts.filter(Boolean).join(' '))
      .filter(Boolean)
      .join(' · ');
}

/**
 * @param {Found[]} rows
 * @param {Query} [besides] For the links; without it they zoom.
 */
function rowsTable(rows, besides) {
  return table(
      [
        {
          title: 'Name',
          style: 'wide code',
          cell: (row) => h('a', {
            class: 'clipped',
            title: row.name,
            href: linkToRow(row.level ? 'log' : row.kind ?? 'slice', row, besides)
          },
              row.name)
        },
        {title: 'Of', style: 'minor', cell: (row) => h('span', {class: 'clipped'}, whose(row))},
        {title: 'Start', style: 'number minor', cell: ({time}) => formatMicros(toMicros(time))},
        {
          title: 'Length',
          style: 'number',
          cell: ({dur, level}) =>
              (level ? 'log line' : (dur === null ? 'unfinished' : formatValue(Number(dur), 'nanoseconds')))
        },
      ],
      rows);
}

/**
 * @param {Page} page
 * @param {Query} scope
 */
export function searchPanel(page, scope) {
  const panel = new Panel(page, 'Found');

  /**
   * @param {Query} times
   * @param {import('./time_range.js').TimeRange} view Matches are listed from its start on, and then the earlier ones.
   */
  async function load(times, view) {
    const text = parameter('search');
    panel.element.hidden = !text;
    if (!text) return panel.cancel();
    const sql = `SELECT *, count(*) OVER () AS total FROM (
        SELECT ${SLICE_COLUMNS} FROM slice WHERE ${holds('name', text)} UNION ALL BY NAME
        SELECT message AS name, time, pid, tid, coalesce(level, '?') AS level FROM log_line WHERE ${
        holds('message', text)})
        ORDER BY time < ${view.from}, time LIMIT ${MOST_FOUND}`;
    await panel.load([sql, times, view.asOf], (signal) => findRows(sql, {...scope, ...times}, signal), ({found}) => {
      const total = found[0]?.total ?? 0;
      fill(panel.caption,
          total > found.length ? `${found.length} of ${formatCount(total)}, from the left edge on` :
                                 total > 0 && formatCount(total));
      return total ? h('div', {class: 'log'}, rowsTable(found)) :
                     emptyState('No slice or log line matches', 'Any process or thread that does is shown above.');
    });
  }
  return {element: panel.element, load};
}

/**
 * @param {Page} page
 * @param {Query} scope
 */
export function momentPanel(page, scope) {
  const panel = new Panel(page, 'Running at this moment', iconButton('close', 'Remove the mark', () => go({at: null})));

  async function load() {
    const at = parseTime(parameter('at'));
    panel.element.hidden = at === null;
    if (at === null) return panel.cancel();
    const instant = {from: toMicros(at), to: toMicros(at)};
    const pid = chosenProcess()?.pid ?? -1;
    const sql = `SELECT * FROM (${RUNNING})
        ORDER BY pid IS DISTINCT FROM ${pid}, cpu NULLS FIRST, pid, track NULLS FIRST, tid, time, dur DESC
        LIMIT ${MOST_FOUND}`;
    fill(panel.caption, formatMicros(instant.from));
    await panel.load([sql, instant], (signal) => findRows(sql, {...scope, ...spanParameters(instant)}, signal),
        ({found}) => (found.length ? h('div', {class: 'log'}, rowsTable(found, {})) :
                                     emptyState('Nothing is known to have run',
                                         'Slices and scheduling come from traces, and from the SDK.')));
  }
  return {element: panel.element, load};
}

/**
 * Time on a CPU. Without scheduling, the time in slices, in which those within others count once.
 * @param {Query} selectors
 * @param {AbortSignal} signal
 */
async function askBusiest(selectors, signal) {
  const [from, to] = [selectors.from, selectors.to].map((time) => `${time}::DOUBLE`);
  const ranking = (/** @type {string} */ seconds, /** @type {string} */ rows) =>
      `SELECT pid, any_value(process) AS process, tid, any_value(thread) AS thread, sum(${seconds}) AS seconds
       FROM ${rows} GROUP BY pid, tid HAVING seconds > 0 ORDER BY seconds DESC LIMIT ${MOST_RANKED}`;
  const onCpu = await findRows(ranking(`duration - greatest(${from} - time, 0) - greatest(time - ${to} + duration, 0)`,
                                   'sched WHERE tid != 0 AND dur NOTNULL'),
      selectors, signal);
  if (onCpu.found.length) return {...onCpu, measure: 'On a CPU'};
  const cut = `SELECT pid, process, tid, thread, time - ${from} AS start,
        least(start + duration, ${to} - ${from}) AS stop
      FROM slice WHERE track ISNULL AND dur NOTNULL`;
  const rows = `(SELECT *, max(stop) OVER earlier AS covered FROM (${cut})
      WINDOW earlier AS (PARTITION BY pid, tid ORDER BY start ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING))`;
  const inSlices = await findRows(ranking('greatest(stop - greatest(start, covered, 0), 0)', rows), selectors, signal);
  return {...jointCoverage([onCpu, inSlices]), found: inSlices.found, measure: 'In slices'};
}

/**
 * @param {Page} page
 * @param {Query} scope
 */
export function selectionPanels(page, scope) {
  const [threads, slices] = [new Panel(page, 'Busiest threads'), new Panel(page, 'Longest slices')];
  const flame = flamePanel(page);
  const head = h('div', {class: 'row spread'});
  const element =
      h('div', {class: 'stack'}, head, h('div', {class: 'columns'}, threads.element, slices.element), flame.element);

  /**
   * @param {Awaited<ReturnType<typeof askBusiest>>} answer
   * @param {Span} span
   */
  const threadsTable = ({found, measure}, {from, to}) => table(
      [
        {
          title: 'Thread',
          style: 'wide',
          cell:
              (row) => [`${row.thread ?? 'Thread'} ${row.tid}`, h('span', {class: 'caption'}, ` ${row.process ?? ''}`)]
        },
        {title: measure, style: 'number', cell: ({seconds}) => formatValue(seconds * 1e9, 'nanoseconds')},
        {title: 'Share', style: 'number', cell: ({seconds}) => formatShare(seconds * 1e6 / (to - from))},
      ],
      found);

  async function load() {
    const span = chosenSelection();
    element.hidden = !span;
    if (!span) return [threads, slices].forEach((panel) => panel.cancel());
    const selectors = {...scope, ...spanParameters(span)};
    fill(head,
        h('h2', {}, `${formatValue(1000 * (span.to - span.from), 'nanoseconds')} from ${formatMicros(span.from)}`),
        h('div', {class: 'row'}, linkButton('Zoom to it', linkWith(spanParameters(span))),
            iconButton('close', 'Remove the selection', () => go({select: null}))));
    const longest = `SELECT ${SLICE_COLUMNS} FROM slice ORDER BY dur DESC NULLS LAST, time LIMIT ${MOST_RANKED}`;
    await Promise.all([
      threads.load(span, (signal) => askBusiest(selectors, signal),
          (answer) =>
              (answer.found.length ? threadsTable(answer, span) :
                                     emptyState('No thread was traced then',
                                         'That takes scheduling or slices. CPU samples are in the flame graph.'))),
      slices.load(span, (signal) => findRows(longest, selectors, signal),
          ({found}) => (found.length ? rowsTable(found, {}) : emptyState('No slices', 'Select another time.'))),
      flame.load(selectors, null),
    ]);
  }
  return {element, load};
}
