// One capture, or one stretch of an agent's run.

import {linkTo, parameter} from './address.js';
import {getSchema, getSession} from './api.js';
import {now} from './clock.js';
import {labelChips, linkButton} from './controls.js';
import {fill, h} from './dom.js';
import {downloadMenu} from './download.js';
import {flameTab} from './flame_panel.js';
import {formatDuration, formatSpan} from './format.js';
import {pageHead, pageTitle, tabSet} from './layout.js';
import {Panel} from './panel.js';
import {RangePicker} from './range_picker.js';
import {lossNotice, sessionBadge, sessionDetails} from './session_details.js';
import {notice} from './states.js';
import {ALL_TIME, chosenRange, rangeBetween, rangeParameters} from './time_range.js';
import {timeline} from './timeline.js';

/**
 * @param {string} name
 * @param {AbortSignal} signal
 */
async function findSession(name, signal) {
  const [session, schema] = await Promise.all([getSession(name, {}, signal), getSchema(signal)]);
  return {...session, meanings: schema.losses};
}

/** @param {Session} session */
function spanOf({start, end, last_received: received}) {
  return {...rangeBetween(start ?? received, end ?? received), asOf: received};
}

/**
 * @param {import('./page.js').Page} page
 * @returns {View}
 */
export function sessionView(page) {
  const name = parameter('id');
  const body = new Panel(page, null);
  const picker = new RangePicker([['', 'The whole session']]);
  const details = sessionDetails(page);
  const [facts, notices] = [h('div', {class: 'facts'}), h('div', {class: 'stack'})];
  const crumbs = h('nav', {'class': 'crumbs', 'aria-label': 'Path'}, h('a', {href: linkTo('')}, 'Fleet'));
  const actions = h('div', {class: 'row', hidden: true}, linkButton('Query with SQL', linkTo('sql', {session: name})),
      downloadMenu(name));
  const tabs = tabSet([
    {name: 'timeline', title: 'Timeline', content: timeline(page, {session: name})},
    {name: 'flame', title: 'Flame graph', content: flameTab(page, {session: name})},
    {name: 'details', title: 'Details', content: details},
  ]);
  const toolbar = h('div', {class: 'toolbar'}, tabs.bar, picker.element);
  let isSettled = false;

  /** @param {Awaited<ReturnType<typeof findSession>>} session */
  function describe(session) {
    const span = spanOf(session);
    fill(crumbs, h('a', {href: linkTo('')}, 'Fleet'),
        h('a', {href: linkTo('device', {name: session.device, ...rangeParameters(span)})}, session.device));
    fill(facts, sessionBadge(session),
        session.start !== null && `${formatSpan(span)} · ${formatDuration(span.to - span.from)}`,
        labelChips(session.labels, (label) => linkTo('', {label})));
    fill(notices, lossNotice(session, session.meanings),
        session.anchor === 'receipt' &&
            notice('info', 'This capture has no wall time, so it is shown as starting when it arrived.'));
    details.show(session);
  }

  async function update() {
    const {content} = tabs.sync();
    const session =
        await body.load(now(), (signal) => findSession(name, signal), () => [notices, toolbar, content.element]);
    if (!session) return;
    isSettled = session.state === 'closed' && session.complete;
    actions.hidden = false;
    describe(session);
    const chosen = chosenRange();
    const range = chosen && chosen.preset !== ALL_TIME ? chosen : spanOf(session);
    picker.element.hidden = content === details;
    picker.show(range, session.state === 'open' && !chosen && isLive());
    await content.load(range);
  }

  const isLive = () => !isSettled && parameter('tab') !== 'flame';
  const head = pageHead([crumbs, pageTitle(name.split('@')[0] || 'Session'), facts], actions);
  return {element: h('div', {class: 'stack'}, head, page.notices, body.element), update, isLive};
}
