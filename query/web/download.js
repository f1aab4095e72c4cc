// Buttons that save a file from the server, and say so if that fails.

import {fetchExport} from './api.js';
import {menu} from './controls.js';
import {openDialog} from './dialog.js';
import {h} from './dom.js';
import {icon} from './icons.js';
import {messageOf, notice} from './states.js';

// The browser reads the file after the click returns.
const KEEP_FILE_MS = 60000;
const SESSION_FORMATS = [
  ['perfetto', 'Perfetto trace', 'The timeline, for Perfetto’s viewer'],
  ['sqlite', 'SQLite', 'Every table, in SmartPerf’s schema'],
  ['pprof', 'pprof', 'Stacks, for go tool pprof'],
  ['csv', 'CSV', 'Counter samples, for a spreadsheet'],
  ['json', 'JSON', 'For scripts'],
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

/** @param {string} session */
export function traceButton(session) {
  return downloadButton(
      [icon('download'), 'Perfetto trace'], () => fetchExport('export', {session, format: 'perfetto'}));
}

/** @param {string} session */
export function downloadMenu(session) {
  return menu([icon('download'), 'Download'],
      SESSION_FORMATS.map(
          ([format, title, purpose]) => downloadButton([h('span', {}, title), h('span', {class: 'caption'}, purpose)],
              () => fetchExport('export', {session, format}), 'menu-item')));
}
