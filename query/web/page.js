// What a view shares with its panels: its lifetime, and one place for what their answers lack.

import {jointCoverage} from './api.js';
import {fill, h} from './dom.js';
import {asSentence, formatCount} from './format.js';
import {notice} from './states.js';

const MOST_LISTED = 4;

/** @param {string[]} messages */
function listOf(messages) {
  const distinct = [...new Set(messages)];
  return h('ul', {}, distinct.slice(0, MOST_LISTED).map((message) => h('li', {}, asSentence(message))),
      distinct.length > MOST_LISTED && h('li', {}, `And ${formatCount(distinct.length - MOST_LISTED)} more.`));
}

export class Page {
  #lifetime = new AbortController();
  /** @type {Map<HTMLElement, Coverage>} */
  #coverage = new Map();
  /** Aborts when the user leaves the view. */
  signal = this.#lifetime.signal;
  notices = h('div', {class: 'stack'});

  leave() {
    this.#lifetime.abort();
  }

  /**
   * @param {HTMLElement} source Counts for as long as it is on the page.
   * @param {Coverage | null} coverage
   */
  report(source, coverage) {
    if (coverage) this.#coverage.set(source, coverage);
    else this.#coverage.delete(source);
    const shown = [...this.#coverage].filter(([element]) => element.isConnected).map(([, each]) => each);
    const {complete, missing, warnings} = jointCoverage(shown);
    // A result that has reached its limit says so itself.
    const lacking = missing.filter((each) => !shown.some((answer) => answer.error?.message === each.message));
    fill(this.notices,
        !complete && (lacking.length > 0 || missing.length === 0) &&
            notice('warning', h('strong', {}, 'Some data is missing from this page.'),
                listOf(lacking.map((each) => each.message)),
                'It fills in when the workers catch up. If it does not, run ', h('code', {}, 'fleetprof status'), '.'),
        warnings.length > 0 && notice('info', listOf(warnings)));
  }
}
