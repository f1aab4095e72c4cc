// The way from a moment that was marked on a chart to the timeline, and to the sessions that hold it.

import {adjust, linkTo, linkWith, parameter, parameters} from './address.js';
import {list} from './api.js';
import {CHART_BUCKETS} from './chart.js';
import {iconButton, linkButton} from './controls.js';
import {fill, h} from './dom.js';
import {traceButton} from './download.js';
import {formatTime, sessionName} from './format.js';
import {Panel} from './panel.js';
import {parseTime, rangeBetween, rangeParameters, roundStep} from './time_range.js';

/**
 * Those that hold the time, or else the nearest: a bucket can start just before its session.
 * @param {Session[]} sessions
 * @param {number} time
 */
function nearestSessions(sessions, time) {
  const distance = (/** @type {Session} */ {start, end}) => Math.max(0, Number(start) - time, time - Number(end));
  const least = Math.min(...sessions.map(distance));
  return sessions.filter((session) => distance(session) === least);
}

/**
 * @param {Session} session
 * @param {number} at
 */
function sessionRow(session, at) {
  const name = sessionName(session);
  const href =
      linkTo('session', {id: name, tab: 'charts', at, process: parameters('process'), track: parameter('track')});
  return h('div', {class: 'row spread'}, h('span', {class: 'clipped'}, 'in session ', h('a', {href}, session.id)),
      traceButton(session));
}

/**
 * @param {import('./page.js').Page} page
 * @param {Query} scope
 */
export function momentBar(page, scope) {
  const sessions = new Panel(page, null);
  const [label, zoom] = [h('strong'), h('span')];
  const element = h('aside', {'class': 'moment', 'aria-label': 'Marked moment', 'hidden': true}, label,
      sessions.element, zoom, iconButton('close', 'Remove the mark', () => adjust({at: null})));

  /** @param {import('./time_range.js').TimeRange} range */
  async function load(range) {
    const at = parseTime(parameter('at'));
    element.hidden = at === null;
    if (at === null) return;
    fill(label, formatTime(at, range.to - range.from < 60 ? 0.001 : 1));
    const minute = range.to - range.from > 180 ? rangeParameters(rangeBetween(at - 60, at + 60)) : {};
    fill(zoom, linkButton('Show it on the timeline', linkWith({...minute, tab: 'timeline'})));
    if (scope.session) return;
    const query = {...scope, ...rangeParameters(rangeBetween(at, at + roundStep(range, CHART_BUCKETS)))};
    await sessions.load(query, (signal) => list('sessions', query, signal), (answer) => {
      const nearest = nearestSessions(answer.sessions, at);
      // A click marks the start of a bucket, which on a long range may be well before its data.
      if (Number(nearest[0]?.start) > at) adjust({at: nearest[0].start});
      return nearest.length ? nearest.map((session) => sessionRow(session, at)) : 'No session holds this moment.';
    });
  }
  return {element, load};
}
