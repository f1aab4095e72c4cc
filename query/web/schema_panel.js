// The tables and views that SQL sees, with their columns.

import {getSchema} from './api.js';
import {button} from './controls.js';
import {h} from './dom.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';

/**
 * @param {import('./page.js').Page} page
 * @param {(table: string) => void} showRows
 * @param {() => boolean} isOfFleet Or of sessions.
 */
export function schemaPanel(page, showRows, isOfFleet) {
  const search = h('input', {'type': 'search', 'aria-label': 'Search tables and columns', 'placeholder': 'Search'});
  const panel = new Panel(page, 'Tables', search);

  /** @param {TableDoc} table */
  const entryOf = ({name, doc, columns}) => h('details', {}, h('summary', {}, name), h('p', {}, doc),
      h('dl', {}, columns.map((column) => [h('dt', {}, column.name), column.doc && h('dd', {}, column.doc)])),
      button('Show some rows', () => showRows(name)));

  const load = () => panel.load('schema', getSchema, (schema) => {
    const tables = isOfFleet() ? schema.fleet_tables : schema.tables;
    const typed = search.value.trim().toLowerCase();
    const found =
        tables.filter((table) => [table, ...table.columns].some(({name}) => name.toLowerCase().includes(typed)));
    if (!found.length) return emptyState('No table or column matches', 'Try fewer letters.');
    return h('div', {class: 'schema'}, h('h3', {}, isOfFleet() ? 'Of the fleet' : 'Of a session'), found.map(entryOf));
  });
  search.addEventListener('input', load);
  load();
  return {element: panel.element, load};
}
