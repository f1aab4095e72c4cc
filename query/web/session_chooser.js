// The devices, labels and time that the flame graph and SQL views are about.

import {chosenSessions, parameter} from './address.js';
import {list} from './api.js';
import {h} from './dom.js';
import {labelPairs} from './format.js';
import {Panel} from './panel.js';
import {RangePicker, RECENT_OR_ALL} from './range_picker.js';
import {ScopePicker} from './scope_picker.js';
import {ALL_TIME, chosenRange, defaultRange, presetRange} from './time_range.js';

/** @param {import('./page.js').Page} page */
export function sessionChooser(page) {
  const scope = new ScopePicker('Devices and labels', 'All devices. Type a name, or a label such as build=42');
  const picker = new RangePicker(RECENT_OR_ALL);
  const controls = h('div', {class: 'form-row'}, scope.element, picker.element);
  const panel = new Panel(page, null);

  /** Resolves to undefined if the devices could not be listed. */
  async function sync() {
    const answer = await panel.load('devices', (signal) => list('devices', {}, signal), () => controls);
    if (!answer) return undefined;
    const sessions = chosenSessions();
    const isChosen = (/** @type {Device} */ {name, labels}) => 'device' in sessions &&
        (!sessions.device.length || sessions.device.includes(name)) &&
        sessions.label.every((pair) => labelPairs(labels).includes(pair));
    const range =
        chosenRange() ?? (parameter('session') ? presetRange(ALL_TIME) : defaultRange(answer.devices.filter(isChosen)));
    scope.show(answer.devices);
    picker.show(range);
    return {sessions, range, devices: answer.devices};
  }
  return {element: panel.element, sync};
}
