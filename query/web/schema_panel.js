// The tables and views that SQL sees, with their columns.

import {getSchema} from './api.js';
import {button} from './controls.js';
import {h} from './dom.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';

const FRIENDLY_VIEWS = ['gpu_memory', 'counter', 'slice', 'log_line'];

/**
 * @param {import('./page.js').Page} page
 * @param {(sql: string) => void} run
 */
export function schemaPanel(page, run) {
  const search = h('input', {'type': 'search', 'aria-label': 'Search tables and columns', 'placeholder': 'Search'});
  const panel = new Panel(page, 'Tables', search);

  /** @param {Schema['tables'][number]} table */
  const entryOf = ({name, doc, columns}) => h('details', {}, h('summary', {}, name), h('p', {}, doc),
      h('dl', {}, columns.map((column) => [h('dt', {}, column.name), column.doc && h('dd', {}, column.doc)])),
      button('Show some rows', () => run(`SELECT * FROM ${name} LIMIT 10`)));

  const load = () => panel.load('schema', getSchema, ({tables}) => {
    const typed = search.value.trim().toLowerCase();
    const found =
        tables.filter((table) => [table, ...table.columns].some(({name}) => name.toLowerCase().includes(typed)));
    if (!found.length) return emptyState('No table or column matches', 'Try fewer letters.');
    const isFriendly = (/** @type {{name: string}} */ {name}) => FRIENDLY_VIEWS.includes(name);
    const group = (/** @type {string} */ title, /** @type {Schema['tables']} */ members) =>
        members.length > 0 && [h('h3', {}, title), members.map(entryOf)];
    return h('div', {class: 'schema'}, group('With names and Unix times', found.filter(isFriendly)),
        group('All others', found.filter((table) => !isFriendly(table))));
  });
  search.addEventListener('input', load);
  load();
  return {element: panel.element, load};
}
