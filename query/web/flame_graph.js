// Draws a tree of calls, callers above callees. The parameter `zoom` is the path to the call that fills the width.

import {go} from './address.js';
import {fill, h} from './dom.js';
import {pathOf} from './flame_tree.js';
import {formatShare, formatValue} from './format.js';

/**
 * @typedef {import('./flame_tree.js').Call} Call
 * @typedef {{call: Call, depth: number, left: number, width: number}} Box Lengths are fractions of the graph's width.
 * @typedef {object} Look
 * @property {string} unit
 * @property {number} total
 * @property {number | null} baselineTotal Set in a comparison.
 * @property {number} factor What the baseline is multiplied by for the colours and the order, and never for a figure.
 * @property {string} search
 */

// Narrower boxes could not be seen or hit, and would only slow the page.
const LEAST_WIDTH = 0.002;
const LEAST_LABELLED_WIDTH = 0.02;
const HINT = 'Click a frame to zoom in, and one above it to zoom out. Arrow keys move between frames.';

/** @param {Call} top */
function layOut(top) {
  /** @type {Box[]} */
  const boxes = [];
  for (let caller = top.parent; caller; caller = caller.parent) {
    boxes.unshift({call: caller, depth: pathOf(caller).length, left: 0, width: 1});
  }
  /**
   * @param {Call} call
   * @param {number} depth
   * @param {number} left
   */
  function place(call, depth, left) {
    const width = call.value / top.value;
    if (!(width >= LEAST_WIDTH)) return;
    boxes.push({call, depth, left, width});
    let next = left;
    for (const callee of [...call.children.values()].sort((a, b) => b.value - a.value)) {
      place(callee, depth + 1, next);
      next += callee.value / top.value;
    }
  }
  place(top, boxes.length, 0);
  return boxes;
}

/**
 * A hue that follows from the name; or in a difference, red for more and blue for less, the stronger the larger.
 * @param {Call} call
 * @param {Look} look
 */
function colorOf({name, value, baseline}, {baselineTotal, factor}) {
  if (baselineTotal === null) {
    const hash = [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7);
    return {'--hue': String(10 + hash % 30), '--strength': String(0.55 + (hash % 7) / 20)};
  }
  const change = (value - baseline * factor) / Math.max(value, baseline * factor);
  return {'--hue': change > 0 ? '4' : '217', '--strength': Math.min(1, 1.6 * Math.abs(change)).toFixed(2)};
}

/**
 * @param {Call} call
 * @param {Look} look
 */
function describeCost({value, baseline}, {unit, total, baselineTotal}) {
  const cost = `${formatValue(value, unit)}, ${formatShare(value / total)} of all`;
  if (baselineTotal === null) return cost;
  if (!baseline) return `${cost}; not in the baseline`;
  return `${cost}; in the baseline ${formatValue(baseline, unit)}, ${formatShare(baseline / baselineTotal)}`;
}

/**
 * @param {Box[]} boxes Callers before callees, and left to right.
 * @param {Box} box
 * @param {string} key
 */
function neighbour(boxes, box, key) {
  const row = boxes.filter((each) => each.depth === box.depth);
  switch (key) {
    case 'ArrowUp': return boxes.find((each) => each.call === box.call.parent) ?? box;
    case 'ArrowDown': return boxes.find((each) => each.call.parent === box.call) ?? box;
    case 'ArrowLeft': return row[row.indexOf(box) - 1] ?? box;
    case 'ArrowRight': return row[row.indexOf(box) + 1] ?? box;
    default: return undefined;
  }
}

export class FlameGraph {
  #frames = h('div', {'class': 'flame', 'role': 'group', 'aria-label': 'Flame graph'});
  #readout = h('p', {class: 'flame-readout'});
  element = h('div', {}, this.#readout, h('div', {class: 'flame-scroller'}, this.#frames));

  constructor() {
    this.#frames.addEventListener('pointerleave', () => fill(this.#readout, HINT));
  }

  /**
   * @param {Call} top
   * @param {Look} look
   */
  show(top, look) {
    const boxes = layOut(top);
    const frames = boxes.map((box) => this.#frameOf(box, top, look));
    frames.forEach((frame, index) => frame.addEventListener('keydown', (event) => {
      const next = neighbour(boxes, boxes[index], event.key);
      if (!next) return;
      event.preventDefault();
      frames[boxes.indexOf(next)].focus();
    }));
    const hadFocus = this.#frames.contains(document.activeElement);
    this.#frames.style.setProperty('--rows', String(boxes.reduce((rows, box) => Math.max(rows, box.depth + 1), 0)));
    this.#frames.replaceChildren(...frames);
    fill(this.#readout, HINT);
    if (hadFocus) frames.find((frame) => frame.tabIndex === 0)?.focus({preventScroll: true});
    return this.element;
  }

  /**
   * @param {Box} box
   * @param {Call} top
   * @param {Look} look
   */
  #frameOf({call, depth, left, width}, top, look) {
    const cost = describeCost(call, look);
    const describe = () => fill(this.#readout, h('strong', {}, call.name), ` ${cost}`, call.file && ` · ${call.file}`);
    const isFaded =
        look.search ? !call.name.toLowerCase().includes(look.search.toLowerCase()) : depth < pathOf(top).length;
    return h('button', {
      'type': 'button',
      'class': isFaded ? 'frame faded' : 'frame',
      'tabindex': call === top ? 0 : -1,
      'aria-label': `${call.name}: ${cost}`,
      'style': {'left': `${100 * left}%`, 'width': `${100 * width}%`, '--depth': String(depth), ...colorOf(call, look)},
      'onclick': () => go({zoom: pathOf(call)}),
      'onpointerenter': describe,
      'onfocus': describe,
    },
        width >= LEAST_LABELLED_WIDTH && call.name);
  }
}
