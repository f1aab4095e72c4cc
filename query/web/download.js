// Buttons that save a file from the server, and say so if that fails.

import {parameter} from './address.js';
import {fetchExport} from './api.js';
import {hasAny} from './contents.js';
import {menu} from './controls.js';
import {openDialog} from './dialog.js';
import {fill, h} from './dom.js';
import {sessionName} from './format.js';
import {icon} from './icons.js';
import {messageOf, notice} from './states.js';

// The browser reads the file after the click returns.
const KEEP_FILE_MS = 60000;
const hasTrace = (/** @type {Session} */ session) => hasAny(session, 'lanes', 'counters', 'logs');
/** @type {[string, string, string, (session: Session) => boolean][]} */
const SESSION_FORMATS = [
  ['perfetto', 'Perfetto trace', 'The timeline, for Perfetto’s viewer', hasTrace],
  ['sqlite', 'SQLite', 'Every table, in SmartPerf’s schema', () => true],
  ['pprof', 'pprof', 'Stacks, for go tool pprof', (session) => hasAny(session, 'samples', 'slices')],
  ['csv', 'CSV', 'Counter samples, for a spreadsheet', (session) => hasAny(session, 'counters')],
  ['json', 'JSON', 'For scripts', () => true],
];

/**
 * @param {Child} content
 * @param {() => Promise<File>} fetchFile
 * @param {string} [className]
 */
export function downloadButton(content, fetchFile, className = 'button') {
  const element = h('button', {type: 'button', class: className}, content);
  element.addEventListener('click', async () => {
    if (element.classList.contains('working')) return;
    element.classList.add('working');
    try {
      const file = await fetchFile();
      const href = URL.createObjectURL(file);
      h('a', {href, download: file.name}).click();
      setTimeout(() => URL.revokeObjectURL(href), KEEP_FILE_MS);
    } catch (error) {
      openDialog('The download failed', notice('bad', messageOf(error)));
    } finally {
      element.classList.remove('working');
    }
  });
  return element;
}

/**
 * @param {Session} session
 * @param {string} format
 */
function fetchSession(session, format) {
  return fetchExport(
      'export', {session: sessionName(session), format, type: format === 'pprof' ? parameter('type') : null});
}

/** @param {Session} session */
export function traceButton(session) {
  return hasTrace(session) &&
      downloadButton([icon('download'), 'Perfetto trace'], () => fetchSession(session, 'perfetto'));
}

/** It offers the files that would have something in them. */
export function downloadMenu() {
  const items = h('div', {class: 'menu-items'});
  const show = (/** @type {Session} */ session) => fill(items,
      SESSION_FORMATS.filter(([, , , isFilled]) => isFilled(session))
          .map(([format, title, purpose]) =>
                   downloadButton([h('span', {}, title), h('span', {class: 'caption'}, purpose)],
                       () => fetchSession(session, format), 'menu-item')));
  return {element: menu([icon('download'), 'Download'], items), show};
}
