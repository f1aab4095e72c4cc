// Offers names for the word that is being typed. Tab takes the first, and Escape puts them away.

import {fill, h} from './dom.js';

const MOST_OFFERED = 8;

/**
 * @param {HTMLTextAreaElement} editor
 * @param {(isInQuotes: boolean) => string[]} namesFor
 */
export function completion(editor, namesFor) {
  const element = h('div', {'class': 'chips completions', 'role': 'group', 'aria-label': 'Completions'});
  /** @type {string[]} */
  let offered = [];
  let start = 0;

  /** @param {string[]} names */
  function offer(names) {
    offered = names;
    fill(element,
        names.map(
            (name) => h('button', {type: 'button', class: 'chip', tabindex: -1, onclick: () => take(name)}, name)),
        names.length > 0 && h('span', {class: 'caption'}, 'Tab'));
  }

  /** @param {string} name */
  function take(name) {
    editor.setRangeText(name, start, editor.selectionStart, 'end');
    editor.focus();
    offer([]);
  }

  editor.addEventListener('input', () => {
    const before = editor.value.slice(0, editor.selectionStart);
    const isInQuotes = before.split('\'').length % 2 === 0;
    const word = (before.match(isInQuotes ? /[^']*$/ : /\w*$/) ?? [''])[0];
    start = before.length - word.length;
    const fits = (/** @type {string} */ name) => name !== word && name.toLowerCase().startsWith(word.toLowerCase());
    const names = word || isInQuotes ? [...new Set(namesFor(isInQuotes))].filter(fits) : [];
    offer(names.slice(0, MOST_OFFERED).map((name) => name.replace(/'/g, '\'\'')));
  });
  editor.addEventListener('keydown', (event) => {
    if (event.key === 'Escape') offer([]);
    if (event.key !== 'Tab' || event.shiftKey || !offered.length) return;
    event.preventDefault();
    take(offered[0]);
  });
  return element;
}
