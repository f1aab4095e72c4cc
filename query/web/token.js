// Keeps the tokens of a server that wants them, and asks the user for one.

import {button, field, iconButton} from './controls.js';
import {openDialog} from './dialog.js';
import {h} from './dom.js';

/** @typedef {'read' | 'ingest'} Role */

const STORAGE_KEY = 'fleetprof.tokens';
const PURPOSES = {
  read: 'To show its data',
  ingest: 'To import captures'
};

/**
 * One for each role, since a reader's token may not import. They last as long as the tab, unless they are remembered.
 * @type {{read?: string, ingest?: string}}
 */
const tokens = {};
/** @type {Map<Role, Promise<boolean>>} */
const questions = new Map();
/** @type {string | undefined} The address at which the user last declined, so that refreshes do not ask again. */
let declinedAt;

/** @param {() => void} use */
function ifStorageIsAllowed(use) {
  try {
    use();
  } catch {
    // The browser forbids storage, so the tokens last until the page is closed.
  }
}

/** @param {Role} role */
function keyOf(role) {
  // Servers behind one proxy differ only in their path.
  return `${STORAGE_KEY} ${role} ${location.pathname}`;
}

const ROLES = /** @type {Role[]} */ (Object.keys(PURPOSES));
ifStorageIsAllowed(() => {
  for (const role of ROLES)
    tokens[role] = sessionStorage.getItem(keyOf(role)) ?? localStorage.getItem(keyOf(role)) ?? undefined;
});

/** Shown once the server has wanted a token. */
export const tokenButton = iconButton('key', 'Change the token', () => {
  ifStorageIsAllowed(() => {
    for (const storage of [sessionStorage, localStorage]) ROLES.forEach((role) => storage.removeItem(keyOf(role)));
  });
  location.reload();
});
tokenButton.hidden = !tokens.read && !tokens.ingest;

/** @param {Role} role */
export function tokenFor(role) {
  return tokens[role] ?? tokens.read;
}

/**
 * @param {Role} role
 * @param {Child} complaint
 * @returns {Promise<boolean>}
 */
function showQuestion(role, complaint) {
  const input = h('input', {
    type: 'password',
    name: 'token',
    required: true,
    autofocus: true,
    autocomplete: 'off',
    pattern: '\\s*[!-~]+\\s*',
    title: 'ASCII, without spaces'
  });
  const remember = h('input', {type: 'checkbox'});
  const address = location.hash;
  return new Promise((resolve) => {
    let isGiven = false;
    const onsubmit = (/** @type {SubmitEvent} */ event) => {
      event.preventDefault();
      const token = tokens[role] = input.value.trim();
      ifStorageIsAllowed(() => {
        sessionStorage.setItem(keyOf(role), token);
        if (remember.checked) localStorage.setItem(keyOf(role), token);
        else localStorage.removeItem(keyOf(role));
      });
      isGiven = true;
      dialog.close();
    };
    const dialog = openDialog('Enter a token',
        h('form', {class: 'stack', onsubmit}, complaint,
            h('p', {class: 'caption'}, `${PURPOSES[role]}, this server needs a token with the role ${role} or admin.`),
            field('Token', input), h('label', {class: 'check'}, remember, 'Remember it in this browser'),
            h('div', {class: 'row'}, h('button', {class: 'button primary'}, 'Continue'),
                button('Cancel', () => dialog.close()))));
    dialog.signal.addEventListener('abort', () => {
      questions.delete(role);
      if (role === 'read') declinedAt = isGiven ? undefined : address;
      resolve(isGiven);
    });
  });
}

/**
 * After a refusal. Resolves to whether there is another token to try. Requests that are refused together share one
 * dialog.
 * @param {Role} role
 * @param {string | undefined} refused The token that was sent.
 * @param {number} status
 * @param {boolean} isByUser Whether to ask even if the user has just declined.
 */
export function replaceToken(role, refused, status, isByUser) {
  tokenButton.hidden = false;
  if (tokenFor(role) !== refused) return Promise.resolve(true);
  if (!isByUser && declinedAt === location.hash) return Promise.resolve(false);
  const why = status === 401 ? 'The server does not know that token.' : `That token does not have the role ${role}.`;
  const question =
      questions.get(role) ?? showQuestion(role, refused && h('div', {class: 'notice bad', role: 'alert'}, why));
  questions.set(role, question);
  return question;
}
