// Says how old the view's data is. What a view claims of the present is shown only while that is fresh.

import {isConnectionLost} from './connection.js';
import {fill, h} from './dom.js';
import {formatDuration} from './format.js';

const FRESH_SECONDS = 12;

/**
 * @param {Child} present
 * @param {Child} [past] What to say in its place once the data is old.
 */
export function whileFresh(present, past) {
  return [h('span', {class: 'of-present'}, present), h('span', {class: 'of-past'}, past)];
}

export class Freshness {
  /** @type {number | null} */
  #askedAt = null;
  #main;
  element = h('p', {class: 'age caption'});

  /** @param {HTMLElement} main */
  constructor(main) {
    this.#main = main;
    setInterval(() => this.show(), 1000);
    document.addEventListener('visibilitychange', () => this.show());
  }

  /**
   * @param {number | null} askedAt When what is on the page was asked for, on the browser's clock; null for nothing.
   */
  note(askedAt) {
    this.#askedAt = askedAt;
    this.show();
  }

  show() {
    const age = this.#askedAt === null ? null : Date.now() / 1000 - this.#askedAt;
    this.#main.toggleAttribute('data-stale', isConnectionLost() || Number(age) > FRESH_SECONDS);
    this.element.classList.toggle('lost', isConnectionLost());
    fill(this.element, isConnectionLost() && 'No answer from the server. ',
        age !== null && `Updated ${formatDuration(Math.max(1, age))} ago`);
  }
}
