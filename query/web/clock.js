// The server's time. It stands still between refreshes, so that all panels ask about the same range.

const TOLERANCE_SECONDS = 10;

let browserTime = Date.now() / 1000;
let serverLead = 0;

/** Unix seconds. */
export function now() {
  return Math.ceil(browserTime + serverLead);
}

/** When the clock was last advanced, on the browser's own. No panel shows an answer about an earlier present. */
export function lastAdvance() {
  return browserTime;
}

export function advanceClock() {
  browserTime = Date.now() / 1000;
}

/**
 * Corrects for a browser whose clock is wrong.
 * @param {number} serverTime Of some moment between `askedAt` and the present.
 * @param {number} askedAt On the browser's clock.
 */
export function noteServerTime(serverTime, askedAt) {
  const expected = serverTime - serverLead;
  if (expected < askedAt - TOLERANCE_SECONDS || expected > Date.now() / 1000 + TOLERANCE_SECONDS) {
    serverLead = serverTime - askedAt;
  }
}
