// From a leak to its cause: when it began, what changed in the process then, and where else it leaks.

import {leavingTab, linkWith, parameter} from './address.js';
import {changePanels, timesAround} from './cause_changes.js';
import {elsewherePanel} from './cause_elsewhere.js';
import {Cursor} from './chart.js';
import {linkButton} from './controls.js';
import {fill, h} from './dom.js';
import {flamePanel} from './flame_panel.js';
import {processPanel} from './process_panel.js';
import {parseTime} from './time_range.js';
import {chosenProcess} from './tracks.js';

/** @typedef {import('./process_panel.js').History} History */

const LONGEST_WINDOW_SECONDS = 600;
// A fit may put the start a sample or two late, and what caused it must not count as before.
const MARGIN_INTERVALS = 2;

/**
 * Around the moment that the user has marked, or else the start of the rise.
 * @param {History} history
 */
function windowsOf({rise, life, interval}) {
  const marked = parseTime(parameter('at'));
  const onset = marked ?? (rise && Math.max(life.from, rise.from - MARGIN_INTERVALS * interval));
  if (onset === null || onset >= life.to) return null;
  const end = marked === null && rise ? rise.to : life.to;
  const length = Math.min(end - onset, Math.max(LONGEST_WINDOW_SECONDS, 5 * MARGIN_INTERVALS * interval));
  return {from: Math.min(onset, Math.max(life.from, onset - length)), onset, to: onset + length};
}

/**
 * @param {import('./page.js').Page} page
 * @param {string} device
 */
export function causeTab(page, device) {
  /** @type {{history?: History}} */
  const found = {};
  const process = processPanel({page, cursor: new Cursor(), scope: {device}}, (history) => found.history = history);
  const [changes, elsewhere, flame] = [changePanels(page, device), elsewherePanel(page, device), flamePanel(page)];
  const actions = h('div', {class: 'row spread'});
  const around = h('div', {class: 'stack', hidden: true}, changes.elements);
  elsewhere.element.hidden = flame.element.hidden = true;

  /** @type {import('./layout.js').TabContent['load']} */
  async function load(range, source) {
    delete found.history;
    await process.load(range, source);
    const [{history}, chosen] = [/** @type {{history?: History}} */ (found), chosenProcess()];
    const windows = history && chosen?.pid && windowsOf(history);
    around.hidden = !windows;
    flame.element.hidden ||= !windows;
    if (!history || !chosen) {
      elsewhere.element.hidden = true;
      return fill(actions);
    }
    const loads = [elsewhere.load(chosen.track, history, range)];
    const hint = h('span', {class: 'caption'}, 'Click the chart to compare around another moment.');
    fill(actions, hint);
    if (windows && chosen.pid) {
      const {from, onset, to} = windows;
      const at = parseTime(parameter('at')) ?? history.rise?.from ?? onset;
      const shown = timesAround(at, windows);
      fill(actions,
          linkButton('Show its start on the timeline', linkWith({...leavingTab(), tab: 'timeline', at, ...shown})),
          hint);
      const stacks = (/** @type {number} */ start, /** @type {number} */ end) =>
          ({device, pid: chosen.pid, from: start.toFixed(6), to: end.toFixed(6)});
      loads.push(changes.load(chosen.pid, windows).then(() => {}),
          flame.load(stacks(onset, to), onset > from ? stacks(from, onset) : null)
              .then((hasStacks) => void (flame.element.hidden = !hasStacks)));
    }
    await Promise.all(loads);
  }
  return {
    element: h('div', {class: 'stack'}, process.element, actions, around, elsewhere.element, flame.element),
    load
  };
}
