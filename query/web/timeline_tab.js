// CPUs, threads, slices, frames, counters and logs of one device or session, on one axis.

import {adjust, go, parameter} from './address.js';
import {get, jointCoverage} from './api.js';
import {now} from './clock.js';
import {SearchBox} from './controls.js';
import {h} from './dom.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';
import {rangeBetween, rangeSelectors} from './time_range.js';
import {chosenSelection, selectParameter, SHORTEST_SPAN, spanOf, spanParameters, toMicros} from './timeline_address.js';
import {Board} from './timeline_board.js';
import {TimelineData} from './timeline_data.js';
import {detailsPanel} from './timeline_details.js';
import {handleTimelineInput, HINT} from './timeline_input.js';
import {momentPanel, searchPanel, selectionPanels} from './timeline_lists.js';
import {MARK_PIXELS} from './timeline_paint.js';
import {groupRows, holdsPick, isSearchedFor} from './timeline_rows.js';

/**
 * @typedef {import('./timeline_address.js').Span} Span
 * @typedef {import('./time_range.js').TimeRange} TimeRange
 */

// Moves reach the address once they pause, and are one step of the history unless they pause for longer.
const ADDRESS_PAUSE_MS = 300;
const HISTORY_PAUSE_MS = 2000;
const MOST_PIXELS = 4000;
// Of those that have only counters.
const MOST_PROCESSES = 1000;

/** Keeps the board's content current with one request at a time, so that a held key cannot pile them up. */
class Feed {
  /** @type {TimelineData | undefined} */
  data;
  #board;
  #panel;
  /** @type {Promise<void> | undefined} */
  #running;
  #version = 0;

  /**
   * @param {import('./page.js').Page} page
   * @param {Board} board
   */
  constructor(page, board) {
    this.#board = board;
    this.#panel = new Panel(page, null);
    /** Shows a failure. */
    this.element = this.#panel.element;
    board.addEventListener('change', () => this.update());
  }

  /** @param {TimelineData} data */
  use(data) {
    if (data !== this.data) this.#version++;
    this.data = data;
  }

  #question() {
    const rows = this.#board.shown().map(({row}) => row).filter(({group}) => !group);
    const pixels = Math.min(MOST_PIXELS, Math.ceil(this.#board.scale.width / MARK_PIXELS));
    return {rows, pixels, key: JSON.stringify([rows.map(({key}) => key), this.#board.view, pixels, this.#version])};
  }

  /** Resolves once the board has what it shows. */
  update() {
    this.#running ??= this.#run().finally(() => this.#running = undefined);
    return this.#running;
  }

  async #run() {
    this.#board.element.setAttribute('aria-busy', 'true');
    for (let asked = ''; this.data && asked !== this.#question().key;) {
      const [data, view, {rows, pixels, key}] = [this.data, this.#board.view, this.#question()];
      asked = key;
      if (pixels > 0)
        await this.#panel.load(key, (signal) => data.fetch(rows, view, pixels, signal),
            ({contents}) => void this.#board.setContents(contents));
    }
    this.#board.element.removeAttribute('aria-busy');
  }
}

/**
 * @param {Query} scope
 * @param {TimeRange} whole
 * @param {AbortSignal} signal
 */
async function askOutline(scope, whole, signal) {
  const selectors = {...scope, ...(scope.session ? {} : rangeSelectors(whole))};
  const [drawn, named, used] = await Promise.all([
    get('timeline/lanes', selectors, signal), get('counters/names', selectors, signal),
    get('processes', {...selectors, limit: MOST_PROCESSES}, signal)
  ]);
  return {
    ...jointCoverage([drawn, named, used]),
    selectors,
    processes: new Map(used.processes.map(({labels}) => [labels.pid, labels.process])),
    lanes: drawn.lanes,
    recorded: drawn.recorded.map(([from, to]) => ({from: toMicros(from), to: toMicros(to)})),
    tracks: [...new Set(named.names.map(({name}) => name))],
    data: new TimelineData(scope, spanOf(whole)),
  };
}

/**
 * @param {import('./page.js').Page} page
 * @param {Query} scope A device or a session.
 */
export function timelineTab(page, scope) {
  const [board, search] = [new Board(page.signal), new SearchBox('search', 'Search slices, logs, threads')];
  const readout = h('p', {class: 'flame-readout'}, HINT);
  const [panel, feed] = [new Panel(page, 'Timeline', search.element), new Feed(page, board)];
  const [details, found, moment, selection] =
      [detailsPanel(page, scope), searchPanel(page, scope), momentPanel(page, scope), selectionPanels(page, scope)];
  const lists = [details, moment, selection, found].map(({element}) => element);
  for (const list of lists) list.hidden = true;
  /** @type {Map<string, string[]>} */
  const countersByPid = new Map();
  /** The time whose lanes are listed. They stay in place while the user zooms within it. */
  const within = chosenSelection('within');
  let whole = rangeBetween(Number(within?.from ?? 0) / 1e6, Number(within?.to ?? 0) / 1e6);
  /** @type {Awaited<ReturnType<typeof askOutline>> | undefined} */
  let outline;
  /** The times that the address had when the user began to move, and after the last move that it has taken. */
  let [movedFrom, written] = ['', ''];
  const addressTimes = () => ['from', 'to', 'tab'].map(parameter).join();
  let limits = {from: 0, to: 0};
  let [addressTimer, lastMoveAt, revealed, listed] = [0, -Infinity, '', ''];
  const listsStart = h('div', {class: 'lists-start'});

  /** @param {Span} wanted */
  function move(wanted) {
    const length = Math.round(Math.max(SHORTEST_SPAN, Math.min(wanted.to - wanted.from, limits.to - limits.from)));
    const from =
        Math.round(Math.max(limits.from, Math.min(limits.to - length, (wanted.from + wanted.to - length) / 2)));
    if (from === board.view.from && from + length === board.view.to) return;
    board.view = {from, to: from + length};
    board.change();
    clearTimeout(addressTimer);
    movedFrom = addressTimes();
    addressTimer = setTimeout(writeAddress, ADDRESS_PAUSE_MS);
  }

  function writeAddress() {
    clearTimeout(addressTimer);
    addressTimer = 0;
    // The user may have gone back meanwhile.
    if (!board.element.isConnected || movedFrom !== addressTimes())
      return void window.dispatchEvent(new Event('hashchange'));
    const isSameStep = written === movedFrom && performance.now() - lastMoveAt < HISTORY_PAUSE_MS;
    (isSameStep ? adjust : go)(spanParameters(board.view));
    [lastMoveAt, written] = [performance.now(), addressTimes()];
  }
  handleTimelineInput({board, readout, move, signal: page.signal});
  // Links are made from the address, so it must be current before one is clicked.
  board.element.addEventListener('pointerleave', () => addressTimer && writeAddress());

  /** Those of the open processes on the screen. Without them the timeline is only poorer. */
  async function findCounters() {
    const shown = board.shown().map(({row: {group, lane}}) => (group?.isOpen ? group.pid : lane?.pid));
    const pids = [...new Set(shown)].flatMap((pid) => (pid && !countersByPid.has(String(pid)) ? String(pid) : []));
    if (!pids.length || !outline?.tracks.length) return;
    await Promise.all(pids.map(async (pid) => {
      countersByPid.set(pid, []);
      const answer = await get('counters', {...outline?.selectors, pid}, page.signal).catch(() => null);
      countersByPid.set(pid, [...new Set(answer?.counters.map(({name}) => name))]);
    }));
    board.setGroups(groupRows(outline, countersByPid));
    board.draw();
    await feed.update();
  }
  board.addEventListener('change', findCounters);

  /** What the user has just asked for may be below the screen's edge. */
  function revealLists() {
    const subject = ['pick', 'at', 'select', 'search'].map(parameter).join('');
    if (subject && subject !== listed) listsStart.scrollIntoView({block: 'nearest'});
    listed = subject;
  }

  /** A new pick, search or process is scrolled to once. */
  function reveal() {
    const subject = ['pick', 'search', 'process'].map(parameter).join('\n');
    if (subject === revealed) return;
    revealed = subject;
    if (board.reveal(holdsPick) ||
        board.reveal(({lane}) => Boolean(lane && isSearchedFor({...lane, process: '', pid: ''}))))
      return;
    if (parameter('search') || parameter('process')) board.reveal(({group}) => Boolean(group?.pid));
  }

  /** @type {import('./layout.js').TabContent['load']} */
  async function load(range, {span}) {
    if (!addressTimer) board.view = spanOf(range);
    const isWithin = range.from >= whole.from && range.to <= whole.to && !range.preset;
    whole = span ?? (isWithin ? rangeBetween(whole.from, whole.to) : range);
    limits = spanOf({from: span ? Math.min(span.from, range.from) : 0, to: Math.max(span ? span.to : now(), range.to)});
    search.sync();
    // So that the address gives the same lanes and matches.
    const listedTime =
        !span && (whole.from < range.from - 0.001 || whole.to > range.to + 0.001) ? selectParameter(spanOf(whole)) : '';
    if (listedTime !== parameter('within')) adjust({within: listedTime});
    const answer = await panel.load(whole, (signal) => askOutline(scope, whole, signal), (drawn) => {
      outline = drawn;
      board.recorded = drawn.recorded;
      board.setGroups(groupRows(drawn, countersByPid));
      feed.use(drawn.data);
      if (drawn.lanes.length || drawn.tracks.length) return [readout, feed.element, board.element];
      return emptyState(
          'Nothing to draw in this range', 'Choose another time. Stacks without times are under Flame graph.');
    });
    if (!answer) return;
    reveal();
    board.draw();
    await Promise.all([
      feed.update().then(findCounters), details.load(answer.lanes), moment.load(), selection.load(),
      found.load(scope.session ? {} : rangeSelectors(whole), range)
    ]);
    revealLists();
  }
  return {element: h('div', {class: 'stack'}, h('div', {}, panel.element, listsStart), lists), load};
}
