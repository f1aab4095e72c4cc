// Which devices and builds run the same program, and where it leaks as it does here.

import {linkTo} from './address.js';
import {jointCoverage} from './api.js';
import {Choice} from './controls.js';
import {fill, h} from './dom.js';
import {findRows} from './fleet_sql.js';
import {counted, formatChange, formatCount, formatTime, formatValue} from './format.js';
import {Panel} from './panel.js';
import {findRise, LEAST_POINTS} from './rise.js';
import {table} from './table.js';
import {rangeBetween, rangeParameters, rangeSelectors, roundStep, steppedSelectors} from './time_range.js';
import {getSeries, processIdentity} from './tracks.js';

/**
 * @typedef {import('./time_range.js').TimeRange} TimeRange
 * @typedef {import('./rise.js').Rise} Rise
 * @typedef {{series: Series, leak: Rise | null, value: string}} Run A process, with its session's value of the label.
 */

const BUCKETS = 120;
// A shorter rise is a start-up. And one at a very different pace is another fault.
const LEAST_BUCKETS = 4;
const PACE_FACTOR = 5;
const MOST_LISTED = 10;
const LABELS = `SELECT device, label.key AS key, label.value AS value, min(start) AS start, max("end") AS stop
    FROM (SELECT device, start, "end", unnest(map_entries(labels)) AS label FROM session) GROUP BY ALL`;

/** @param {Rise} rise */
function paceOf({amount, from, to}) {
  return amount / (to - from);
}

/**
 * @param {string} track
 * @param {string} program A label, as KEY=VALUE.
 * @param {Rise} own
 * @param {TimeRange} range
 * @param {AbortSignal} signal
 */
async function askElsewhere(track, program, own, range, signal) {
  const length = own.to - own.from;
  // In a long range, a short life or rise is too few buckets. So the time of this rise is looked at more closely.
  const near = rangeBetween(Math.max(range.from, own.from - 2 * length), Math.min(range.to, own.to + length));
  const ranges = roundStep(near, BUCKETS) < roundStep(range, BUCKETS) ? [range, near] : [range];
  const [labels, ...looks] = await Promise.all([
    findRows(LABELS, rangeSelectors(range), signal),
    ...ranges.map(
        (each) => getSeries(track, {...steppedSelectors(each, BUCKETS), match: [program], agg: 'mean'}, signal)),
  ]);
  /** @type {Map<string, Omit<Run, 'value'> & {isJudged: boolean}>} */
  const runs = new Map();
  looks.forEach((look, index) => {
    const shortest = Math.min(LEAST_BUCKETS * roundStep(ranges[index], BUCKETS), length / 2);
    for (const series of look.series) {
      const rise = findRise(series.points.map(([time]) => time), series.points.map(([, value]) => value));
      const isAlike = rise && rise.to - rise.from >= shortest &&
          Math.abs(Math.log(paceOf(rise) / paceOf(own))) <= Math.log(PACE_FACTOR);
      const key = JSON.stringify([series.device, processIdentity(series.labels)]);
      const known = runs.get(key);
      runs.set(key, {
        series,
        leak: isAlike ? rise : known?.leak ?? null,
        isJudged: series.points.length >= LEAST_POINTS || Boolean(known?.isJudged)
      });
    }
  });
  const judged = [...runs.values()].filter(({isJudged}) => isJudged);
  return {
    ...jointCoverage([labels, ...looks]),
    runs: judged,
    unjudged: runs.size - judged.length,
    labels: labels.found
  };
}

/**
 * @param {Run[]} runs
 * @param {string} key
 */
function valuesTable(runs, key) {
  const devicesOf = (/** @type {Run[]} */ some) => new Set(some.map(({series}) => series.device)).size;
  const rows = [...new Set(runs.map(({value}) => value))].map((value) => {
    const own = runs.filter((run) => run.value === value);
    return {value, leaking: devicesOf(own.filter(({leak}) => leak)), running: devicesOf(own)};
  });
  return table(
      [
        {title: key, style: 'wide', cell: ({value}) => value || h('span', {class: 'caption'}, 'none')},
        {
          title: 'Leaks on',
          style: 'number',
          cell: ({leaking}) => h('span', {class: leaking > 0 && 'more'}, formatCount(leaking))
        },
        {title: 'Runs on', style: 'number', cell: ({running}) => counted(running, 'device')},
      ],
      rows.sort((a, b) => b.leaking / b.running - a.leaking / a.running || b.running - a.running)
          .slice(0, MOST_LISTED));
}

/**
 * @param {(Run & {leak: Rise})[]} runs
 * @param {string} key
 * @param {Query} place For the links.
 */
function leaksTable(runs, key, place) {
  const linkOf = (/** @type {Series} */ {device, labels}) =>
      linkTo('device', {name: device, tab: 'cause', process: processIdentity(labels), ...place});
  return table(
      [
        {
          title: 'Device',
          style: 'wide',
          cell: ({series, value}) => [h('a', {href: linkOf(series)}, series.device),
              value && h('span', {class: 'caption'}, ` ${key}=${value}`)]
        },
        {title: 'From about', style: 'number minor', cell: ({leak}) => formatTime(leak.from, 60)},
        {title: 'Rise', style: 'number', cell: ({leak, series}) => formatChange(leak.amount, series.unit)},
        {
          title: 'A minute',
          style: 'number minor',
          cell: ({leak, series}) => formatValue(60 * paceOf(leak), series.unit)
        },
      ],
      runs.sort((a, b) => b.leak.amount - a.leak.amount).slice(0, MOST_LISTED));
}

/**
 * @param {import('./page.js').Page} page
 * @param {string} device
 */
export function elsewherePanel(page, device) {
  const label = new Choice('by', 'Label to count by');
  const panel = new Panel(page, 'The same leak elsewhere', label.element);

  /**
   * @param {string} track
   * @param {import('./process_panel.js').History} history
   * @param {TimeRange} range
   */
  async function load(track, {series: own, rise}, range) {
    const kind = own.labels.program ? 'program' : 'process';
    panel.element.hidden = !rise || !own.labels[kind];
    if (!rise || panel.element.hidden) return panel.cancel();
    const program = `${kind}=${own.labels[kind]}`;
    await panel.load(
        [track, program, rise, range], (signal) => askElsewhere(track, program, rise, range, signal), (answer) => {
          const keys = [...new Set(answer.labels.map(({key}) => String(key)))].sort();
          const key =
              label.sync(keys.map((each) => [each, `By ${each}`]), keys.includes('build') ? 'build' : undefined);
          label.element.hidden = keys.length < 2;
          /** @type {Map<string, import('./fleet_sql.js').Found[]>} */
          const byDevice = new Map();
          for (const row of answer.labels.filter((each) => each.key === key))
            byDevice.set(row.device, [...byDevice.get(row.device) ?? [], row]);
          const isOwn = (/** @type {Series} */ {device: name, labels}) =>
              name === device && labels.pid === own.labels.pid;
          const runs = answer.runs.map(({series, leak: found}) => {
            const leak = isOwn(series) ? rise : found;
            // A device may have changed its build in the range.
            const time = leak ? (leak.from + leak.to) / 2 : series.points[series.points.length >> 1][0];
            const distance = (/** @type {import('./fleet_sql.js').Found} */ {start, stop}) =>
                Math.max(0, start - time, time - stop);
            return {
              series,
              leak,
              value: byDevice.get(series.device)?.sort((a, b) => distance(a) - distance(b))[0].value ?? ''
            };
          });
          const others = runs.flatMap(({leak, ...run}) => (leak && !isOwn(run.series) ? {...run, leak} : []));
          const [leaking, running] = [others, runs].map(
              (some) => new Set(some.map(({series}) => series.device).filter((name) => name !== device)).size);
          fill(panel.caption,
              `on ${formatCount(leaking)} of the ${counted(running, 'other device')} with ${
                  own.labels[kind]} in this range`,
              answer.unjudged > 0 && `; ${counted(answer.unjudged, 'more run')} too short to tell in so long a time`);
          return h('div', {class: 'columns'}, key && valuesTable(runs, key),
              others.length > 0 && leaksTable(others, key, {...rangeParameters(range), track}));
        });
  }
  return {element: panel.element, load};
}
