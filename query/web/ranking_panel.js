// The processes, devices or groups that hold the most of something, or whose use of it grew the most.

import {linkTo, linkWith, parameters} from './address.js';
import {get, jointCoverage} from './api.js';
import {badge, linkButton} from './controls.js';
import {drawing, h} from './dom.js';
import {counted, formatChange, formatTime, formatValue} from './format.js';
import {Panel} from './panel.js';
import {emptyState} from './states.js';
import {rangeParameters, rangeSelectors, steppedSelectors} from './time_range.js';
import {describeSeries, getSeries, GPU_PROCESS_MEMORY, processIdentity} from './tracks.js';

/**
 * @typedef {import('./time_range.js').TimeRange} TimeRange
 * @typedef {{name: string, by: string, group: string, label: string[], limit: number}} Ranking
 */

const SPARKLINE_BUCKETS = 60;

/**
 * From zero, so that noise looks as small as it is.
 * @param {number[][]} points
 * @param {TimeRange} range
 */
function sparkline(points, {from, to}) {
  const peak = Math.max(...points.map((point) => point[1])) || 1;
  const xs = points.map(([time]) => Math.max(0, 100 * (time - from) / (to - from)).toFixed(1));
  const line = points.map(([, value], index) => `${xs[index]} ${(24 - 23 * value / peak).toFixed(1)}`).join('L');
  const [area, stroke] = line ? [`M${line}V24H${xs[0]}z`, `M${line}h0`] : ['', ''];
  return drawing('sparkline', '0 0 100 24', area, stroke);
}

/**
 * @param {Ranked} entry
 * @param {Ranking} ranking
 * @param {TimeRange} range
 * @param {string} tab Of a process.
 */
function describeEntry({device, labels, members = 0}, {name, by, group}, range, tab) {
  if (device === undefined) {
    const pair = `${group}=${labels[group] ?? ''}`;
    const size = by === 'process' ? counted(members, 'process', 'processes') : counted(members, 'device');
    const href = linkWith({label: [...new Set([...parameters('label'), pair])], group: null, page: null});
    return {title: labels.process ?? pair, detail: `${labels.process ? `${pair} · ` : ''}mean of ${size}`, href};
  }
  const place = {name: device, ...rangeParameters(range)};
  if (by === 'device') return {title: device, detail: '', href: linkTo('device', place)};
  const {title, detail} = describeSeries(labels, 'A process');
  const href = linkTo(
      'device', {...place, tab, process: processIdentity(labels), track: name === GPU_PROCESS_MEMORY ? null : name});
  return {title, detail: [device, detail].filter(Boolean).join(' · '), href};
}

/**
 * For an entry whose samples stop before the range does.
 * @param {Ranked} entry
 * @param {Device[]} devices
 */
function endBadge({device, now, end}, devices) {
  if (device === undefined) return null;
  if (now === null) return badge(`Ended ${formatTime(end, 60)}`, 'neutral');
  return devices.find(({name}) => name === device)?.state === 'silent' && badge('Device silent', 'warning');
}

/**
 * @param {import('./page.js').Page} page
 * @param {string} title
 * @param {'growth' | 'max'} rank
 */
export function rankingPanel(page, title, rank) {
  const panel = new Panel(page, title);
  panel.caption.append(rank === 'growth' ? 'rise in this range, likeliest leak first' : 'peak in this range');

  /**
   * @param {Ranking} ranking
   * @param {TimeRange} range
   * @param {AbortSignal} signal
   */
  async function ask(ranking, range, signal) {
    const answer = await get('top', {...ranking, rank, ...rangeSelectors(range)}, signal);
    const top = answer.top.filter((entry) => rank !== 'growth' || entry.value > 0);
    const shapes = ranking.group ? [] :
                                   await Promise.all(top.map(({device, labels}) => getSeries(ranking.name, {
                                     device,
                                     label: ranking.label,
                                     match: processIdentity(labels),
                                     ...steppedSelectors(range, SPARKLINE_BUCKETS)
                                   },
                                                                 signal)));
    return {...jointCoverage([answer, ...shapes]), unit: answer.unit, top, shapes, hasSamples: answer.top.length > 0};
  }

  /**
   * @param {Ranking} ranking
   * @param {TimeRange} range
   * @param {Device[]} devices
   */
  function load(ranking, range, devices) {
    return panel.load([ranking, range], (signal) => ask(ranking, range, signal), ({top, unit, shapes, hasSamples}) => {
      if (!hasSamples) {
        const newest = linkWith({from: null, to: null});
        return emptyState('No samples in this range', 'Rank by something else, or choose another time.',
            newest !== linkWith({}) && linkButton('Show the newest data', newest));
      }
      if (!top.length) return emptyState('Nothing grew in this range', 'A slow leak shows better over a longer time.');
      return h('ol', {class: `ranking ${rank}`}, top.map((entry, index) => {
        const {title: name, detail, href} =
            describeEntry(entry, ranking, range, rank === 'growth' ? 'cause' : 'charts');
        return h('li', {},
            h('a', {href},
                h('span', {class: 'who'}, h('span', {class: 'clipped name'}, name),
                    h('span', {class: 'clipped caption'}, detail)),
                shapes[index] && sparkline(shapes[index].series[0]?.points ?? [], range),
                h('span', {class: 'amount'},
                    h('strong', {}, (rank === 'growth' ? formatChange : formatValue)(entry.value, unit)),
                    h('span', {class: 'caption'},
                        [
                          rank === 'growth' && `${formatValue(entry.rate * 60, unit)}/min`,
                          `last ${formatValue(entry.last, unit)}`
                        ].filter(Boolean)
                            .join(', ')),
                    endBadge(entry, devices))));
      }));
    });
  }
  return {element: panel.element, load};
}
