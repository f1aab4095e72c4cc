// The dialogs that relabel and delete a session.

import {linkTo} from './address.js';
import {administer} from './api.js';
import {button, field} from './controls.js';
import {openDialog} from './dialog.js';
import {fill, h} from './dom.js';
import {sessionName} from './format.js';
import {LabelsField} from './labels_field.js';
import {messageOf, notice} from './states.js';

/**
 * @param {string} title
 * @param {string} action
 * @param {Child} content
 * @param {() => Promise<Coverage>} change
 * @param {() => void} onDone
 */
function confirmChange(title, action, content, change, onDone) {
  const [outcome, submit] = [h('div', {class: 'stack'}), h('button', {class: 'button primary'}, action)];
  const onsubmit = async (/** @type {SubmitEvent} */ event) => {
    event.preventDefault();
    submit.disabled = true;
    try {
      const {missing} = await change();
      const unfinished = missing.filter(({kind}) => kind === 'worker' || kind === 'partition');
      if (unfinished.length)
        return fill(outcome, notice('warning', unfinished.map(({message}) => h('p', {}, messageOf(message)))));
      dialog.close();
      onDone();
    } catch (error) {
      fill(outcome, notice('bad', messageOf(error)));
    } finally {
      submit.disabled = false;
    }
  };
  const dialog = openDialog(title,
      h('form', {class: 'stack', onsubmit}, content, outcome,
          h('div', {class: 'row'}, submit, button('Cancel', () => dialog.close()))));
}

/**
 * @param {Session} session
 * @param {() => void} onDone
 */
export function relabelSession(session, onDone) {
  const device = h('input', {name: 'device', value: session.device, required: true, spellcheck: 'false'});
  const labels = new LabelsField(session.labels);
  // The server takes no labels to mean the old ones.
  labels.element.required = Object.keys(session.labels).length > 0;
  confirmChange(`Relabel ${session.id}`, 'Save', [field('Device', device), field('Labels', labels.element)],
      () => administer('relabel', {session: sessionName(session), device: device.value.trim(), label: labels.pairs()}),
      onDone);
}

/** @param {Session} session */
export function deleteSession(session) {
  confirmChange(`Delete ${session.id}?`, 'Delete',
      h('p', {}, 'All its data goes, from every replica. This cannot be undone.'),
      () => administer('delete', {session: sessionName(session)}), () => location.replace(linkTo('')));
}
