// The newest log lines of a time range.

import {runSql} from './api.js';
import {badge, Choice, SearchBox} from './controls.js';
import {fill, h} from './dom.js';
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

/**
 * @param {string} levels
 * @param {string} text
 */
function statementFor(levels, text) {
  const quoted = `'${text.replaceAll('\'', '\'\'')}'`;
  const holdsText = (/** @type {string} */ column) => `instr(lower(${column}), lower(${quoted}))`;
  const conditions = [
    levels && `instr('${levels}', level)`,
    text && `(${holdsText('message')} OR ${holdsText('tag')} OR CAST(pid AS TEXT) = ${quoted})`,
  ].filter(Boolean);
  const select = 'SELECT time, level, tag, pid, message FROM';
  const newest = `ORDER BY time DESC LIMIT ${MOST_LINES}`;
  return {
    sql: `${select} log_line WHERE ${conditions.join(' AND ') || 'true'} ${newest}`,
    reduce: `${select} results ${newest}`,
  };
}

/** @param {Cell[][]} rows */
function linesTable(rows) {
  return h('div', {class: 'log'},
      table(
          [
            {title: 'Time', style: 'code', cell: ([time]) => time !== null && formatTime(Number(time), 0.001)},
            {title: 'Level', cell: ([, level]) => badge(...LEVELS.get(level) ?? [String(level ?? '?'), 'neutral'])},
            {title: 'Tag', style: 'code minor', cell: (row) => String(row[2] ?? '')},
            {title: 'Pid', style: 'code number minor', cell: (row) => String(row[3] ?? '')},
            {title: 'Message', style: 'code text', cell: (row) => String(row[4] ?? '')},
          ],
          rows));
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
    const ask = async (/** @type {AbortSignal} */ signal) => {
      const answer = await runSql(statementFor(levels, text), {...scope, ...rangeSelectors(range)}, signal);
      if (answer.error) throw new Error(answer.error.message);
      return answer;
    };
    return panel.load([levels, text, range], ask, ({rows}) => {
      fill(panel.caption, rows.length === MOST_LINES && `the newest ${MOST_LINES}; zoom in or search for others`);
      if (rows.length) return linesTable(rows);
      return levels || text ? emptyState('No log line matches', 'Change the level or the search.') :
                              emptyState('No log lines in this range',
                                  'Logs come from the agent’s log plugin, and from captures with hilog.');
    });
  }
  return {element: panel.element, load};
}
