// What a session holds, where it came from, and what it lost.

import {linkTo} from './address.js';
import {badge} from './controls.js';
import {fill, h} from './dom.js';
import {asSentence, formatCount, formatValue, sessionName} from './format.js';
import {whileFresh} from './freshness.js';
import {tile} from './layout.js';
import {Panel} from './panel.js';
import {notice} from './states.js';
import {table} from './table.js';

/** @type {Map<string, Parameters<typeof badge>>} */
const STATES = new Map(
    [['open', ['Recording', 'good']], ['closed', ['Finished', 'neutral']], ['sealed', ['Went silent', 'warning']]]);
/** @type {Map<string, Parameters<typeof badge>[1]>} */
const SOURCE_TONES = new Map([['on', 'good'], ['failed', 'bad'], ['hung', 'bad']]);

/** @param {Session} session */
export function sessionBadge({state}) {
  const shown = badge(...STATES.get(state) ?? [state, 'neutral']);
  return state === 'open' ? whileFresh(shown, badge('Was recording', 'neutral')) : shown;
}

/** @param {Session} session */
export function hasLosses({losses, gaps, damage}) {
  // Nearly every session with samples has a few of those, and they are marked where they show.
  return Object.entries(losses).some(([name, count]) => count > 0 && name !== 'stacks_cut') || gaps.length > 0 ||
      damage.length > 0;
}

/**
 * @param {Session} session
 * @param {Schema['losses']} meanings
 */
export function lossNotice(session, meanings) {
  if (!hasLosses(session)) return null;
  const lostRecords = session.gaps.reduce((sum, [first, last]) => sum + last - first + 1, 0);
  const counts = Object.entries(session.losses).map(([name, count]) => ({count, meaning: meanings[name] ?? name}));
  counts.push({count: lostRecords, meaning: 'Records that the device numbered, but that have not arrived.'});
  const entries = counts.filter(({count}) => count > 0).map(({count,
    meaning}) => [h('dt', {}, formatCount(count)), h('dd', {}, meaning)]);
  return notice('warning', h('strong', {}, 'This session lost some data.'), h('dl', {class: 'losses'}, entries));
}

/** @param {Session} session */
function damageTable({damage}) {
  return table(
      [
        {title: 'At byte', style: 'number', cell: ({offset}) => formatCount(offset)},
        {title: 'Skipped', style: 'number', cell: ({bytes}) => formatValue(bytes, 'bytes')},
        {title: 'Reason', style: 'text', cell: ({reason}) => asSentence(reason)},
      ],
      damage);
}

/** @param {Session} session */
function sourcesTable({sources}) {
  return table(
      [
        {title: 'Source', cell: ({name}) => name},
        {title: 'State', cell: ({state}) => badge(state, SOURCE_TONES.get(state) ?? 'neutral')},
        {title: 'Reason', style: 'text', cell: ({reason}) => reason},
        {title: 'Failures', style: 'number', cell: ({failures}) => formatCount(failures)},
      ],
      sources);
}

/**
 * @param {Record<string, number>} counts
 * @param {string[]} titles
 * @param {(name: string) => Child} nameCell
 */
function countsTable(counts, [nameTitle, countTitle], nameCell) {
  return table(
      [
        {title: nameTitle, style: 'wide', cell: ([name]) => nameCell(name)},
        {title: countTitle, style: 'number', cell: ([, count]) => formatCount(count)},
      ],
      Object.entries(counts).sort((a, b) => b[1] - a[1]));
}

/** @param {import('./page.js').Page} page */
export function sessionDetails(page) {
  const tiles = h('dl', {class: 'tiles'});
  const [damage, sources, plugins, tables] =
      ['Damage to the capture', 'Sources', 'Plugins', 'Tables'].map((title) => new Panel(page, title));

  /** @param {Session} session */
  function show(session) {
    const queryLink = (/** @type {string} */ name) =>
        h('a', {href: linkTo('sql', {session: sessionName(session), sql: `SELECT * FROM ${name} LIMIT 100`})}, name);
    fill(tiles, tile('Received', formatValue(session.bytes, 'bytes')),
        tile('Stored', formatValue(session.stored_bytes, 'bytes')),
        tile('Rows', formatCount(Object.values(session.rows).reduce((sum, count) => sum + count, 0))),
        tile('Losses', hasLosses(session) ? 'Listed above' : 'None'));
    damage.element.hidden = session.damage.length === 0;
    sources.element.hidden = session.sources.length === 0;
    damage.show(damageTable(session));
    sources.show(sourcesTable(session));
    plugins.show(countsTable(session.plugins, ['Plugin', 'Segments'], (name) => name));
    tables.show(countsTable(session.rows, ['Table', 'Rows'], queryLink));
  }
  const element = h('div', {class: 'stack'}, tiles, damage.element, sources.element,
      h('div', {class: 'columns'}, plugins.element, tables.element));
  return {element, show, load: () => Promise.resolve()};
}
