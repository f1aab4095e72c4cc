// Every request to the server. URLs are relative, so that the page works under a proxy's path prefix.

import {encodeQuery} from './address.js';
import {noteServerTime} from './clock.js';
import {ApiError, exchange, probe} from './connection.js';
import {isSignedOut, replaceToken, tokenFor} from './token.js';

const PAGE_SIZE = 10000;

/**
 * @param {string} path
 * @param {Query} query
 */
function urlOf(path, query) {
  return `api/v1/${path}${encodeQuery(query)}`;
}

/**
 * @param {number} status
 * @param {string} body
 */
function refusal(status, body) {
  try {
    return new ApiError(status, JSON.parse(body).error.message);
  } catch {
    // A proxy's own error page.
    return new ApiError(status, `The server answered with status ${status}.`);
  }
}

/**
 * The server takes patterns. One device by itself, and the labels of a series, are meant to the letter.
 * @param {Query} query
 * @returns {Query}
 */
function withLiteralNames(query) {
  const literal = (/** @type {unknown} */ name) => String(name).replace(/[*?[\\]|^!/g, '\\$&');
  const {device, match} = query;
  return {
    ...query,
    ...(typeof device === 'string' && {device: literal(device)}),
    ...(Array.isArray(match) && {match: match.map(literal)}),
  };
}

/**
 * @typedef {{query?: Query, json?: object, signal?: AbortSignal}} Request
 * @param {string} path
 * @param {Request} request With `json`, it is a POST.
 * @param {string | undefined} token
 */
async function sendOnce(path, {query = {}, json, signal}, token, transport = exchange) {
  const headers = new Headers(json && {'Content-Type': 'application/json'});
  if (token) headers.set('Authorization', `Bearer ${token}`);
  const post = json && {method: 'POST', body: JSON.stringify(json)};
  const reply = await transport(urlOf(path, withLiteralNames(query)), {signal, headers, ...post});
  if (reply.status !== 200) throw refusal(reply.status, await reply.body.text());
  return reply;
}

/**
 * Asks the user for another token for as long as the server refuses it.
 * @template T
 * @param {import('./token.js').Role} role
 * @param {boolean} isByUser
 * @param {(token: string | undefined) => Promise<T>} attempt
 */
async function withToken(role, isByUser, attempt) {
  for (;;) {
    const token = tokenFor(role);
    try {
      return await attempt(token);
    } catch (error) {
      const isRefused = error instanceof ApiError && (error.status === 401 || (error.status === 403 && token));
      if (!isRefused || !await replaceToken(role, token, error.status, isByUser)) throw error;
    }
  }
}

/**
 * @param {string} path
 * @param {Request} request
 * @param {boolean} [isByUser] Whether a click has asked for just this.
 */
function send(path, request, isByUser = false) {
  return withToken('read', isByUser, (token) => sendOnce(path, request, token));
}

/**
 * @param {string} path
 * @param {Request} request
 * @param {Parameters<typeof JSON.parse>[1]} [reviver]
 */
async function ask(path, request, reviver) {
  const askedAt = Date.now() / 1000;
  const {body} = await send(path, request);
  const answer = JSON.parse(await body.text(), reviver);
  if (answer.complete && answer.as_of) noteServerTime(answer.as_of, askedAt);
  return answer;
}

/**
 * @template {keyof Answers} Path
 * @param {Path} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Answers[Path] & Coverage>}
 */
export function get(path, query, signal) {
  return ask(path, {query, signal});
}

/**
 * @param {Coverage[]} answers
 * @returns {Coverage}
 */
export function jointCoverage(answers) {
  return {
    complete: answers.every((answer) => answer.complete),
    missing: answers.flatMap((answer) => answer.missing),
    warnings: answers.flatMap((answer) => answer.warnings),
    as_of: Math.min(...answers.map((answer) => answer.as_of)),
  };
}

/**
 * All pages of a list.
 * @template {'devices' | 'sessions' | 'counters'} Path
 * @param {Path} path
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Answers[Path] & Coverage>}
 */
export async function list(path, query, signal) {
  const pages = [];
  let after = null;
  do {
    pages.push(await ask(path, {query: {...query, limit: PAGE_SIZE, after}, signal}));
    after = pages[pages.length - 1].next;
  } while (after);
  return {...pages[0], ...jointCoverage(pages), [path]: pages.flatMap((page) => page[path]), next: null};
}

/**
 * @param {string} name
 * @param {Query} query
 * @param {AbortSignal} signal
 * @returns {Promise<Session & Coverage>}
 */
export function getSession(name, query, signal) {
  return ask(`sessions/${encodeURIComponent(name)}`, {query, signal});
}

/** @type {Schema | undefined} */
let schema;

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Schema>}
 */
export async function getSchema(signal) {
  schema = schema ?? await ask('schema', {signal});
  return /** @type {Schema} */ (schema);
}

/**
 * Addresses and nanoseconds do not fit a double.
 * @param {string} _key
 * @param {unknown} value
 * @param {{source?: string}} [context]
 */
function keepIntegersExact(_key, value, context) {
  const digits = typeof value === 'number' && !Number.isSafeInteger(value) && context?.source;
  return digits && /^-?\d+$/.test(digits) ? BigInt(digits) : value;
}

/**
 * @typedef {{sql: string} & Record<string, string | number | boolean | undefined>} Statement
 * @param {Statement} statement
 * @param {Query} selectors
 */
function sqlBody(statement, selectors) {
  const given = Object.entries(withLiteralNames(selectors)).filter(([, value]) => String(value ?? '') !== '');
  const chosen = given.map(([name, value]) => [name, typeof value === 'number' ? String(value) : value]);
  return {...statement, ...Object.fromEntries(chosen)};
}

/**
 * @param {Statement} statement
 * @param {Query} selectors
 * @param {AbortSignal} signal Cancels the query on the server too.
 * @returns {Promise<Rows & Coverage>}
 */
export function runSql(statement, selectors, signal) {
  return ask('sql', {json: sqlBody(statement, selectors), signal}, keepIntegersExact);
}

/**
 * @param {string} path
 * @param {Request} request
 * @param {string} fallbackName
 */
async function fetchFile(path, request, fallbackName) {
  const {headers, body} = await send(path, request, true);
  const [, plain, encoded] =
      /filename="([^"]+)"(?:; filename\*=UTF-8''(.+))?/.exec(headers.get('Content-Disposition') ?? '') ?? [];
  return new File([body], encoded ? decodeURIComponent(encoded) : plain ?? fallbackName);
}

/**
 * @param {Statement} statement
 * @param {Query} selectors
 */
export function fetchSqlCsv(statement, selectors) {
  return fetchFile('sql', {query: {format: 'csv'}, json: sqlBody(statement, selectors)}, 'results.csv');
}

/**
 * @param {'export' | 'profile'} path
 * @param {Query} query
 */
export function fetchExport(path, query) {
  return fetchFile(path, {query}, `${path}.${query.format}`);
}

/**
 * Resolves to a token that the server accepts for the role, if it wants one.
 * @param {import('./token.js').Role} role
 * @param {boolean} isByUser
 */
function findToken(role, isByUser) {
  return withToken(role, isByUser, async (token) => {
    const {roles} = JSON.parse(await (await sendOnce('token', {}, token, probe)).body.text());
    if (!roles.includes(role)) throw new ApiError(403, `This needs a token with the role ${role}.`);
    return token;
  });
}

/** Finds out whether the server still answers, and still accepts the token. Never fails. */
export async function checkServer() {
  if (!isSignedOut()) await findToken('read', false).catch(() => {});
}

/**
 * @param {'delete' | 'relabel'} path
 * @param {Query} query
 * @returns {Promise<Coverage>}
 */
export async function administer(path, query) {
  const {body} = await withToken('admin', true, async (token) => {
    const headers = new Headers(token ? {Authorization: `Bearer ${token}`} : {});
    const reply = await exchange(urlOf(path, query), {method: 'POST', headers});
    if (reply.status !== 200) throw refusal(reply.status, await reply.body.text());
    return reply;
  });
  return JSON.parse(await body.text());
}

/**
 * With XMLHttpRequest, since fetch tells nothing of an upload's progress.
 * @param {File} file
 * @param {Query} query
 * @param {(fraction: number) => void} onProgress
 * @param {AbortSignal} signal
 * @returns {Promise<{session: string, damage: unknown[]} & Coverage>}
 */
export async function uploadCapture(file, query, onProgress, signal) {
  // Asked first, since a browser may report a refusal in the middle of an upload as a broken connection.
  const token = await findToken('ingest', true);
  return new Promise((resolve, reject) => {
    signal.throwIfAborted();
    const request = new XMLHttpRequest();
    request.open('POST', urlOf('captures', {...query, file: file.name}));
    request.setRequestHeader('Content-Type', 'application/octet-stream');
    if (token) request.setRequestHeader('Authorization', `Bearer ${token}`);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => {
      if (request.status === 200) resolve(request.responseText);
      else reject(refusal(request.status, request.responseText));
    };
    request.onerror = () => reject(new ApiError(0, 'The upload broke off.'));
    request.onabort = () => reject(signal.reason);
    signal.addEventListener('abort', () => request.abort());
    request.send(file);
  }).then(JSON.parse);
}
