// Paints the timeline's axis and rows on a canvas.

import {COLORS, GREY} from './chart.js';
import {formatClock, formatValue} from './format.js';
import {timeTicks} from './ticks.js';

/**
 * @typedef {import('./timeline_address.js').Span} Span
 * @typedef {import('./timeline_data.js').Marks} Marks
 */

export const LEVEL_HEIGHT = 18;
export const PADDING = 2;
// The server is asked for one mark for so many pixels.
export const MARK_PIXELS = 2;
const LEAST_LABELLED_PIXELS = 24;
const PIXELS_PER_FINE_TICK = 150;
const STATE_COLORS = new Map([['Running', '#22a986'], ['R', '#a9c95a'], ['R+', '#a9c95a']]);
const LEVEL_COLORS = new Map([['F', '#e0584b'], ['E', '#e0584b'], ['W', '#f08c2e']]);

/**
 * @param {Lane} lane
 * @param {string} name
 */
function colorOf({kind, level}, name) {
  if (kind === 'state') return STATE_COLORS.get(name) ?? '#f08c2e';
  if (kind === 'log') return LEVEL_COLORS.get(String(level)) ?? GREY;
  if (kind === 'frame') return name === 'Frame' ? '#22a986' : '#e0584b';
  // Names that differ only in a number are one thing.
  const hash = [...name.replace(/\d+/g, '')].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 9973, 7);
  return `hsl(${hash * 47 % 360} 58% ${66 + hash % 3 * 4}%)`;
}

/** Between times and places on a canvas of that width. */
export class Scale {
  /**
   * @param {Span} view
   * @param {number} width
   */
  constructor(view, width) {
    this.view = view;
    this.width = width;
    this.perMicro = width / (view.to - view.from);
  }

  /** @param {number} micros */
  xOf(micros) {
    return (micros - this.view.from) * this.perMicro;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.from + Math.round(x / this.perMicro);
  }

  /**
   * Its left and right edge, as far as they are near the canvas.
   * @param {Marks} marks
   * @param {Mark} mark
   */
  edgesOf({origin}, [start, length, , , rows]) {
    const left = (origin - this.view.from + start / 1000) * this.perMicro;
    const right = left + Math.max(length / 1000 * this.perMicro, rows > 1 || length === 0 ? MARK_PIXELS : 1);
    return [Math.max(left, -2), Math.min(right, this.width + 2)];
  }

  /** Below a millisecond, the clock's digits go on. */
  ticks() {
    const {from, to} = this.view;
    const least = PIXELS_PER_FINE_TICK / this.perMicro;
    if (least > 500)
      return timeTicks(from / 1e6, to / 1e6, this.width * 0.8).map(({v, label}) => ({x: this.xOf(v * 1e6), label}));
    const step = [1, 2, 5, 10, 20, 50, 100, 200].find((each) => each >= least) ?? 500;
    const first = Math.ceil(from / step) * step;
    return Array.from({length: Math.floor((to - first) / step) + 1}, (_, index) => first + index * step)
        .map((time) => ({x: this.xOf(time), label: formatMicros(time)}));
  }
}

/** @param {number} micros */
export function formatMicros(micros) {
  return `${formatClock(Math.floor(micros / 1e6))}.${String(micros % 1e6).padStart(6, '0')}`;
}

export class Painter {
  #pen;
  #scale;
  #ink;

  /**
   * Clears the canvas, and fits it to its size on the screen. Its `color` is that of text, its top border has that of
   * lines, and its bottom border that of times without data.
   * @param {HTMLCanvasElement} canvas
   * @param {Scale} scale
   */
  constructor(canvas, scale) {
    const [width, height] =
        [canvas.clientWidth, canvas.clientHeight].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, {width, height});
    const style = getComputedStyle(canvas);
    this.#ink = {text: style.color, line: style.borderTopColor, blank: style.borderBottomColor};
    this.#scale = scale;
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext('2d'));
    this.#pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    this.#pen.clearRect(0, 0, canvas.clientWidth, canvas.clientHeight);
    this.#pen.font = `11px ${style.fontFamily}`;
    this.#pen.textBaseline = 'middle';
  }

  /**
   * @param {string} color
   * @param {[number, number, number, number]} box
   */
  #fill(color, ...box) {
    this.#pen.fillStyle = color;
    this.#pen.fillRect(...box);
  }

  /**
   * @param {number} height
   * @param {boolean} withLabels
   */
  grid(height, withLabels) {
    for (const {x, label} of this.#scale.ticks()) {
      this.#fill(this.#ink.line, Math.round(x), 0, 1, height);
      this.#pen.fillStyle = this.#ink.text;
      if (withLabels) this.#pen.fillText(label, x + 5, height / 2);
    }
  }

  /**
   * @param {number} y
   * @param {number} height
   * @param {boolean} isHeading
   */
  row(y, height, isHeading) {
    if (isHeading) this.#fill(this.#ink.blank, 0, y, this.#scale.width, height);
    this.#fill(this.#ink.line, 0, y + height - 1, this.#scale.width, 1);
  }

  /**
   * @param {Lane} lane
   * @param {Marks} marks
   * @param {number} y
   * @param {(name: string) => boolean} isFound The others fade.
   */
  marks(lane, marks, y, isFound) {
    const looks = marks.names.map((name) => ({name, color: colorOf(lane, name), opacity: isFound(name) ? 1 : 0.18}));
    for (const mark of marks.marks) {
      const [[left, right], {name, color, opacity}] = [this.#scale.edgesOf(marks, mark), looks[mark[3]]];
      const [upper, width] = [y + PADDING + mark[2] * LEVEL_HEIGHT, right - left];
      if (width <= 0 || upper < -LEVEL_HEIGHT || upper > this.#pen.canvas.height) continue;
      this.#pen.globalAlpha = opacity;
      this.#fill(color, left, upper, width > 4 ? width - 1 : width, LEVEL_HEIGHT - 1);
      if (width >= LEAST_LABELLED_PIXELS) this.#label(name, Math.max(left, 0) + 4, upper + LEVEL_HEIGHT / 2, width - 8);
    }
    this.#pen.globalAlpha = 1;
  }

  /**
   * @param {string} text
   * @param {number} x
   * @param {number} y
   * @param {number} room
   */
  #label(text, x, y, room) {
    const letters = Math.floor(text.length * room / this.#pen.measureText(text).width);
    this.#pen.fillStyle = '#11151c';
    this.#pen.fillText(letters < text.length ? `${text.slice(0, Math.max(1, letters - 1))}…` : text, x, y, room);
  }

  /**
   * @param {import('./timeline_data.js').Curve[]} curves
   * @param {number} y
   * @param {number} height
   * @param {boolean} isMagnified Otherwise from zero, so that noise looks as small as it is.
   */
  curves(curves, y, height, isMagnified) {
    const values = curves.flatMap(({points}) => points).flatMap(([, least, greatest]) => [least, greatest]);
    const [low, high] = [
      values.reduce((a, b) => Math.min(a, b), isMagnified ? Infinity : 0), values.reduce((a, b) => Math.max(a, b), 0)
    ];
    const yOf = (/** @type {number} */ value) => y + height - 2 - (height - 6) * (value - low) / (high - low || 1);
    const pen = this.#pen;
    for (const {points, color, goesOn} of curves) {
      const xs = points.map(([time]) => Math.max(-2, this.#scale.xOf(time)));
      const end = goesOn ? this.#scale.width : xs[xs.length - 1] + MARK_PIXELS;
      pen.beginPath();
      points.forEach(([, least, greatest, last], i) => {
        for (const value of [least, greatest, last]) pen.lineTo(xs[i], yOf(value));
        pen.lineTo(xs[i + 1] ?? end, yOf(last));
      });
      pen.strokeStyle = pen.fillStyle = COLORS[color] ?? GREY;
      pen.stroke();
      pen.lineTo(end, yOf(Math.max(0, low)));
      pen.lineTo(xs[0], yOf(Math.max(0, low)));
      pen.globalAlpha = 0.2 / curves.length;
      pen.fill();
      pen.globalAlpha = 1;
    }
    pen.fillStyle = this.#ink.text;
    if (curves.length)
      pen.fillText([low, high].map((value) => (value ? formatValue(value, curves[0].unit) : 0)).join(' to '), 4,
          y + (isMagnified ? 10 : height - 12));
  }

  /**
   * Covers the times of which nothing is known, so that no line seems to run through them.
   * @param {Span[]} recorded
   * @param {number} height
   */
  gaps(recorded, height) {
    const edges = [
      0, ...recorded.flatMap(({from, to}) => [this.#scale.xOf(from) - 1, this.#scale.xOf(to) + MARK_PIXELS]),
      this.#scale.width
    ];
    for (let i = 0; i < edges.length; i += 2) {
      const [left, right] = [Math.max(0, edges[i]), Math.min(this.#scale.width, edges[i + 1])];
      if (left < right) this.#fill(this.#ink.blank, left, 0, right - left, height);
    }
  }

  /**
   * @param {Span} span
   * @param {number} height
   * @param {string} color
   */
  band({from, to}, height, color) {
    const [left, right] =
        [from, to].map((time) => Math.max(-2, Math.min(this.#scale.width + 2, this.#scale.xOf(time))));
    this.#fill(`${color}28`, left, 0, right - left, height);
    for (const x of [left, right]) this.#fill(color, x, 0, 1, height);
  }

  /**
   * @param {number[]} edges
   * @param {number} y Of its row.
   * @param {number} level
   */
  outline([left, right], y, level) {
    this.#pen.strokeStyle = this.#ink.text;
    this.#pen.lineWidth = 2;
    this.#pen.strokeRect(left, y + PADDING + level * LEVEL_HEIGHT, Math.max(2, right - left - 1), LEVEL_HEIGHT - 1);
    this.#pen.lineWidth = 1;
  }
}
