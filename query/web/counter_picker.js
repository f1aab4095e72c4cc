// The dialog that adds a chart of any counter to a view.

import {go, parameters} from './address.js';
import {list} from './api.js';
import {openDialog} from './dialog.js';
import {h} from './dom.js';
import {counted} from './format.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';

/** @param {{name: string}[]} counters */
function seriesByName(counters) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  for (const {name} of counters) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...counts].sort(([a], [b]) => a.localeCompare(b));
}

/**
 * @param {import('./page.js').Page} page
 * @param {Query} selectors
 */
export function pickCounter(page, selectors) {
  const search = h('input',
      {'type': 'search', 'aria-label': 'Search counters', 'placeholder': 'Search counters', 'autofocus': true});
  const panel = new Panel(page, null);
  const dialog = openDialog('Add a counter', search, panel.element);
  dialog.signal.addEventListener('abort', () => panel.cancel());

  const itemOf = (/** @type {[string, number]} */[name, count]) => {
    const onclick = () => {
      dialog.close();
      go({counter: [...new Set([...parameters('counter'), name])]});
    };
    return h('button', {type: 'button', class: 'menu-item', onclick}, h('span', {}, name),
        h('span', {class: 'caption'}, counted(count, 'series', 'series')));
  };
  const show = () => panel.load(selectors, (signal) => list('counters', selectors, signal), ({counters}) => {
    if (!counters.length) return emptyState('No counters in this range', 'Close this, and choose another time.');
    const found = seriesByName(counters).filter(([name]) => name.toLowerCase().includes(search.value.toLowerCase()));
    return found.length ? h('div', {class: 'choices'}, found.map(itemOf)) :
                          emptyState('No counter matches', 'Try fewer letters.');
  });
  search.addEventListener('input', show);
  search.addEventListener('keydown', (event) => {
    if (event.key !== 'Enter') return;
    event.preventDefault();
    panel.element.querySelector('button')?.click();
  });
  show();
}
