// A field for labels. Spaces, commas or semicolons part them; a value may hold those too, unless KEY= follows.

import {h} from './dom.js';
import {labelPairs} from './format.js';

export class LabelsField {
  #given;

  /** @param {Labels} [labels] */
  constructor(labels = {}) {
    this.#given = labelPairs(labels);
    this.element = h('input', {
      name: 'labels',
      value: this.#given.join(' '),
      placeholder: 'build=42 site=lab',
      pattern: '\\s*([^\\s=]+=.*)?',
      title: 'KEY=VALUE, with spaces or commas between',
      spellcheck: 'false',
    });
  }

  pairs() {
    // Left alone, they stay as they are, whatever their values hold.
    if (this.element.value === this.element.defaultValue) return this.#given;
    return this.element.value.replace(/^\s+|[\s,;]+$/g, '').split(/[\s,;]+(?=[^\s,;=]+=)/).filter(Boolean);
  }
}
