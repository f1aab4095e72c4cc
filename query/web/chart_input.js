// The pointer and the keyboard on a chart. Zooming and marking change the address, which all charts follow.

import {adjust, go} from './address.js';
import {h} from './dom.js';
import {rangeBetween, rangeParameters, zoomed} from './time_range.js';

const LEAST_DRAG_PIXELS = 5;
const SAMPLES_PER_LEAP = 10;

/** @param {import('./chart.js').Chart} chart */
function handlePointer(chart) {
  const {surface, cursor} = chart;
  const selection = h('div', {class: 'chart-selection', hidden: true});
  surface.append(selection);
  /** @type {number | null} */
  let start = null;

  const pixelOf = (/** @type {PointerEvent} */ event) =>
      Math.max(0, Math.min(surface.clientWidth, event.clientX - surface.getBoundingClientRect().left));
  const timeAt = (/** @type {number} */ pixel) =>
      chart.range.from + (chart.range.to - chart.range.from) * pixel / surface.clientWidth;
  const endDrag = () => {
    start = null;
    selection.hidden = true;
  };

  surface.addEventListener('pointerdown', (event) => {
    if (event.button !== 0) return;
    start = pixelOf(event);
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener('pointermove', (event) => {
    const pixel = pixelOf(event);
    cursor.moveTo(timeAt(pixel));
    if (start === null) return;
    selection.hidden = false;
    Object.assign(selection.style, {left: `${Math.min(start, pixel)}px`, width: `${Math.abs(pixel - start)}px`});
  });
  surface.addEventListener('pointerup', (event) => {
    if (start === null) return;
    const [left, right] = [start, pixelOf(event)].sort((a, b) => a - b);
    endDrag();
    if (right - left < LEAST_DRAG_PIXELS) adjust({at: chart.sampleTime(timeAt(left))});
    else go(rangeParameters(rangeBetween(timeAt(left), timeAt(right))));
  });
  surface.addEventListener('pointercancel', endDrag);
  surface.addEventListener('pointerleave', () => cursor.moveTo(null));
}

/** @param {import('./chart.js').Chart} chart */
function handleKeys(chart) {
  const {surface, cursor} = chart;
  surface.addEventListener('keydown', (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const time = cursor.time ?? chart.range.to;
    const samples = event.shiftKey ? SAMPLES_PER_LEAP : 1;
    switch (event.key) {
      case 'ArrowLeft': cursor.moveTo(chart.sampleTime(time, -samples)); break;
      case 'ArrowRight': cursor.moveTo(chart.sampleTime(time, samples)); break;
      case 'Home': cursor.moveTo(chart.sampleTime(chart.range.from)); break;
      case 'End': cursor.moveTo(chart.sampleTime(chart.range.to)); break;
      case 'Enter': adjust({at: chart.sampleTime(time)}); break;
      case 'Escape': adjust({at: null}); break;
      case '+':
      case '=': go(rangeParameters(zoomed(chart.range, 1 / 3, cursor.time ?? undefined))); break;
      case '-': go(rangeParameters(zoomed(chart.range, 3))); break;
      default: return;
    }
    event.preventDefault();
  });
  surface.addEventListener('blur', () => cursor.moveTo(null));
}

/** @param {import('./chart.js').Chart} chart */
export function handleChartInput(chart) {
  handlePointer(chart);
  handleKeys(chart);
}
