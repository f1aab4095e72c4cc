// Imports captures that are dropped on the page, or chosen in a dialog.

import {linkTo} from './address.js';
import {getSession, uploadCapture} from './api.js';
import {ApiError} from './connection.js';
import {field} from './controls.js';
import {openDialog} from './dialog.js';
import {fill, h} from './dom.js';
import {asSentence, counted, formatValue} from './format.js';
import {LabelsField} from './labels_field.js';
import {messageOf, notice} from './states.js';

const FILES_READ =
    'hiprofiler captures, Chrome, Perfetto and text traces, profiles and nvidia-smi logs, plain or packed';

/**
 * Takes the files of a drop while the dialog is open, with what has been typed into it.
 * @type {((files: File[]) => void) | null}
 */
let openForm = null;

/**
 * Resolves to the session's address, or to null if there is something to read first.
 * @param {File} file
 * @param {Query} query
 * @param {HTMLElement} status
 * @param {AbortSignal} signal
 */
async function importFile(file, query, status, signal) {
  const progress = h('progress', {'aria-label': 'Progress', 'value': 0});
  try {
    fill(status, progress, 'Uploading…');
    const {session, damage, warnings} =
        await uploadCapture(file, query, (fraction) => progress.setAttribute('value', String(fraction)), signal);
    progress.removeAttribute('value');
    fill(status, progress, 'Decoding…');
    // The log has it now. If decoding takes longer than this, the session's view says so.
    await getSession(session, {wait: '30s'}, signal).catch(() => signal.throwIfAborted());
    const href = linkTo('session', {id: session});
    const outcome = warnings.length ? warnings.map(asSentence).join(' ') : 'Imported.';
    fill(status,
        h('span', {}, outcome, damage.length > 0 && ` It is damaged in ${counted(damage.length, 'place')}.`, ' ',
            h('a', {href}, 'Open the session')));
    return warnings.length ? null : href;
  } catch (error) {
    const isAboutAccess = error instanceof ApiError && [401, 403, 429, 503].includes(error.status);
    fill(status, notice('bad', h('strong', {}, messageOf(error)), !isAboutAccess && ` fleetprof reads ${FILES_READ}.`));
    return null;
  }
}

/**
 * Closing the dialog ends the uploads. Following one of its links does not: the view changes behind it.
 * @param {File[]} files
 * @param {Query} query
 */
async function importFiles(files, query) {
  if (!files.length) return void openDialog('Nothing to import', notice('warning', 'That folder has no files.'));
  const statuses = files.map(() => h('div', {class: 'import-status', role: 'status'}, 'Waiting…'));
  const dialog = openDialog(`Importing ${counted(files.length, 'capture')}`,
      files.map((file, index) => h('div', {},
                    h('div', {class: 'row spread'}, h('strong', {class: 'clipped'}, file.name),
                        h('span', {class: 'caption'}, formatValue(file.size, 'bytes'))),
                    statuses[index])));
  dialog.isBusy = true;
  for (const [index, file] of files.entries()) {
    const href = await importFile(file, query, statuses[index], dialog.signal);
    if (href && files.length === 1) {
      dialog.close();
      location.hash = href;
    }
  }
  dialog.isBusy = false;
}

/**
 * A folder's are those at any depth, but for hidden ones.
 * @param {FileSystemEntry} entry
 * @returns {Promise<File[]>}
 */
async function filesOf(entry) {
  if (entry.isFile)
    return [await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject))];
  const reader = /** @type {FileSystemDirectoryEntry} */ (entry).createReader();
  /** @type {FileSystemEntry[]} */
  const inside = [];
  // It gives a hundred at a time.
  for (let count = -1; count < inside.length;) {
    count = inside.length;
    inside.push(...await new Promise((resolve, reject) => reader.readEntries(resolve, reject)));
  }
  const shown = inside.filter(({name}) => !name.startsWith('.')).sort((a, b) => a.name.localeCompare(b.name));
  return (await Promise.all(shown.map(filesOf))).flat();
}

/** @param {DataTransfer} dropped */
async function importDropped(dropped) {
  // The items are gone once the event has returned.
  const items = [...dropped.items].filter(({kind}) => kind === 'file').map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesOf(entry) : item.getAsFile() ?? [];
  });
  try {
    const files = (await Promise.all(items)).flat();
    if (openForm) openForm(files);
    else importFiles(files, {});
  } catch (error) {
    openDialog('The folder cannot be read', notice('bad', messageOf(error)));
  }
}

export function chooseCaptures() {
  const files = h('input', {type: 'file', multiple: true, required: true, autofocus: true});
  const device = h('input', {name: 'device', placeholder: 'pixel-7', spellcheck: 'false'});
  const labels = new LabelsField();
  const start = (/** @type {File[]} */ chosen) => {
    if (!labels.element.reportValidity()) return;
    dialog.close();
    importFiles(chosen, {device: device.value.trim(), label: labels.pairs()});
  };
  const onsubmit = (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    start([...files.files ?? []]);
  };
  const dialog = openDialog('Import a capture',
      h('form', {class: 'stack', onsubmit},
          h('p', {class: 'caption'},
              `fleetprof reads ${FILES_READ}. You can also drop them, or a folder, anywhere on the page.`),
          field('Files', files), field('Device (optional)', device), field('Labels (optional)', labels.element),
          h('div', {class: 'row'}, h('button', {class: 'button primary'}, 'Import'))));
  openForm = start;
  dialog.signal.addEventListener('abort', () => openForm = null);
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
    if (!event.dataTransfer || !hasFiles(event)) return;
    event.preventDefault();
    importDropped(event.dataTransfer);
  });
}
