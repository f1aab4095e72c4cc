// Keeps the tokens of a server that wants them, and asks the user for one.

import {button, field} from './controls.js';
import {openDialog} from './dialog.js';
import {fill, h} from './dom.js';
import {icon} from './icons.js';

/** @typedef {'read' | 'ingest' | 'admin'} Role */

const PURPOSES = {
  read: 'To show its data',
  ingest: 'To import captures',
  admin: 'To change or delete a session'
};
const ROLES = /** @type {Role[]} */ (Object.keys(PURPOSES));
// When the user last signed out. A tab keeps the one that it knew, so that even one that slept through it finds out.
const SIGN_OUT_KEY = keyOf('signed-out');

/**
 * One for each role, since a reader's token may not import. They last as long as the tab, unless they are remembered.
 * @type {Partial<Record<Role, string>>}
 */
const tokens = {};
/** @type {Map<Role, Promise<boolean>>} */
const questions = new Map();
/** @type {string | undefined} The address at which the user last declined, so that refreshes do not ask again. */
let declinedAt;
let isRefused = false;

/** `refused`: the token that showed the data no longer may. `given`: the user has entered another. */
export const readAccess = new EventTarget();

/** @param {() => void} use */
function ifStorageIsAllowed(use) {
  try {
    use();
  } catch {
    // The browser forbids storage, so the tokens last until the page is closed.
  }
}

/** @param {string} name */
function keyOf(name) {
  // Servers behind one proxy differ only in their path.
  return `fleetprof.tokens ${name} ${location.pathname}`;
}

function signOut() {
  ifStorageIsAllowed(() => {
    for (const storage of [sessionStorage, localStorage]) ROLES.forEach((role) => storage.removeItem(keyOf(role)));
    localStorage.setItem(SIGN_OUT_KEY, String(Date.now()));
  });
  location.reload();
}

function hasMissedSignOut() {
  return (sessionStorage.getItem(SIGN_OUT_KEY) ?? '') !== (localStorage.getItem(SIGN_OUT_KEY) ?? '');
}

ifStorageIsAllowed(() => {
  if (hasMissedSignOut()) ROLES.forEach((role) => sessionStorage.removeItem(keyOf(role)));
  sessionStorage.setItem(SIGN_OUT_KEY, localStorage.getItem(SIGN_OUT_KEY) ?? '');
  for (const role of ROLES)
    tokens[role] = sessionStorage.getItem(keyOf(role)) ?? localStorage.getItem(keyOf(role)) ?? undefined;
  for (const type of ['storage', 'pageshow'])
    window.addEventListener(type, () => hasMissedSignOut() && location.reload());
});

/** Shown once the server has wanted a token. */
export const tokenButton = button(null, () => (isRefused ? signIn() : signOut()));

function showButton() {
  tokenButton.hidden = !isRefused && !ROLES.some((role) => tokens[role]);
  fill(tokenButton, icon('key'), h('span', {}, isRefused ? 'Sign in' : 'Sign out'));
}
showButton();

/** The server wants a token to read, and has none that it accepts. */
export function isSignedOut() {
  return isRefused;
}

export function signIn() {
  return askFor('read', null);
}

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
            h('p', {class: 'caption'},
                `${PURPOSES[role]}, this server needs a token with the role ${
                        [...new Set([role, 'admin'])].join(' or ')}.`),
            field('Token', input), h('label', {class: 'check'}, remember, 'Remember it in this browser'),
            h('div', {class: 'row'}, h('button', {class: 'button primary'}, 'Continue'),
                button('Cancel', () => dialog.close()))));
    dialog.signal.addEventListener('abort', () => {
      questions.delete(role);
      if (role === 'read') [declinedAt, isRefused] = [isGiven ? undefined : address, !isGiven];
      showButton();
      resolve(isGiven);
      if (role === 'read' && isGiven) readAccess.dispatchEvent(new Event('given'));
    });
  });
}

/**
 * Requests that are refused together share one dialog.
 * @param {Role} role
 * @param {Child} complaint
 */
function askFor(role, complaint) {
  const question = questions.get(role) ?? showQuestion(role, complaint);
  questions.set(role, question);
  return question;
}

/**
 * After a refusal. Resolves to whether there is another token to try.
 * @param {Role} role
 * @param {string | undefined} refused The token that was sent.
 * @param {number} status
 * @param {boolean} isByUser Whether to ask even if the user has just declined.
 */
export function replaceToken(role, refused, status, isByUser) {
  if (tokenFor(role) !== refused) return Promise.resolve(true);
  if (role === 'read' && !isRefused) {
    isRefused = true;
    showButton();
    readAccess.dispatchEvent(new Event('refused'));
  }
  if (!isByUser && declinedAt === location.hash) return Promise.resolve(false);
  const why = status === 401 ? 'The server does not know that token.' : `That token does not have the role ${role}.`;
  return askFor(role, refused && h('div', {class: 'notice bad', role: 'alert'}, why));
}
