// The timeline's rows, with their names and the axis. Only those on the screen exist, and only they are fetched.

import {go, parameter, parameters} from './address.js';
import {COLORS} from './chart.js';
import {fill, h} from './dom.js';
import {formatDay} from './format.js';
import {icon} from './icons.js';
import {parseTime} from './time_range.js';
import {chosenPick, chosenSelection, toMicros} from './timeline_address.js';
import {LEVEL_HEIGHT, PADDING, Painter, Scale} from './timeline_paint.js';
import {holdsPick, isSearchedFor} from './timeline_rows.js';

/**
 * @typedef {import('./timeline_address.js').Span} Span
 * @typedef {import('./timeline_rows.js').Row} Row
 * @typedef {{row: Row, y: number, height: number}} Placed
 */

const HEADING_HEIGHT = 26;
const COUNTER_HEIGHT = 46;
const REACH_PIXELS = 4;
const KEYS = 'Timeline. W and S zoom, A and D move, F fits what is picked or selected, and Escape lets go of it.';

/** @param {import('./timeline_rows.js').Group} group */
function toggle({key, isOpen}) {
  const others = (/** @type {string} */ name) => parameters(name).filter((each) => each !== key);
  go({open: [...others('open'), ...isOpen ? [] : [key]], closed: [...others('closed'), ...isOpen ? [key] : []]});
}

/** @param {Placed} placed */
function nameOf({row: {title, detail, group, key}, y, height}) {
  const style = {top: `${y}px`, height: `${height}px`};
  const text = h('span', {class: 'clipped', title}, title, detail && h('span', {class: 'caption'}, ` ${detail}`));
  if (!group) return h('div', {class: 'lane-name', style}, text);
  return h('button', {
    'type': 'button',
    'class': 'lane-name heading',
    'aria-expanded': String(group.isOpen),
    'data-key': key,
    style,
    'onclick': () => toggle(group)
  },
      icon(group.isOpen ? 'down' : 'later'), text);
}

export class Board extends EventTarget {
  /** @type {Span} */
  view = {from: 0, to: 1};
  /** @type {Span[]} */
  recorded = [];
  /** @type {Span | null} What is being selected. */
  dragged = null;
  /** @type {Map<string, import('./timeline_data.js').Content>} */
  #contents = new Map();
  /** @type {Map<string, number>} They only grow, so that rows do not jump as the user zooms. */
  #levels = new Map();
  /** @type {Row[]} */
  #rows = [];
  /** @type {Placed[]} */
  #placed = [];
  #frame = 0;
  #day = h('span', {class: 'caption'});
  #names = h('div', {class: 'lane-names'});
  axis = h('canvas', {class: 'lane-axis'});
  canvas = h('canvas', {'class': 'lane-canvas', 'tabindex': 0, 'role': 'application', 'aria-label': KEYS});
  scroller = h('div', {class: 'lanes'}, this.#names, this.canvas);
  element = h('div', {class: 'board'}, h('div', {class: 'lanes-head'}, this.#day, this.axis), this.scroller);

  /**
   * It sends `change` when other rows or times are on the screen.
   * @param {AbortSignal} lifetime
   */
  constructor(lifetime) {
    super();
    const sizes = new ResizeObserver(() => this.change());
    sizes.observe(this.canvas);
    const themes = new MutationObserver(() => this.draw());
    themes.observe(document.documentElement, {attributeFilter: ['data-theme']});
    matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => this.draw(), {signal: lifetime});
    lifetime.addEventListener('abort', () => [sizes, themes].forEach((observer) => observer.disconnect()));
    this.scroller.addEventListener('scroll', () => this.change());
  }

  get scale() {
    return new Scale(this.view, this.canvas.clientWidth);
  }

  /** @param {import('./timeline_rows.js').Group[]} groups */
  setGroups(groups) {
    this.#rows = groups.flatMap((group) => [{key: group.key, title: group.title, detail: group.detail, group},
                                    ...group.isOpen ? group.rows : []]);
    this.#layOut();
  }

  /** @param {Map<string, import('./timeline_data.js').Content>} contents */
  setContents(contents) {
    this.#contents = contents;
    for (const [key, {marks}] of contents) {
      const levels = marks?.marks.reduce((most, mark) => Math.max(most, mark[2] + 1), 0) ?? 0;
      this.#levels.set(key, Math.max(levels, this.#levels.get(key) ?? 0));
    }
    this.#layOut();
    this.draw();
  }

  #layOut() {
    let bottom = 0;
    this.#placed = this.#rows.map((row) => {
      const levels = Math.max(row.lane?.levels ?? 0, this.#levels.get(row.key) ?? 0);
      const height = row.group ? HEADING_HEIGHT : (row.lane ? levels * LEVEL_HEIGHT + 2 * PADDING : COUNTER_HEIGHT);
      return {row, y: (bottom += height) - height, height};
    });
    this.scroller.style.setProperty('--height', `${bottom}px`);
  }

  /** Those on the screen. */
  shown() {
    const {scrollTop, clientHeight} = this.scroller;
    return this.#placed.filter(({y, height}) => y + height > scrollTop && y < scrollTop + clientHeight);
  }

  /**
   * Scrolls the first such row onto the screen. Returns whether there is one.
   * @param {(row: Row) => boolean} isIt
   */
  reveal(isIt) {
    const placed = this.#placed.find(({row}) => isIt(row));
    const {scrollTop, clientHeight} = this.scroller;
    if (placed &&
        (placed.y < scrollTop || placed.y + Math.min(placed.height, 3 * LEVEL_HEIGHT) > scrollTop + clientHeight))
      this.scroller.scrollTop = placed.y - clientHeight / 3;
    return Boolean(placed);
  }

  /**
   * What is at a place on the canvas.
   * @param {number} x
   * @param {number} y
   */
  find(x, y) {
    const depth = y + this.scroller.scrollTop;
    const placed = this.#placed.find((each) => depth < each.y + each.height);
    const content = placed && this.#contents.get(placed.row.key);
    const [scale, marks] = [this.scale, content?.marks];
    if (!placed || !marks) return {row: placed?.row, content};
    const level = Math.max(0, Math.floor((depth - placed.y - PADDING) / LEVEL_HEIGHT));
    const distanceOf = (/** @type {Mark} */ mark) => {
      const [left, right] = scale.edgesOf(marks, mark);
      return Math.max(0, left - x, x - right);
    };
    const near = marks.marks.filter((mark) => mark[2] === level && distanceOf(mark) <= REACH_PIXELS);
    return {row: placed.row, content, mark: near.sort((a, b) => distanceOf(a) - distanceOf(b)).shift()};
  }

  change() {
    this.draw();
    this.dispatchEvent(new Event('change'));
  }

  /** With the next frame. Until what is being fetched has come, it stretches what it has. */
  draw() {
    this.#frame ||= requestAnimationFrame(() => {
      this.#frame = 0;
      if (this.canvas.clientWidth) this.#paint();
    });
  }

  #paint() {
    const [scale, height, shown] = [this.scale, this.canvas.clientHeight, this.shown()];
    fill(this.#names, shown.map(nameOf));
    fill(this.#day, formatDay(this.view.from / 1e6));
    new Painter(this.axis, scale).grid(this.axis.clientHeight, true);
    const painter = new Painter(this.canvas, scale);
    painter.grid(height, false);
    const search = parameter('search').toLowerCase();
    const onScreen = shown.map(
        (placed) => ({...placed, y: placed.y - this.scroller.scrollTop, ...this.#contents.get(placed.row.key)}));
    for (const {row, curves, y, height: own} of onScreen)
      painter.curves(curves ?? [], y, own, Boolean(row.counter?.isMagnified));
    painter.gaps(this.recorded, height);
    for (const {row, y, height: own, marks} of onScreen) {
      painter.row(y, own, Boolean(row.group));
      if (!row.lane || !marks) continue;
      const isLaneFound = isSearchedFor(row.lane);
      painter.marks(row.lane, marks, y, (name) => isLaneFound || name.toLowerCase().includes(search));
    }
    for (const {row, y, marks} of onScreen) {
      if (marks && holdsPick(row)) outlinePick(painter, scale, marks, y);
    }
    const [selection, at] = [this.dragged ?? chosenSelection(), parseTime(parameter('at'))];
    if (selection) painter.band(selection, height, COLORS[0]);
    if (at !== null) painter.band({from: toMicros(at), to: toMicros(at)}, height, COLORS[3]);
  }
}

/**
 * @param {Painter} painter
 * @param {Scale} scale
 * @param {import('./timeline_data.js').Marks} marks
 * @param {number} y
 */
function outlinePick(painter, scale, marks, y) {
  const picked = chosenPick();
  if (!picked) return;
  const start = (picked.start - marks.origin) * 1000;
  const found =
      marks.marks.find((mark) => Math.abs(mark[0] - start) < 2000 && (mark[5] ? null : mark[1]) === picked.length);
  // A longer row may stand for it.
  const mark = found ?? [start, picked.length ?? 0, 0, 0, 1, 0];
  painter.outline(scale.edgesOf(marks, mark), y, mark[2]);
}
