// Chooses the time range, which it keeps in the address.

import {go} from './address.js';
import {field, iconButton, menu} from './controls.js';
import {fill, h} from './dom.js';
import {formatSpan, localIso} from './format.js';
import {whileFresh} from './freshness.js';
import {ALL_TIME, HOUR, notIntoFuture, parseTime, rangeBetween, zoomed} from './time_range.js';

/** @typedef {import('./time_range.js').TimeRange} TimeRange */

export const RECENT = [
  ['-5m', 'Last 5 minutes'],
  ['-15m', 'Last 15 minutes'],
  ['-1h', 'Last hour'],
  ['-6h', 'Last 6 hours'],
  ['-24h', 'Last 24 hours'],
  ['-7d', 'Last 7 days'],
  ['', 'Newest data'],
];
export const RECENT_OR_ALL = [...RECENT, [ALL_TIME, 'All time']];

/**
 * When daylight saving ends, a local time is two instants. It is then the one nearer to what the field had.
 * @param {string} text
 * @param {number} before
 */
function readLocalTime(text, before) {
  const first = parseTime(text);
  if (first === null) return null;
  const alike = [0, HOUR / 2, HOUR].map((later) => first + later).filter((time) => localIso(time) === localIso(first));
  return alike.sort((a, b) => Math.abs(a - before) - Math.abs(b - before))[0];
}

export class RangePicker {
  #presets;
  #prefix;
  #range = rangeBetween(0, 0);
  #label = h('span');
  #from = h('input', {type: 'datetime-local', step: 1, required: true});
  #to = h('input', {type: 'datetime-local', step: 1, required: true});
  #menu;
  #moves = [
    iconButton('earlier', 'Earlier', () => this.#shift(-0.5)),
    iconButton('later', 'Later', () => this.#shift(0.5)),
    iconButton('zoomOut', 'Zoom out', () => this.#choose(zoomed(this.#range, 3))),
  ];

  /**
   * @param {string[][]} presets The parameter `from` and a title each.
   * @param {string} [prefix] Of the parameters' names.
   */
  constructor(presets, prefix = '') {
    this.#presets = presets;
    this.#prefix = prefix;
    const form = h('form', {onsubmit: (event) => this.#submit(event), oninput: () => this.#to.setCustomValidity('')},
        field('From', this.#from), field('To', this.#to),
        h('div', {class: 'row spread'}, h('span', {class: 'caption'}, Intl.DateTimeFormat().resolvedOptions().timeZone),
            h('button', {class: 'button primary'}, 'Apply')));
    const items = presets.map(
        ([from, title]) =>
            h('button', {type: 'button', class: 'menu-item', onclick: () => this.#choose({from, to: null})}, title));
    this.#menu = menu(this.#label, h('div', {class: 'range-choices'}, h('div', {}, items), form));
    this.element =
        h('div', {'class': 'range-picker', 'role': 'group', 'aria-label': 'Time range'}, this.#moves, this.#menu);
  }

  /**
   * @param {TimeRange} range
   * @param {boolean} [isLive]
   */
  show(range, isLive = false) {
    this.#range = range;
    const title = this.#presets.find(([from]) => from === range.preset)?.[1];
    fill(this.#label, isLive && whileFresh(h('span', {class: 'dot good', title: 'Following live data'})),
        title ?? formatSpan(range));
    for (const move of this.#moves) move.disabled = range.preset === ALL_TIME;
    if (this.#menu.open) return;
    this.#from.value = localIso(Math.floor(range.from));
    this.#to.value = localIso(Math.ceil(range.to));
    this.#to.setCustomValidity('');
  }

  /** @param {{from: QueryValue, to: QueryValue}} range */
  #choose({from, to}) {
    if (this.#menu.open) this.#menu.querySelector('summary')?.focus();
    this.#menu.open = false;
    go({[`${this.#prefix}from`]: from, [`${this.#prefix}to`]: to, page: null});
  }

  /** @param {number} fraction Of the range's length. */
  #shift(fraction) {
    const {from, to} = this.#range;
    this.#choose(notIntoFuture(from + fraction * (to - from), to + fraction * (to - from), this.#range));
  }

  /** @param {SubmitEvent} event */
  #submit(event) {
    event.preventDefault();
    const [from, to] =
        [readLocalTime(this.#from.value, this.#range.from), readLocalTime(this.#to.value, this.#range.to)];
    if (from !== null && to !== null && from < to) return this.#choose({from, to});
    this.#to.setCustomValidity('Choose an end after the start, and both from 1970 on.');
    this.#to.reportValidity();
  }
}
