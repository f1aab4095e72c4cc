// Buttons, fields and other small parts that the views share.

import {adjust, go, parameter} from './address.js';
import {fill, h} from './dom.js';
import {labelPairs} from './format.js';
import {icon} from './icons.js';

const TYPING_PAUSE_MS = 200;

/**
 * @param {Child} content
 * @param {(event: MouseEvent) => unknown} onclick
 * @param {string} [kind] A class: primary or quiet.
 */
export function button(content, onclick, kind = '') {
  return h('button', {type: 'button', class: `button ${kind}`, onclick}, content);
}

/**
 * @param {import('./icons.js').IconName} name
 * @param {string} label
 * @param {() => unknown} onclick
 */
export function iconButton(name, label, onclick) {
  return h('button', {'type': 'button', 'class': 'button quiet square', 'aria-label': label, 'title': label, onclick},
      icon(name));
}

/**
 * @param {Child} content
 * @param {string} href
 */
export function linkButton(content, href) {
  return h('a', {class: 'button', href}, content);
}

/**
 * @param {string} label
 * @param {Child} control
 */
export function field(label, control) {
  return h('label', {class: 'field'}, h('span', {}, label), control);
}

/**
 * @param {string} text
 * @param {'good' | 'warning' | 'bad' | 'neutral'} tone
 */
export function badge(text, tone) {
  return h('span', {class: `badge ${tone}`}, text);
}

/**
 * @param {Labels} labels
 * @param {(pair: string) => string} linkOf
 */
export function labelChips(labels, linkOf) {
  return h(
      'span', {class: 'chips'}, labelPairs(labels).map((pair) => h('a', {class: 'chip', href: linkOf(pair)}, pair)));
}

/**
 * @param {string} text
 * @param {() => void} remove
 */
export function removableChip(text, remove) {
  return h('span', {class: 'chip removable'}, h('span', {}, text), iconButton('close', `Remove ${text}`, remove));
}

/**
 * A button that opens a box below it. The box closes on Escape, and when the focus or a click goes elsewhere.
 * @param {Child} label
 * @param {Child[]} content
 */
export function menu(label, ...content) {
  const summary = h('summary', {class: 'button'}, label, icon('down'));
  const details = h('details', {class: 'menu'}, summary, h('div', {class: 'menu-box'}, content));
  const closeIfOutside = (/** @type {Event} */ event) => {
    if (!event.composedPath().includes(details)) details.open = false;
  };
  details.addEventListener('toggle', () => {
    for (const type of ['pointerdown', 'focusin']) {
      document[details.open ? 'addEventListener' : 'removeEventListener'](type, closeIfOutside);
    }
  });
  details.addEventListener('keydown', (event) => {
    if (event.key !== 'Escape') return;
    details.open = false;
    summary.focus();
  });
  return details;
}

/** A search field that is a parameter of the address. */
export class SearchBox {
  #name;
  #typing = 0;

  /**
   * @param {string} name
   * @param {string} label
   * @param {Query} [resets] What a new search changes besides.
   */
  constructor(name, label, resets = {}) {
    this.#name = name;
    this.element = h('input', {'type': 'search', 'aria-label': label, 'placeholder': label, 'spellcheck': 'false'});
    this.element.addEventListener('input', () => {
      clearTimeout(this.#typing);
      this.#typing = setTimeout(() => {
        this.#typing = 0;
        if (this.element.isConnected) adjust({...resets, [name]: this.element.value});
      }, TYPING_PAUSE_MS);
    });
  }

  /** Shows the address's text, and returns it. */
  sync() {
    const text = parameter(this.#name);
    if (!this.#typing && this.element.value !== text) this.element.value = text;
    return text;
  }
}

/** A drop-down list that is a parameter of the address. */
export class Choice {
  #name;

  /**
   * @param {string} name
   * @param {string} label
   */
  constructor(name, label) {
    this.#name = name;
    this.element = h('select', {'aria-label': label});
    this.element.addEventListener('change', () => go({[name]: this.element.value}));
  }

  /**
   * Shows the address's choice, and returns it.
   * @param {string[][]} options A value and a title each.
   * @param {string} [fallback]
   */
  sync(options, fallback = options[0]?.[0] ?? '') {
    fill(this.element, options.map(([value, title]) => h('option', {value}, title)));
    const chosen = parameter(this.#name);
    this.element.value = options.some(([value]) => value === chosen) ? chosen : fallback;
    return this.element.value;
  }
}
