// One capture, or one stretch of an agent's run.

import {linkTo, parameter} from './address.js';
import {getSchema, getSession} from './api.js';
import {chartsTab} from './charts_tab.js';
import {now} from './clock.js';
import {firstTabChooser} from './contents.js';
import {button, labelChips, linkButton} from './controls.js';
import {fill, h} from './dom.js';
import {downloadMenu} from './download.js';
import {flameTab} from './flame_panel.js';
import {formatDuration, formatSpan} from './format.js';
import {fleetCrumb, pageHead, pageTitle, tabSet} from './layout.js';
import {Panel} from './panel.js';
import {RangePicker} from './range_picker.js';
import {lossNotice, sessionBadge, sessionDetails} from './session_details.js';
import {deleteSession, relabelSession} from './session_edits.js';
import {notice} from './states.js';
import {ALL_TIME, chosenRange, rangeBetween, rangeParameters} from './time_range.js';
import {timelineTab} from './timeline_tab.js';

/**
 * @param {string} name
 * @param {ReturnType<typeof firstTabChooser>} chooseTab
 * @param {AbortSignal} signal
 */
async function findSession(name, chooseTab, signal) {
  const [session, schema] = await Promise.all([getSession(name, {}, signal), getSchema(signal)]);
  return {...session, meanings: schema.losses, firstTab: await chooseTab([session], {}, signal)};
}

/** @param {Session} session */
function spanOf({start, end, last_received: received}) {
  const span = {...rangeBetween(start ?? received, end ?? received), asOf: received};
  // Rounding would leave much of a short one's timeline empty.
  return start !== null && end !== null && end - start > 1e-4 && end - start < 0.1 ?
      {...span, from: Math.floor(start * 1e6 - 1) / 1e6, to: Math.ceil(end * 1e6 + 1) / 1e6} :
      span;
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
  const crumbs = h('nav', {'class': 'crumbs', 'aria-label': 'Path'}, fleetCrumb());
  const chooseTab = firstTabChooser({session: name});
  /** @type {Session | undefined} */
  let shown;
  const reload = () => {
    body.cancel();
    update();
  };
  const downloads = downloadMenu();
  const relabel = button('Relabel', () => shown && relabelSession(shown, reload));
  const actions = h('div', {class: 'row', hidden: true}, relabel, button('Delete', () => shown && deleteSession(shown)),
      linkButton('Query with SQL', linkTo('sql', {session: name})), downloads.element);
  const tabs = tabSet([
    {name: 'charts', title: 'Charts', content: chartsTab(page, {session: name})},
    {name: 'timeline', title: 'Timeline', content: timelineTab(page, {session: name})},
    {name: 'flame', title: 'Flame graph', content: flameTab(page, {session: name})},
    {name: 'details', title: 'Details', content: details},
  ]);
  const toolbar = h('div', {class: 'toolbar'}, tabs.bar, picker.element);
  let [isSettled, tab] = [false, ''];

  /** @param {Awaited<ReturnType<typeof findSession>>} session */
  function describe(session) {
    const span = spanOf(session);
    fill(crumbs, fleetCrumb(),
        h('a', {href: linkTo('device', {name: session.device, ...rangeParameters(chosenRange() ?? span)})},
            session.device));
    relabel.hidden = session.state !== 'closed' || session.sources.length > 0;
    downloads.show(session);
    fill(facts, sessionBadge(session),
        session.start !== null && `${formatSpan(span)} · ${formatDuration(Number(session.end) - session.start)}`,
        labelChips(session.labels, (label) => linkTo('', {label})));
    fill(notices, lossNotice(session, session.meanings),
        session.anchor === 'receipt' &&
            notice('info', 'This capture has no wall time, so it is shown as starting when it arrived.'));
    details.show(session);
  }

  async function update() {
    const session = await body.load(now(), (signal) => findSession(name, chooseTab, signal),
        ({firstTab}) => [notices, toolbar, tabs.sync(firstTab).content.element]);
    if (!session) return;
    const {content, name: chosenTab} = tabs.sync(session.firstTab);
    [shown, tab] = [session, chosenTab];
    isSettled = session.state === 'closed' && session.complete;
    actions.hidden = false;
    describe(session);
    const chosen = chosenRange();
    const range = chosen && chosen.preset !== ALL_TIME ? chosen : spanOf(session);
    picker.element.hidden = content === details;
    picker.show(range, session.state === 'open' && !chosen && isLive());
    await content.load(range, {end: session.end, isLive: session.state === 'open', span: spanOf(session)});
  }

  const isLive = () => !isSettled && tab !== 'flame';
  const head = pageHead([crumbs, pageTitle(name.split('@')[0] || 'Session'), facts], actions);
  return {
    element: h('div', {class: 'stack'}, head, page.notices, body.element),
    update,
    isLive,
    hasFailed: () => body.hasFailed
  };
}
