// The SQL console. The address holds the query that was last run.

import {go, linkTo, linkWith, parameter} from './address.js';
import {fetchSqlCsv, get, runSql} from './api.js';
import {Chart, Cursor} from './chart.js';
import {advanceClock} from './clock.js';
import {ApiError} from './connection.js';
import {button, field} from './controls.js';
import {fill, h} from './dom.js';
import {downloadButton} from './download.js';
import {counted, formatCount, formatDuration} from './format.js';
import {icon} from './icons.js';
import {pageHead, pageTitle} from './layout.js';
import {Panel} from './panel.js';
import {schemaPanel} from './schema_panel.js';
import {sessionChooser} from './session_chooser.js';
import {linesOfResult} from './sql_chart.js';
import {completion} from './sql_completion.js';
import {EXAMPLES} from './sql_examples.js';
import {emptyState, loadingState, messageOf, notice} from './states.js';
import {pagedTable} from './table.js';
import {rangeSelectors} from './time_range.js';

const MOST_ROWS = 10000;
const PAGE_SIZE = 100;

/**
 * Sessions may share an id, so the link takes along all that the row and the query know of this one.
 * @param {Record<string, Cell>} row
 * @param {Query} selectors
 */
function sessionLink({session_id: id, instance, device, time}, {session, ...others}) {
  if (instance || session) return linkTo('session', {id: instance ? `${id}@${instance}` : session});
  const instant = typeof time === 'number' && time > 1 && {from: time - 0.001, to: time + 0.001};
  return linkTo('sessions', {...others, id: String(id), ...(typeof device === 'string' && {device}), ...instant});
}

/**
 * @param {string[]} columns
 * @param {Cell[]} row
 * @param {number} index
 * @param {Query} selectors
 */
function cellOf(columns, row, index, selectors) {
  if (row[index] === null) return h('span', {class: 'caption'}, 'NULL');
  const text = String(row[index]);
  if (columns[index] === 'device') return h('a', {href: linkTo('device', {name: text})}, text);
  if (columns[index] !== 'session_id') return text;
  return h('a', {href: sessionLink(Object.fromEntries(columns.map((name, i) => [name, row[i]])), selectors)}, text);
}

/**
 * @param {Rows} answer
 * @param {Chart} chart
 * @param {Query} selectors
 */
function resultsOf({columns, rows, error}, chart, selectors) {
  const drawn = !error && linesOfResult({columns, rows});
  const isNumeric = (/** @type {number} */ index) => rows.every((row) => typeof row[index] !== 'string');
  const columnOf = (/** @type {string} */ title, /** @type {number} */ index) => ({
    title,
    style: isNumeric(index) ? 'code number' : 'code value',
    cell: (/** @type {Cell[]} */ row) => cellOf(columns, row, index, selectors),
  });
  const advice = rows.length >= MOST_ROWS ?
      `The page shows ${formatCount(MOST_ROWS)} rows. Add a LIMIT, or download the CSV.` :
      rows.length > 0 && 'The rows below came before that, so they are not all.';
  return [
    error &&
        (rows.length >= MOST_ROWS ? notice('info', advice) :
                                    notice('bad', h('strong', {}, messageOf(error.message)), ' ', advice)),
    drawn && chart.show(drawn.lines, '', drawn.range),
    drawn && drawn.of > drawn.lines.length &&
        h('p', {class: 'caption padded'}, `The chart has ${drawn.lines.length} of ${formatCount(drawn.of)} series.`),
    rows.length > 0 && pagedTable(columns.map(columnOf), rows, PAGE_SIZE),
    !error && !rows.length &&
        emptyState('No rows', 'Check the conditions, and that the chosen devices have data in this time range.'),
  ];
}

/**
 * A mistake in the query is an answer to show, not a failure to try again.
 * @param {Parameters<typeof runSql>} request
 * @returns {Promise<Rows & Partial<Coverage> & {seconds: number}>}
 */
async function timedQuery(...request) {
  const start = performance.now();
  const answer = await runSql(...request).catch((error) => {
    if (!(error instanceof ApiError) || error.status !== 400) throw error;
    return {columns: [], rows: [], error: {code: '', message: error.message}};
  });
  return {...answer, seconds: (performance.now() - start) / 1000};
}

/**
 * @param {import('./page.js').Page} page
 * @returns {View}
 */
export function sqlView(page) {
  const editor = (/** @type {number} */ rows, /** @type {string} */ placeholder) =>
      h('textarea', {rows, placeholder, spellcheck: 'false'});
  const [sql, reduce] = [editor(5, 'SELECT * FROM gpu_memory LIMIT 10'), editor(2, 'SELECT count(*) FROM results')];
  const chooser = sessionChooser(page);
  /** @type {Query} */
  let selectors = {};
  let shownStatement = '';
  /** @type {{plain: string[], quoted: string[]}} */
  const names = {plain: [], quoted: []};
  const isForEach = () => Boolean(parameter('each') || parameter('reduce'));
  const isOfFleet = () => !isForEach() && (!parameter('session') || Boolean(parameter('fleet')));
  // A look at a table's rows leaves the editor alone.
  const statement = () => ({
    sql: parameter('rows') ? `SELECT * FROM "${parameter('rows').replaceAll('"', '""')}" LIMIT 10` : parameter('sql'),
    reduce: (!parameter('rows') && parameter('reduce')) || undefined,
    each_session: isForEach(),
    fleet_tables: isOfFleet(),
  });
  let isPartial = false;
  let draft = '';
  /** @type {HTMLInputElement} */
  const forEach = h('input', {
    type: 'checkbox',
    onchange: () => go({
      each: forEach.checked ? 1 : null,
      fleet: forEach.checked || !parameter('session') ? null : 1,
      reduce: null,
      rows: null,
      sql: sql.value.trim()
    })
  });
  const reduceField = field('Then, if you like, a query over all their rows, in the table “results”', reduce);
  const dialect = h('span', {class: 'caption'});
  const chart = new Chart(new Cursor(), page.signal);
  const save = downloadButton([icon('download'), 'CSV'], async () => {
    const file = await fetchSqlCsv({...statement(), allow_incomplete: isPartial}, selectors);
    return isPartial ? new File([file], 'result-partial.csv') : file;
  });
  const restore = button('Bring back what you typed', () => {
    [sql.value, restore.hidden] = [draft, true];
  });
  const results = new Panel(page, 'Results', save);
  const schema = schemaPanel(page, (rows) => go({rows, page: null}), isOfFleet);
  const cancel = button('Cancel',
      () => idle(emptyState('The query was cancelled', 'Run it again, or choose a shorter time or fewer devices.')));

  /** @param {Child} state */
  function idle(state) {
    results.cancel();
    results.show(state);
    fill(results.caption);
    save.hidden = cancel.hidden = true;
  }

  /** @param {Query} [besides] */
  function run(texts = {sql: sql.value, reduce: reduce.value}, besides = {}) {
    [sql.value, reduce.value] = [texts.sql, texts.reduce];
    const changes = {sql: texts.sql.trim(), reduce: texts.reduce.trim(), rows: null, page: null, ...besides};
    if (!changes.sql) return sql.focus();
    idle(loadingState());
    advanceClock();
    if (linkWith(changes) === linkWith({})) update();
    else go(changes);
  }

  async function update() {
    // A change of the devices or the time keeps what is being typed.
    const texts = [parameter('sql'), parameter('reduce')];
    if (shownStatement !== JSON.stringify(texts)) [sql.value, reduce.value] = texts;
    shownStatement = JSON.stringify(texts);
    if (!statement().sql) idle(emptyState('Run a query', 'Write one above, or start from an example.'));
    forEach.checked = !isOfFleet();
    reduceField.hidden = !isForEach();
    fill(dialect, `${isOfFleet() ? 'DuckDB' : 'SQLite'} · Ctrl + Enter`);
    const [chosen, tables] = await Promise.all([chooser.sync(), schema.load()]);
    const known = (isOfFleet() ? tables?.fleet_tables : tables?.tables) ?? [];
    names.plain = [...known, ...known.flatMap(({columns}) => columns)].map(({name}) => name);
    if (!chosen) return;
    selectors = {...chosen.sessions, ...rangeSelectors(chosen.range)};
    names.quoted = chosen.devices.flatMap(({name, labels}) => [...Object.keys(labels), name]);
    // Without them, only completion is poorer.
    get('counters/names', selectors, page.signal)
        .then((counters) => names.quoted.unshift(...counters.names.map(({name}) => name)), () => {});
    if (!statement().sql) return;
    cancel.hidden = false;
    await results.load([statement(), selectors],
        (signal) => timedQuery({...statement(), max_rows: MOST_ROWS}, selectors, signal), (answer) => {
          fill(results.caption,
              answer.columns.length > 0 &&
                  `${counted(answer.rows.length, 'row')}${parameter('rows') && ` of ${parameter('rows')}`} in ${
                      formatDuration(answer.seconds)}`);
          isPartial = answer.complete === false && !answer.error;
          save.hidden = answer.rows.length === 0;
          return resultsOf(answer, chart, selectors);
        });
    cancel.hidden = !results.element.hasAttribute('aria-busy');
  }

  const onkeydown = (/** @type {KeyboardEvent} */ event) =>
      event.key === 'Enter' && (event.ctrlKey || event.metaKey) && run();
  const form = h('div', {class: 'panel padded stack', onkeydown}, chooser.element, field('Query', sql),
      completion(sql, (isInQuotes) => (isInQuotes ? names.quoted : names.plain)), reduceField,
      h('div', {class: 'row'}, button('Run', () => run(), 'primary'), cancel, restore, dialect,
          h('label', {class: 'check'}, forEach, 'On each session’s own tables')));
  const runExample = (/** @type {string} */ text) => {
    if (sql.value.trim() && sql.value.trim() !== parameter('sql')) [draft, restore.hidden] = [sql.value, false];
    run({sql: text, reduce: ''}, {each: null, fleet: parameter('session') ? 1 : null});
  };
  const examples = new Panel(page, 'Examples');
  examples.show(h('div', {class: 'choices'},
      EXAMPLES.map((example) => h('button',
                       {type: 'button', class: 'menu-item', onclick: () => runExample(example.sql)}, example.title))));
  save.hidden = cancel.hidden = restore.hidden = true;
  const element = h('div', {class: 'stack'}, pageHead(pageTitle('SQL')), page.notices,
      h('div', {class: 'console'}, h('div', {class: 'stack'}, form, results.element),
          h('div', {class: 'stack'}, examples.element, schema.element)));
  return {element, update, isLive: () => false};
}
