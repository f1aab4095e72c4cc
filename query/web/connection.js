// Whether the server answers. A slow query is no fault, so requests end when it has said nothing at all for a while.

// A browser opens six connections to a server. The probe must never wait for one, nor must an upload.
const MOST_AT_ONCE = 4;
const SILENCE_MS = 8000;

let lastHeard = 0;
let isLost = false;
let freePlaces = MOST_AT_ONCE;
/** @type {(() => void)[]} */
const waiting = [];
/** @type {Set<AbortController>} */
const requests = new Set();

export class ApiError extends Error {
  /**
   * @param {number} status 0 if no answer came.
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** From a request that got no answer, until the next that gets one. */
export function isConnectionLost() {
  return isLost;
}

/**
 * @param {string} url
 * @param {RequestInit} options
 */
async function fetchWhole(url, options) {
  try {
    const reply = await fetch(url, {...options, cache: 'no-store'});
    const body = await reply.blob();
    lastHeard = performance.now();
    isLost = false;
    return {status: reply.status, headers: reply.headers, body};
  } catch (error) {
    if (options.signal?.aborted) throw options.signal.reason;
    if (!(error instanceof TypeError)) throw error;
    isLost = true;
    throw new ApiError(0, 'The server cannot be reached.');
  }
}

/**
 * Waits for its turn.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function exchange(url, {signal, ...options}) {
  signal?.throwIfAborted();
  const request = new AbortController();
  const abort = () => request.abort(signal?.reason);
  signal?.addEventListener('abort', abort);
  requests.add(request);
  if (freePlaces > 0) freePlaces--;
  else await new Promise((resolve) => waiting.push(() => resolve(null)));
  try {
    return await fetchWhole(url, {...options, signal: request.signal});
  } finally {
    signal?.removeEventListener('abort', abort);
    requests.delete(request);
    if (waiting.length) waiting.shift()?.();
    else freePlaces++;
  }
}

/**
 * For a request that the server answers at once. If it does not, nor any other, they all fail.
 * @param {string} url
 * @param {RequestInit} options
 */
export async function probe(url, options) {
  const [request, start] = [new AbortController(), performance.now()];
  const timer = setTimeout(() => {
    const silence = new ApiError(0, 'The server does not answer.');
    request.abort(silence);
    if (lastHeard > start) return;
    isLost = true;
    for (const each of requests) each.abort(silence);
  }, SILENCE_MS);
  return fetchWhole(url, {...options, signal: request.signal}).finally(() => clearTimeout(timer));
}
