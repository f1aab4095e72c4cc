// The pointer and the keyboard on the timeline.

import {go, parameter} from './address.js';
import {fill, h} from './dom.js';
import {counted, formatValue} from './format.js';
import * as address from './timeline_address.js';
import {formatMicros} from './timeline_paint.js';
import {describeSeries} from './tracks.js';

/**
 * @typedef {import('./timeline_address.js').Span} Span
 * @typedef {import('./timeline_board.js').Board} Board
 * @typedef {{board: Board, readout: HTMLElement, move: (view: Span) => void, signal: AbortSignal}} Controls
 */

export const HINT = 'W S or Ctrl + wheel zoom · A D or Shift + drag move · click for details · drag to select';
const LEAST_DRAG_PIXELS = 5;
const KEY_ZOOM = 1.5;
const KEY_MOVE = 0.15;
const WHEEL_PIXELS_PER_DOUBLING = 250;
const NOTHING_CHOSEN = {
  pick: null,
  state: null,
  select: null,
  at: null
};

/**
 * @param {Span} view
 * @param {number} factor
 * @param {number} fixed The fraction of the width that stays in place.
 */
function stretched({from, to}, factor, fixed) {
  const start = from + (to - from) * fixed * (1 - factor);
  return {from: start, to: start + (to - from) * factor};
}

/**
 * @param {Span} view
 * @param {number} fraction
 */
function shifted({from, to}, fraction) {
  return {from: from + (to - from) * fraction, to: to + (to - from) * fraction};
}

/**
 * @param {Board} board
 * @param {number} x
 * @param {number} y
 * @returns {Child}
 */
function describePlace(board, x, y) {
  const [{content, mark}, time] = [board.find(x, y), board.scale.timeAt(x)];
  if (mark && content?.marks) {
    const [, length, , name, rows, isUnfinished] = mark;
    return [
      h('strong', {}, content.marks.names[name]), length > 0 && ` ${formatValue(length, 'nanoseconds')}`,
      isUnfinished > 0 && ', and never ended', rows > 1 && ` · and ${counted(rows - 1, 'more', 'more')} here`
    ];
  }
  return [
    formatMicros(time), content?.curves?.map(({labels, unit, points, goesOn}) => {
      const point = points.filter(([start]) => start <= time).pop();
      const isKnown =
          point && (goesOn || point !== points[points.length - 1] || x - board.scale.xOf(point[0]) < LEAST_DRAG_PIXELS);
      return isKnown && [` · ${describeSeries(labels, '').title} `, h('strong', {}, formatValue(point[3], unit))];
    })
  ];
}

/**
 * A row, or else the moment.
 * @param {Board} board
 * @param {number} x
 * @param {number} y
 */
function pickAt(board, x, y) {
  const {row, content, mark} = board.find(x, y);
  if (!mark || !row?.lane || !content?.marks)
    return go({...NOTHING_CHOSEN, at: address.secondsText(board.scale.timeAt(x))});
  const [offset, length, , name, , isUnfinished] = mark;
  const [start, kind] = [content.marks.origin + Math.round(offset / 1000), address.kindOf(row.lane)];
  const pick = address.pickParameter({start, length: isUnfinished ? null : length, kind, owner: row.lane});
  go({...NOTHING_CHOSEN, pick, state: kind === 'state' ? content.marks.names[name] : null});
}

/**
 * @param {Controls} controls
 * @param {HTMLElement} surface
 * @param {{fraction: number}} pointer
 */
function handlePointer({board, readout, move}, surface, pointer) {
  /** @type {{x: number, view: Span, moves: boolean, hasLeft: boolean} | null} */
  let drag = null;
  const placeOf = (/** @type {MouseEvent} */ event) => {
    const {left, top: upper, width} = board.canvas.getBoundingClientRect();
    return [Math.max(0, Math.min(width, event.clientX - left)), event.clientY - upper];
  };
  const endDrag = () => {
    [drag, board.dragged] = [null, null];
    board.draw();
  };

  surface.addEventListener('pointerdown', (event) => {
    if (event.button === 2) return;
    const moves = event.shiftKey || event.button === 1 || event.pointerType === 'touch' || surface === board.axis;
    drag = {x: placeOf(event)[0], view: board.view, moves, hasLeft: false};
    surface.setPointerCapture(event.pointerId);
  });
  surface.addEventListener('pointermove', (event) => {
    const [x, y] = placeOf(event);
    pointer.fraction = x / board.scale.width;
    if (!drag) return surface === board.canvas && fill(readout, describePlace(board, x, y));
    drag.hasLeft ||= Math.abs(x - drag.x) >= LEAST_DRAG_PIXELS;
    if (!drag.hasLeft) return;
    if (drag.moves) return move(shifted(drag.view, (drag.x - x) / board.scale.width));
    board.dragged = {from: board.scale.timeAt(Math.min(x, drag.x)), to: board.scale.timeAt(Math.max(x, drag.x))};
    fill(readout, formatValue(1000 * (board.dragged.to - board.dragged.from), 'nanoseconds'));
    board.draw();
  });
  surface.addEventListener('pointerup', (event) => {
    const [x, y] = placeOf(event);
    if (board.dragged) go({...NOTHING_CHOSEN, select: address.selectParameter(board.dragged)});
    else if (drag && !drag.hasLeft && surface === board.canvas) pickAt(board, x, y);
    endDrag();
  });
  surface.addEventListener('pointercancel', endDrag);
  surface.addEventListener('pointerleave', () => {
    pointer.fraction = 0.5;
    fill(readout, HINT);
  });
  surface.addEventListener('wheel', (event) => {
    const across = event.shiftKey ? event.deltaX + event.deltaY : event.deltaX;
    if (event.ctrlKey || event.metaKey || (surface === board.axis && !across))
      move(stretched(
          board.view, 2 ** (event.deltaY / WHEEL_PIXELS_PER_DOUBLING), placeOf(event)[0] / board.scale.width));
    else if (event.shiftKey || Math.abs(across) > Math.abs(event.deltaY))
      move(shifted(board.view, across / board.scale.width));
    else return;
    event.preventDefault();
  }, {passive: false});
}

/** @param {Controls} controls */
export function handleTimelineInput(controls) {
  const {board, move, signal} = controls;
  const pointer = {fraction: 0.5};
  for (const surface of [board.canvas, board.axis]) handlePointer(controls, surface, pointer);
  // Wherever the focus is, as in other trace viewers. By the key's place, so that they work with any layout.
  window.addEventListener('keydown', (event) => {
    const isTaken = event.target instanceof Element && event.target.closest('input, textarea, select, dialog, details');
    if (isTaken || !board.element.isConnected || event.ctrlKey || event.metaKey || event.altKey) return;
    const picked = address.chosenPick();
    switch (event.code) {
      case 'KeyW': move(stretched(board.view, 1 / KEY_ZOOM, pointer.fraction)); break;
      case 'KeyS': move(stretched(board.view, KEY_ZOOM, pointer.fraction)); break;
      case 'KeyA': move(shifted(board.view, -KEY_MOVE)); break;
      case 'KeyD': move(shifted(board.view, KEY_MOVE)); break;
      case 'KeyF': move(picked ? address.spanAround(picked) : address.chosenSelection() ?? board.view); break;
      case 'Escape':
        if (Object.keys(NOTHING_CHOSEN).some(parameter)) go(NOTHING_CHOSEN);
        break;
      default: return;
    }
    event.preventDefault();
  }, {signal});
}
