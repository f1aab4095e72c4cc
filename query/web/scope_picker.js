// Chooses sessions by device and label, which it keeps in the address.

import {go, parameter, parameters} from './address.js';
import {removableChip} from './controls.js';
import {fill, h} from './dom.js';
import {findRows} from './fleet_sql.js';
import {labelPairs} from './format.js';

const MOST_SUGGESTED = 50;
const PAST_LABELS = `SELECT label.key || '=' || label.value AS pair
    FROM (SELECT unnest(map_entries(labels)) AS label, last_received FROM session)
    GROUP BY pair ORDER BY max(last_received) DESC LIMIT 10000`;

export class ScopePicker {
  #prefix;
  #placeholder;
  /** @type {string[]} */
  #names = [];
  /** @type {string[]} */
  #labels = [];
  /** @type {string[] | undefined} Devices have only their latest. These are asked for when the field is first used. */
  #pastLabels;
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
      'onfocus': () => this.#findPastLabels(),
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

  async #findPastLabels() {
    if (this.#pastLabels) return;
    this.#pastLabels = [];
    // Without them, only the suggestions are poorer.
    const answer = await findRows(PAST_LABELS, {}, new AbortController().signal).catch(() => null);
    this.#pastLabels = answer?.found.map(({pair}) => pair);
    this.#suggest();
  }

  #suggest() {
    const typed = this.#input.value.toLowerCase();
    const found = [...new Set([...this.#labels, ...this.#pastLabels ?? [], ...this.#names])].filter(
        (text) => text.toLowerCase().includes(typed));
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
