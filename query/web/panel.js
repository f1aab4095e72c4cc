// A box that shows one answer of the server, or that it is loading, partial or has failed.

import {now} from './clock.js';
import {badge} from './controls.js';
import {fill, h} from './dom.js';
import {errorState, loadingState} from './states.js';

export class Panel {
  #page;
  #question = '';
  /** @type {Promise<any> | undefined} */
  #answer;
  #request = new AbortController();
  /** When an answer failed or was partial; it is asked for again once the clock has moved. */
  #flawedAt = Infinity;
  #flag = h('span');
  #body = h('div', {class: 'panel-body'});
  /** It shows an error. */
  hasFailed = false;
  heading = h('h2');
  caption = h('span', {class: 'caption'});

  /**
   * @param {import('./page.js').Page} page
   * @param {string | null} title Without one it has no frame, and can hold other panels.
   * @param {Child[]} controls
   */
  constructor(page, title, ...controls) {
    this.#page = page;
    page.signal.addEventListener('abort', () => this.cancel());
    fill(this.heading, title);
    const header = h('header', {}, h('div', {class: 'titles'}, this.heading, this.caption, this.#flag),
        h('div', {class: 'row'}, controls));
    this.element = title === null ? h('div', {class: 'frameless'}, this.#body) :
                                    h('section', {'class': 'panel', 'aria-label': title}, header, this.#body);
  }

  /** Ends the request, if there is one, and forgets the answer. */
  cancel() {
    this.#request.abort();
    this.#question = '';
    this.#answer = undefined;
    this.element.removeAttribute('aria-busy');
    this.#report(null);
  }

  /** @param {Child[]} content */
  show(...content) {
    fill(this.#body, content);
  }

  /**
   * Asks only if the question has changed, but always renders. Resolves to undefined if it failed or was overtaken.
   * @template {object} Answer
   * @param {unknown} question All that the answer depends on.
   * @param {(signal: AbortSignal) => Promise<Answer>} ask
   * @param {(answer: Answer) => Child} render
   * @returns {Promise<Answer | undefined>}
   */
  async load(question, ask, render) {
    if (this.#page.signal.aborted) return undefined;
    if (JSON.stringify(question) !== this.#question || now() > this.#flawedAt) this.#start(question, ask);
    const awaited = this.#answer;
    try {
      const answer = await awaited;
      if (awaited !== this.#answer) return undefined;
      if (answer.complete === false) this.#flawedAt = now();
      this.hasFailed = false;
      this.show(render(answer));
      this.#report('complete' in answer ? answer : null);
      return answer;
    } catch (error) {
      if (awaited !== this.#answer) return undefined;
      this.#flawedAt = now();
      this.hasFailed = true;
      this.element.hidden = false;
      this.#report(null);
      this.show(errorState(error, () => {
        this.cancel();
        window.dispatchEvent(new Event('hashchange'));
      }));
      return undefined;
    } finally {
      if (awaited === this.#answer) this.element.removeAttribute('aria-busy');
    }
  }

  /**
   * @param {unknown} question
   * @param {(signal: AbortSignal) => Promise<unknown>} ask
   */
  #start(question, ask) {
    this.#request.abort();
    this.#request = new AbortController();
    this.#question = JSON.stringify(question);
    this.#flawedAt = Infinity;
    this.#answer = ask(this.#request.signal);
    this.element.setAttribute('aria-busy', 'true');
    if (!this.#body.hasChildNodes()) this.show(loadingState());
  }

  /** @param {Coverage | null} coverage */
  #report(coverage) {
    fill(this.#flag, coverage?.complete === false && badge('Partial', 'warning'));
    this.#page.report(this.element, coverage);
  }
}
