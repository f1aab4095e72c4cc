// Imports captures that are dropped on the page, or chosen in a dialog.

import {linkTo} from './address.js';
import {ApiError, getSession, uploadCapture} from './api.js';
import {field} from './controls.js';
import {openDialog} from './dialog.js';
import {fill, h} from './dom.js';
import {counted, formatValue} from './format.js';
import {messageOf, notice} from './states.js';

const FILES_READ =
    'hiprofiler captures, Chrome, Perfetto and text traces, profiles and nvidia-smi logs, plain or packed';

/**
 * Resolves to the session's address, or to null if it failed.
 * @param {File} file
 * @param {Query} query
 * @param {HTMLElement} status
 * @param {AbortSignal} signal
 */
async function importFile(file, query, status, signal) {
  const progress = h('progress', {'aria-label': 'Progress', 'value': 0});
  try {
    fill(status, progress, 'Uploading…');
    const {session, damage} =
        await uploadCapture(file, query, (fraction) => progress.setAttribute('value', String(fraction)), signal);
    progress.removeAttribute('value');
    fill(status, progress, 'Decoding…');
    // The log has it now. If decoding takes longer than this, the session's view says so.
    await getSession(session, {wait: '30s'}, signal).catch(() => signal.throwIfAborted());
    const href = linkTo('session', {id: session});
    fill(status,
        h('span', {}, damage.length ? `Imported, but damaged in ${counted(damage.length, 'place')}. ` : 'Imported. ',
            h('a', {href}, 'Open the session')));
    return href;
  } catch (error) {
    const isAboutAccess = error instanceof ApiError && [401, 403, 429, 503].includes(error.status);
    fill(status, notice('bad', h('strong', {}, messageOf(error)), !isAboutAccess && ` fleetprof reads ${FILES_READ}.`));
    return null;
  }
}

/**
 * Closing the dialog ends the upload.
 * @param {File[]} files
 * @param {Query} query
 */
async function importFiles(files, query) {
  const statuses = files.map(() => h('div', {class: 'import-status', role: 'status'}, 'Waiting…'));
  const dialog = openDialog(`Importing ${counted(files.length, 'capture')}`,
      files.map((file, index) => h('div', {},
                    h('div', {class: 'row spread'}, h('strong', {class: 'clipped'}, file.name),
                        h('span', {class: 'caption'}, formatValue(file.size, 'bytes'))),
                    statuses[index])));
  for (const [index, file] of files.entries()) {
    const href = await importFile(file, query, statuses[index], dialog.signal);
    if (href && files.length === 1) {
      dialog.close();
      location.hash = href;
    }
  }
}

export function chooseCaptures() {
  const files = h('input', {type: 'file', multiple: true, required: true, autofocus: true});
  const device = h('input', {name: 'device', placeholder: 'pixel-7', spellcheck: 'false'});
  const labels = h('input', {
    name: 'labels',
    placeholder: 'build=42 site=lab',
    pattern: '\\s*([^\\s=]+=\\S*\\s*)*',
    title: 'KEY=VALUE, with spaces between'
  });
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    dialog.close();
    importFiles([...files.files ?? []], {device: device.value.trim(), label: labels.value.split(/\s+/)});
  };
  const dialog = openDialog('Import a capture',
      h('form', {class: 'stack', onsubmit},
          h('p', {class: 'caption'}, `fleetprof reads ${FILES_READ}. You can also drop them anywhere on the page.`),
          field('Files', files), field('Device (optional)', device), field('Labels (optional)', labels),
          h('div', {class: 'row'}, h('button', {class: 'button primary'}, 'Import'))));
}

export function acceptDroppedCaptures() {
  const target = h('div', {class: 'drop-target', hidden: true}, h('p', {}, 'Drop to import'));
  document.body.append(target);
  const hasFiles = (/** @type {DragEvent} */ event) => event.dataTransfer?.types.includes('Files');
  window.addEventListener('dragover', (event) => {
    if (!hasFiles(event)) return;
    event.preventDefault();
    target.hidden = false;
  });
  window.addEventListener('dragleave', (event) => {
    if (!event.relatedTarget) target.hidden = true;
  });
  window.addEventListener('drop', (event) => {
    target.hidden = true;
    if (!hasFiles(event)) return;
    event.preventDefault();
    importFiles([...event.dataTransfer?.files ?? []], {});
  });
}
