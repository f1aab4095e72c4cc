// All that is known of the row that was picked on the timeline.

import {go, linkWith, parameter} from './address.js';
import {jointCoverage, runSql} from './api.js';
import {iconButton, linkButton} from './controls.js';
import {fill, h} from './dom.js';
import {findRows, quoted} from './fleet_sql.js';
import {formatValue} from './format.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';
import {chosenPick, secondsText, selectParameter, spanAround, spanParameters, toMicros} from './timeline_address.js';
import {formatMicros} from './timeline_paint.js';

/** @typedef {import('./timeline_address.js').Picked} Picked */

const TABLES = new Map([['cpu', 'sched'], ['slice', 'slice'], ['frame', 'frame'], ['log', 'log_line']]);
// The address has a start to the microsecond, and a double rounds it once more.
const TOLERANCE_MICROS = 2;
const MOST_ROWS = 5;
const MOST_ARGUMENTS = 100;
const STATES = new Map([
  ['Running', 'Running'], ['R', 'Runnable'], ['R+', 'Runnable, preempted'], ['S', 'Asleep'],
  ['D', 'Uninterruptible sleep'], ['T', 'Stopped'], ['t', 'Traced']
]);

/** @param {string} letters */
function describeState(letters) {
  const meaning = STATES.get(letters) ?? STATES.get(letters[0]);
  return meaning && meaning !== letters ? `${meaning} (${letters})` : letters;
}

/**
 * @param {Query} scope
 * @param {Picked} picked
 * @param {AbortSignal} signal
 */
async function askDetails(scope, {start, length, kind, owner}, signal) {
  const selectors = {...scope, ...spanParameters({from: start - TOLERANCE_MICROS, to: start + TOLERANCE_MICROS})};
  const conditions = [
    `abs(time - ${secondsText(start)}) <= ${TOLERANCE_MICROS}e-6`,
    ...kind === 'log' ? [] : [`dur IS NOT DISTINCT FROM ${length}`],
    ...Object.entries(owner).filter(([, value]) => value).map(([column,
      value]) => `${column} = ${quoted(String(value))}`),
  ];
  const answer = await findRows(
      `SELECT * EXCLUDE (labels) FROM ${TABLES.get(kind)} WHERE ${conditions.join(' AND ')} LIMIT ${MOST_ROWS}`,
      selectors, signal);
  const marker = answer.found.find(({depth}) => depth !== undefined && depth !== null);
  if (!marker) return {...answer, args: []};
  // Only a session's own tables have them.
  const sql = `SELECT keyName, strValue FROM args_view WHERE argset = (
      SELECT argsetid FROM callstack s JOIN thread t ON t.id = s.callid
      WHERE ts = ${marker.ts} AND dur IS ${length} AND s.name IS ${quoted(marker.name ?? '')} AND tid IS ${marker.tid}
        AND iif(cookie ISNULL, '', coalesce(_track, s.name)) = ${quoted(marker.track ?? '')})
      LIMIT ${MOST_ARGUMENTS}`;
  const args = await runSql({sql, each_session: !scope.session}, selectors, signal);
  const own = args.rows.filter((row) => scope.session || row[0] === marker.session_id);
  return {...jointCoverage([answer, args]), found: answer.found, args: own.map((row) => row.slice(-2).map(String))};
}

/**
 * @param {import('./fleet_sql.js').Found} row
 * @returns {[string, Child][]}
 */
function factsOf(row) {
  const named = (/** @type {string | null} */ name,
      /** @type {number | null} */ id) => [name, id].filter((each) => (each ?? '') !== '').join(' ');
  const isKnown = (/** @type {unknown} */ value) => value !== undefined && value !== null;
  return [
    ['Name', row.name],
    ['Message', row.message],
    ['Tag', row.tag],
    ['Level', row.level],
    ['State', row.state && describeState(row.state)],
    ['Start', formatMicros(toMicros(row.time))],
    ['Length', row.dur === null ? 'It never ended' : isKnown(row.dur) && formatValue(Number(row.dur), 'nanoseconds')],
    ['Process', named(row.process, row.pid)],
    ['Thread', !row.track && named(row.thread, row.tid)],
    ['Track', row.track],
    ['CPU', row.cpu],
    ['Priority', row.priority],
    ['Then', row.end_state && describeState(row.end_state)],
    ['Deadline', isKnown(row.deadline) && `${formatMicros(toMicros(row.deadline))}, ${row.late ? 'missed' : 'met'}`],
    ['Vsync', row.vsync],
    ['Session', row.session_id],
  ];
}

/** @param {Child[][]} facts */
function factList(facts) {
  const known = facts.filter(([, value]) => value || value === 0);
  return h(
      'dl', {class: 'details'}, known.map(([title, value]) => h('div', {}, h('dt', {}, title), h('dd', {}, value))));
}

/**
 * @param {import('./page.js').Page} page
 * @param {Query} scope
 */
export function detailsPanel(page, scope) {
  const actions = h('div', {class: 'row'});
  const panel = new Panel(
      page, 'Details', actions, iconButton('close', 'Close the details', () => go({pick: null, state: null})));

  /** @param {Lane[]} lanes */
  async function load(lanes) {
    const picked = chosenPick();
    panel.element.hidden = !picked;
    if (!picked) return panel.cancel();
    const {start, length, kind, owner} = picked;
    const own = {from: start, to: start + Math.ceil(Number(length) / 1000)};
    fill(actions, linkButton('Zoom to it', linkWith(spanParameters(spanAround(picked)))),
        own.from < own.to &&
            linkButton('Select its time', linkWith({select: selectParameter(own), pick: null, at: null})));
    if (kind === 'state') {
      const lane = lanes.find(({pid = '', tid}) => pid === owner.pid && tid === owner.tid);
      panel.cancel();
      return panel.show(
          factList(factsOf({...lane, track: null, state: parameter('state'), time: start / 1e6, dur: length})));
    }
    await panel.load(picked, (signal) => askDetails(scope, picked, signal),
        ({found, args}) =>
            (found.length ? [found.map((row) => factList(factsOf(row))), args.length > 0 && factList(args)] :
                            emptyState('There is no such row', 'It may have ended since. Pick it again.')));
  }
  return {element: panel.element, load};
}
