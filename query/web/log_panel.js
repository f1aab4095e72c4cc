// The newest log lines of a time range.

import {badge, Choice, SearchBox} from './controls.js';
import {fill, h} from './dom.js';
import {findRows, holds, quoted} from './fleet_sql.js';
import {formatTime} from './format.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';
import {table} from './table.js';
import {rangeSelectors} from './time_range.js';

const MOST_LINES = 200;
const LEVEL_CHOICES = [['', 'All levels'], ['IWEF', 'Info and above'], ['WEF', 'Warnings and above'], ['EF', 'Errors']];
/** @type {Map<Cell, Parameters<typeof badge>>} */
const LEVELS = new Map([
  ['D', ['Debug', 'neutral']],
  ['I', ['Info', 'neutral']],
  ['W', ['Warning', 'warning']],
  ['E', ['Error', 'bad']],
  ['F', ['Fatal', 'bad']],
]);

/** @param {Cell} level */
export function levelBadge(level) {
  return badge(...LEVELS.get(level) ?? [String(level ?? '?'), 'neutral']);
}

/**
 * @param {string} levels
 * @param {string} text
 */
function queryFor(levels, text) {
  const conditions = [
    levels && `contains('${levels}', level)`,
    text && `(${holds('message', text)} OR ${holds('tag', text)} OR CAST(pid AS TEXT) = ${quoted(text)})`,
  ].filter(Boolean);
  return `SELECT time, level, tag, pid, message FROM log_line WHERE ${conditions.join(' AND ') || 'true'}
      ORDER BY time DESC LIMIT ${MOST_LINES}`;
}

/** @param {import('./fleet_sql.js').Found[]} lines */
function linesTable(lines) {
  return h('div', {class: 'log'},
      table(
          [
            {title: 'Time', style: 'code', cell: ({time}) => formatTime(time, 0.001)},
            {title: 'Level', cell: ({level}) => levelBadge(level)},
            {title: 'Tag', style: 'code minor', cell: ({tag}) => tag},
            {title: 'Pid', style: 'code number minor', cell: ({pid}) => pid},
            {title: 'Message', style: 'code text', cell: ({message}) => message},
          ],
          lines));
}

/**
 * @param {import('./page.js').Page} page
 * @param {Query} scope
 */
export function logPanel(page, scope) {
  const level = new Choice('level', 'Log level');
  const search = new SearchBox('log', 'Search text, tag or pid');
  const panel = new Panel(page, 'Logs', level.element, search.element);

  /** @param {import('./time_range.js').TimeRange} range */
  function load(range) {
    const [levels, text] = [level.sync(LEVEL_CHOICES), search.sync()];
    const ask = (/** @type {AbortSignal} */ signal) =>
        findRows(queryFor(levels, text), {...scope, ...rangeSelectors(range)}, signal);
    return panel.load([levels, text, range], ask, ({found: rows}) => {
      fill(panel.caption, rows.length === MOST_LINES && `the newest ${MOST_LINES}; zoom in or search for others`);
      if (rows.length) return linesTable(rows);
      return levels || text ? emptyState('No log line matches', 'Change the level or the search.') :
                              emptyState('No log lines in this range',
                                  'Logs come from the agent’s log plugin, and from captures with hilog.');
    });
  }
  return {element: panel.element, load};
}
