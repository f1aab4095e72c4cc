// What stands in for content that is absent, and notices beside it. Each says what to do next.

import {ApiError} from './connection.js';
import {button} from './controls.js';
import {h} from './dom.js';
import {asSentence} from './format.js';

const ADVICE_BY_STATUS = new Map([
  [0, 'Check that fleetprof is running, and your connection to it.'],
  [401, 'Sign in, at the top.'],
  [403, 'Sign in with another token, at the top.'],
  [404, 'Check the address.'],
  [413, 'Choose a shorter time or fewer devices.'],
  [429, 'The server is overloaded. This may pass.'],
  [503, 'This may pass. If it does not, “fleetprof status” shows what needs attention.'],
  [504, 'Choose a shorter time or fewer devices.'],
]);

/**
 * @param {string} title
 * @param {Child} advice
 * @param {Child[]} actions
 */
export function emptyState(title, advice, ...actions) {
  return h('div', {class: 'state'}, h('h3', {}, title), h('p', {}, advice), h('div', {class: 'row'}, actions));
}

/** @param {unknown} error */
export function messageOf(error) {
  return asSentence(error instanceof Error ? error.message : String(error));
}

/**
 * @param {unknown} error
 * @param {() => void} retry
 */
export function errorState(error, retry) {
  const advice = error instanceof ApiError ? ADVICE_BY_STATUS.get(error.status) : 'Reloading the page may help.';
  return h('div', {class: 'state failed', role: 'alert'}, h('h3', {}, messageOf(error)), h('p', {}, advice),
      h('div', {class: 'row'}, button('Try again', retry)));
}

export function loadingState() {
  return h('div', {class: 'state loading', role: 'status'}, h('span', {class: 'spinner'}), 'Loading…');
}

/**
 * @param {'info' | 'warning' | 'bad'} tone
 * @param {Child[]} content
 */
export function notice(tone, ...content) {
  return h('div', {class: `notice ${tone}`, role: tone === 'bad' ? 'alert' : 'status'}, content);
}
