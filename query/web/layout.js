// The parts of a view's head.

import {linkWith, parameter} from './address.js';
import {fill, h} from './dom.js';

/** @param {string} title */
export function pageTitle(title) {
  document.title = `${title} · fleetprof`;
  return h('h1', {tabindex: -1}, title);
}

/**
 * @param {Child} titles
 * @param {Child[]} actions
 */
export function pageHead(titles, ...actions) {
  return h('header', {class: 'page-head'}, h('div', {class: 'page-titles'}, titles), h('div', {class: 'row'}, actions));
}

/**
 * @param {string} title
 * @param {Child} value
 * @param {Child} [note]
 */
export function tile(title, value, note) {
  return h(
      'div', {class: 'tile'}, h('dt', {}, title), h('dd', {}, value, note && h('span', {class: 'caption'}, ' ', note)));
}

/**
 * Tabs that follow the parameter `tab`. The first is the default.
 * @typedef {{element: HTMLElement, load: (range: import('./time_range.js').TimeRange) => Promise<unknown>}} TabContent
 * @param {{name: string, title: string, content: TabContent}[]} tabs
 */
export function tabSet(tabs) {
  const bar = h('nav', {'class': 'tabs', 'aria-label': 'Parts of this view'});

  /** Shows the chosen tab in the bar, and returns it. */
  function sync() {
    const chosen = tabs.find((tab) => tab.name === parameter('tab')) ?? tabs[0];
    fill(bar,
        tabs.map((tab) => h('a', {
          'href': linkWith({tab: tab === tabs[0] ? null : tab.name, sort: null, page: null}),
          'aria-current': tab === chosen && 'page',
        },
                     tab.title)));
    return chosen;
  }
  return {bar, sync};
}
