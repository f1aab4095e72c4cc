// A device's sessions.

import {linkTo} from './address.js';
import {list} from './api.js';
import {badge, Choice} from './controls.js';
import {h} from './dom.js';
import {traceButton} from './download.js';
import {formatDuration, formatTime, formatValue, sessionName, UNKNOWN} from './format.js';
import {Panel} from './panel.js';
import {hasLosses, sessionBadge} from './session_details.js';
import {emptyState} from './states.js';
import {pagedTable} from './table.js';
import {rangeSelectors} from './time_range.js';

const PAGE_SIZE = 25;

/** @param {Session} session */
function lengthOf({start, end}) {
  return start === null || end === null ? null : end - start;
}

/** @type {import('./table.js').Column<Session>[]} */
export const SESSION_COLUMNS = [
  {
    title: 'Session',
    sortBy: (session) => session.id,
    cell: (session) => h('a', {class: 'clipped name', href: linkTo('session', {id: sessionName(session)})}, session.id),
  },
  {
    title: 'State',
    cell: (session) =>
        h('span', {class: 'chips'}, sessionBadge(session), hasLosses(session) && badge('Has losses', 'warning'))
  },
  {
    title: 'Start',
    style: 'number',
    sortBy: ({start}) => start,
    cell: ({start}) => (start === null ? UNKNOWN : formatTime(start))
  },
  {
    title: 'Length',
    style: 'number minor',
    sortBy: lengthOf,
    cell: (session) => (session.start === null ? UNKNOWN : formatDuration(Number(lengthOf(session)))),
  },
  {title: 'Size', style: 'number minor', sortBy: ({bytes}) => bytes, cell: ({bytes}) => formatValue(bytes, 'bytes')},
  {title: 'Download', style: 'number minor', cell: (session) => traceButton(session)},
];

/**
 * @param {import('./page.js').Page} page
 * @param {string} device
 */
export function sessionList(page, device) {
  const span = new Choice('sessions', 'Which sessions');
  const panel = new Panel(page, 'Sessions', span.element);

  /** @param {import('./time_range.js').TimeRange} range */
  function load(range) {
    const showsAll = span.sync([['', 'In this range'], ['all', 'Of all time']]) === 'all';
    const query = {device, ...(showsAll ? {} : rangeSelectors(range))};
    return panel.load([query, showsAll || range], (signal) => list('sessions', query, signal),
        ({sessions}) => (sessions.length ?
                pagedTable(SESSION_COLUMNS, sessions, PAGE_SIZE, '-Start') :
                emptyState('No sessions in this range', 'Choose another time, or the sessions of all time.')));
  }
  return {element: panel.element, load};
}
