import {iconButton} from './controls.js';
import {h} from './dom.js';

/**
 * Opens a modal dialog. Its signal aborts when it closes, as it does when the address changes, unless `isBusy`.
 * @param {string} title
 * @param {Child[]} content
 */
export function openDialog(title, ...content) {
  const lifetime = new AbortController();
  /** @type {() => void} */
  const close = () => dialog.close();
  const dialog = h('dialog', {'aria-label': title},
      h('header', {}, h('h2', {}, title), iconButton('close', 'Close', close)), h('div', {class: 'stack'}, content));
  dialog.addEventListener('close', () => {
    lifetime.abort();
    dialog.remove();
  });
  const handle = {close, signal: lifetime.signal, isBusy: false};
  window.addEventListener('hashchange', () => handle.isBusy || close(), {signal: lifetime.signal});
  document.body.append(dialog);
  dialog.showModal();
  return handle;
}
