// The parts of a view's head.

import {leavingTab, linkTo, linkWith, parameter, parameters, returningToTab} from './address.js';
import {fill, h} from './dom.js';

const FLEET_FILTERS = ['label', 'q', 'state', 'rank', 'group', 'top', 'sort', 'page'];
/** @type {Query} */
let fleetFilters = {};

export function rememberFleetFilters() {
  fleetFilters = Object.fromEntries(FLEET_FILTERS.map((name) => [name, parameters(name)]));
}

/** The way back to the fleet as the user left it, at the time that is chosen here. */
export function fleetCrumb() {
  return h('a', {href: linkTo('', {...fleetFilters, from: parameter('from'), to: parameter('to')})}, 'Fleet');
}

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
 * @param {Child} title
 * @param {Child} value
 * @param {Child} [note]
 */
export function tile(title, value, note) {
  return h(
      'div', {class: 'tile'}, h('dt', {}, title), h('dd', {}, value, note && h('span', {class: 'caption'}, ' ', note)));
}

/**
 * Tabs that follow the parameter `tab`.
 * @typedef {import('./time_range.js').TimeRange} TimeRange
 * @typedef {object} Source The device or session that the tabs show.
 * @property {number | null} end Of its data.
 * @property {boolean} isLive
 * @property {TimeRange} [span] Of a session.
 * @typedef {{element: HTMLElement, load: (range: TimeRange, source: Source) => Promise<unknown>}} TabContent
 * @param {{name: string, title: string, content: TabContent, isOffered?: () => boolean, keepsTime?: boolean}[]} tabs
 */
export function tabSet(tabs) {
  const bar = h('nav', {'class': 'tabs', 'aria-label': 'Parts of this view'});

  /**
   * Shows the chosen tab in the bar, and returns it.
   * @param {string} fallback
   */
  function sync(fallback) {
    const offered = tabs.filter((tab) => tab.isOffered?.() ?? true);
    const named = (/** @type {string} */ name) => offered.find((tab) => tab.name === name);
    const chosen = named(parameter('tab')) ?? named(fallback) ?? offered[0];
    const timesFor = (/** @type {typeof chosen} */ tab) =>
        (tab.keepsTime ? returningToTab() : chosen.keepsTime && leavingTab());
    fill(bar,
        offered.map((tab) => h('a', {
          'href': linkWith({tab: tab.name, sort: null, page: null, ...timesFor(tab)}),
          'aria-current': tab === chosen && 'page',
        },
                        tab.title)));
    return chosen;
  }
  return {bar, sync};
}
