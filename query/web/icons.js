import {drawing} from './dom.js';

const OUTLINES = {
  close: 'M4 4l8 8M12 4l-8 8',
  down: 'M4.5 6.5L8 10l3.5-3.5',
  download: 'M8 2.5v8M4.75 7.5L8 10.75l3.25-3.25M3 13.5h10',
  earlier: 'M10 3.5L5.5 8l4.5 4.5',
  key: 'M5.5 7.5a3 3 0 1 0 0 6 3 3 0 0 0 0-6zM7.75 8.25L13 3M11 5l2 2',
  later: 'M6 3.5L10.5 8 6 12.5',
  plus: 'M8 3v10M3 8h10',
  theme: 'M13.5 9.5A5.75 5.75 0 1 1 6.5 2.5a4.6 4.6 0 0 0 7 7z',
  upload: 'M8 11V3M4.75 6L8 2.75 11.25 6M3 13.5h10',
  zoomOut: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9zM10.5 10.5l3 3M5 7h4',
};

/** @typedef {keyof typeof OUTLINES} IconName */

/** @param {IconName} name */
export function icon(name) {
  return drawing('icon', '0 0 16 16', OUTLINES[name]);
}
