// Chooses sessions by device and label, which it keeps in the address.

import {go, parameter, parameters} from './address.js';
import {removableChip} from './controls.js';
import {fill, h} from './dom.js';
import {labelPairs} from './format.js';

const MOST_SUGGESTED = 50;

export class ScopePicker {
  #prefix;
  #placeholder;
  /** @type {string[]} */
  #names = [];
  /** @type {string[]} */
  #labels = [];
  #chips = h('span', {class: 'chips'});
  #suggestions;
  #input;

  /**
   * @param {string} title
   * @param {string} placeholder For when nothing is chosen.
   * @param {string} [prefix] Of the parameters' names.
   */
  constructor(title, placeholder, prefix = '') {
    this.#prefix = prefix;
    this.#placeholder = placeholder;
    this.#suggestions = h('datalist', {id: `${prefix}suggestions`});
    this.#input = h('input', {
      'list': this.#suggestions.id,
      'aria-label': title,
      'spellcheck': 'false',
      'autocomplete': 'off',
      'oninput': () => this.#suggest(),
      'onchange': () => this.#add(),
    });
    this.element = h('div', {class: 'field scope'}, h('span', {}, title),
        h('div', {class: 'scope-box'}, this.#chips, this.#input, this.#suggestions));
  }

  /** @param {Device[]} devices */
  show(devices) {
    this.#names = devices.map((device) => device.name);
    this.#labels = [...new Set(devices.flatMap((device) => labelPairs(device.labels)))].sort();
    const kinds = parameter(`${this.#prefix}session`) ? ['session'] : ['device', 'label'];
    const chips = kinds.flatMap((kind) => {
      const name = `${this.#prefix}${kind}`;
      return parameters(name).map(
          (value) => removableChip(kind === 'session' ? `session ${value.split('@')[0]}` : value,
              () => go({[name]: parameters(name).filter((each) => each !== value)})));
    });
    fill(this.#chips, chips);
    this.#input.placeholder = chips.length ? 'Add a device or label' : this.#placeholder;
    this.#suggest();
  }

  #suggest() {
    const typed = this.#input.value.toLowerCase();
    const found = [...this.#labels, ...this.#names].filter((text) => text.toLowerCase().includes(typed));
    fill(this.#suggestions, found.slice(0, MOST_SUGGESTED).map((value) => h('option', {value})));
  }

  #add() {
    const text = this.#names.includes(this.#input.value) ? this.#input.value : this.#input.value.trim();
    if (!text) return;
    const name = `${this.#prefix}${text.includes('=') && !this.#names.includes(text) ? 'label' : 'device'}`;
    this.#input.value = '';
    go({[name]: [...new Set([...parameters(name), text])], [`${this.#prefix}session`]: null});
  }
}
