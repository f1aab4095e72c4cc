// The page's state is its address, `#/VIEW?PARAMETERS`, so that every view can be shared and Back undoes a step.

/** @param {Query} query */
export function encodeQuery(query) {
  const encoded = new URLSearchParams();
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values ?? []].flat()) {
      if (value !== '') encoded.append(name, String(value));
    }
  }
  const text = encoded.toString();
  return text && `?${text}`;
}

export function viewName() {
  return location.hash.replace(/^#\/?/, '').split('?')[0];
}

function allParameters() {
  return new URLSearchParams(location.hash.replace(/^[^?]*/, ''));
}

/**
 * Empty if it is absent.
 * @param {string} name
 */
export function parameter(name) {
  return allParameters().get(name) ?? '';
}

/** @param {string} name */
export function parameters(name) {
  return allParameters().getAll(name);
}

/**
 * @param {string} view
 * @param {Query} [query]
 */
export function linkTo(view, query = {}) {
  return `#/${view}${encodeQuery(query)}`;
}

/**
 * This view with some parameters changed; null removes one.
 * @param {Query} changes
 */
export function linkWith(changes) {
  const kept = Object.fromEntries([...allParameters().keys()].map((name) => [name, parameters(name)]));
  return linkTo(viewName(), {...kept, ...changes});
}

const TIME_PARAMETERS = ['from', 'to', 'at'];

/** For a link from a tab whose answer depends on its times: with these changes, `returningToTab` can restore them. */
export function leavingTab() {
  return {back: TIME_PARAMETERS.map(parameter).join('~')};
}

/** @returns {Query} */
export function returningToTab() {
  const times = parameter('back').split('~');
  return parameter('back') ? {back: null, ...Object.fromEntries(TIME_PARAMETERS.map((name, i) => [name, times[i]]))} :
                             {};
}

/** @param {Query} changes */
export function go(changes) {
  location.hash = linkWith(changes);
}

/**
 * Like `go`, for changes too small to earn a step of the history.
 * @param {Query} changes
 */
export function adjust(changes) {
  location.replace(linkWith(changes));
}

/**
 * Which sessions a view is about, in the API's terms.
 * @returns {{session: string} | {device: string[], label: string[]}}
 */
export function chosenSessions() {
  const session = parameter('session');
  return session ? {session} : {device: parameters('device'), label: parameters('label')};
}
