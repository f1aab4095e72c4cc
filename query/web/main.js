// Shows the view that the address names, and keeps it current.

import {linkTo, linkWith, parameter, viewName} from './address.js';
import {checkServer} from './api.js';
import {advanceClock, lastAdvance} from './clock.js';
import {compareView} from './compare_view.js';
import {isConnectionLost} from './connection.js';
import {button, linkButton} from './controls.js';
import {deviceView} from './device_view.js';
import {fill, h} from './dom.js';
import {flameView} from './flame_view.js';
import {fleetView} from './fleet_view.js';
import {Freshness} from './freshness.js';
import {icon} from './icons.js';
import {acceptDroppedCaptures, chooseCaptures} from './import.js';
import {instancesView} from './instances_view.js';
import {pageHead, pageTitle} from './layout.js';
import {Page} from './page.js';
import {sessionView} from './session_view.js';
import {sqlView} from './sql_view.js';
import {emptyState} from './states.js';
import {themeButton} from './theme.js';
import {findUnreadableTime} from './time_range.js';
import {isSignedOut, readAccess, signIn, tokenButton} from './token.js';

const VIEWS = new Map([
  ['', fleetView], ['device', deviceView], ['session', sessionView], ['flame', flameView], ['compare', compareView],
  ['sql', sqlView], ['sessions', instancesView]
]);
const SECTIONS = [['', 'Fleet'], ['flame', 'Flame graphs'], ['compare', 'Compare'], ['sql', 'SQL']];
const LEAST_REFRESH_MS = 5000;
// A view that is slow to load waits this many times as long, so that open pages cannot keep a server busy.
const REST_FACTOR = 10;
const MOST_REFRESH_MS = 120000;

const CHECK_MS = 3000;

const main = h('main');
const freshness = new Freshness(main);
const sections = h('nav', {'aria-label': 'Sections'});
/** @type {{subject: string, page: Page, view: View} | undefined} */
let shown;
let shownRange = '';
let latestUpdate = 0;
let refreshTimer = 0;

let hasFailedToConnect = false;

/**
 * @param {string} title
 * @param {Child} state
 * @returns {View}
 */
function messageView(title, state) {
  const element = h('div', {class: 'stack'}, pageHead(pageTitle(title)), h('div', {class: 'panel'}, state));
  return {element, update: () => Promise.resolve(), isLive: () => false, isEmpty: true};
}

/** @param {Page} page */
function chooseView(page) {
  const [view, unreadable] = [VIEWS.get(viewName()), findUnreadableTime()];
  if (isSignedOut()) {
    return messageView('Signed out',
        emptyState('This server needs a token', 'Its operator gives them out.', button('Sign in', signIn, 'primary')));
  }
  if (unreadable) {
    return messageView('Check the address',
        emptyState(unreadable.message,
            'Write Unix seconds, a date such as 2026-01-31T12:00:00Z, now, or a time ago such as -1h.',
            linkButton('Go on without it', linkWith(unreadable.removal))));
  }
  return view?.(page) ??
      messageView('Not found',
          emptyState('There is no such view', 'Check the address.', linkButton('Go to the fleet', linkTo(''))));
}

/**
 * @param {View} view
 * @param {boolean} isRefresh Nobody asked for it, so nothing dims while it loads.
 */
async function update(view, isRefresh) {
  clearTimeout(refreshTimer);
  const [number, start, askedAt] = [++latestUpdate, performance.now(), lastAdvance()];
  main.dataset.activity = isRefresh ? 'refreshing' : 'loading';
  await view.update();
  if (number !== latestUpdate) return;
  main.dataset.activity = 'idle';
  hasFailedToConnect = isConnectionLost();
  if (hasFailedToConnect) return freshness.show();
  if (!view.hasFailed?.()) freshness.note(view.isEmpty ? null : askedAt);
  const rest = Math.max(LEAST_REFRESH_MS, Math.min(MOST_REFRESH_MS, REST_FACTOR * (performance.now() - start)));
  // Frames do not come while the tab is hidden.
  refreshTimer = setTimeout(() => requestAnimationFrame(() => {
    if (number !== latestUpdate || !view.isLive()) return;
    advanceClock();
    update(view, true);
  }),
      rest);
}

/** @param {string} subject */
function open(subject) {
  const name = viewName();
  const isFirst = !shown;
  shown?.page.leave();
  const page = new Page();
  const view = chooseView(page);
  freshness.note(null);
  main.replaceChildren(freshness.element, view.element);
  const section = SECTIONS.some(([each]) => each === name) ? name : '';
  fill(sections, SECTIONS.map(([each,
    title]) => h('a', {'href': linkTo(each), 'aria-current': each === section && 'page'}, title)));
  window.scrollTo(0, 0);
  if (!isFirst) main.querySelector('h1')?.focus({preventScroll: true});
  return {subject, page, view};
}

function followAddress() {
  const subject = JSON.stringify([viewName(), parameter('name'), parameter('id'), isSignedOut(), findUnreadableTime()]);
  const range = JSON.stringify([subject, parameter('from'), parameter('to')]);
  if (range !== shownRange) advanceClock();
  shownRange = range;
  if (shown?.subject !== subject) shown = open(subject);
  update(shown.view, false);
}

/** Also under a view that stands still, which a revoked token must take off the page too. */
async function watchServer() {
  if (!document.hidden) await checkServer();
  if (hasFailedToConnect && !isConnectionLost() && shown) {
    hasFailedToConnect = false;
    advanceClock();
    update(shown.view, true);
  }
  setTimeout(watchServer, CHECK_MS);
}

/** @param {KeyboardEvent} event */
function focusSearchOnSlash(event) {
  const isTyping = event.target instanceof Element && event.target.matches('input, textarea, select');
  if (event.key !== '/' || isTyping || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  /** @type {HTMLElement | null} */ (main.querySelector('input[type=search]:not([hidden])'))?.focus();
}

document.body.replaceChildren(
    h('header', {class: 'top-bar'},
        h('a', {class: 'brand', href: linkTo('')}, h('img', {src: 'static/icon.svg', alt: ''}),
            h('span', {}, 'fleetprof')),
        sections, button([icon('upload'), h('span', {}, 'Import')], chooseCaptures), tokenButton, themeButton()),
    main);
acceptDroppedCaptures();
window.addEventListener('hashchange', followAddress);
for (const type of ['refused', 'given']) readAccess.addEventListener(type, followAddress);
window.addEventListener('keydown', focusSearchOnSlash);
setTimeout(watchServer, CHECK_MS);
followAddress();
