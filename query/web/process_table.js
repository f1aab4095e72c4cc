// The processes that use the most CPU, memory and GPU memory at the end of a time range.

import {linkWith} from './address.js';
import {get} from './api.js';
import {fill, h} from './dom.js';
import {formatTime, formatValue} from './format.js';
import {Panel} from './panel.js';
import {table} from './table.js';
import {rangeSelectors} from './time_range.js';
import {describeSeries, GPU_PROCESS_MEMORY, PROCESS_CPU, PROCESS_MEMORY, processIdentity} from './tracks.js';

const MOST_PROCESSES = 12;
const AMOUNTS = /** @type {const} */ ([
  ['CPU', 'cpu_percent', 'percent', PROCESS_CPU],
  ['Memory', 'memory_bytes', 'bytes', PROCESS_MEMORY],
  ['GPU memory', 'gpu_memory_bytes', 'bytes', GPU_PROCESS_MEMORY],
]);

/** @param {ProcessUse[]} processes */
function usesTable(processes) {
  const known = AMOUNTS.filter(([, member]) => processes.some((process) => process[member] !== null));
  /** @type {import('./table.js').Column<ProcessUse>[]} */
  const amounts = known.map(([title, member, unit, track]) => ({
    title,
    style: 'number',
    cell: (process) => h(process[member] === null ? 'span' : 'a',
        {href: process[member] !== null && linkWith({process: processIdentity(process.labels), track})},
        formatValue(process[member], unit)),
  }));
  const nameOf = (/** @type {ProcessUse} */ {labels}) => {
    const {title, detail} = describeSeries(labels, 'A process');
    return [title, h('span', {class: 'caption'}, ` ${detail}`)];
  };
  return table([{title: 'Process', style: 'wide', cell: nameOf}, ...amounts], processes);
}

/**
 * @param {import('./page.js').Page} page
 * @param {Query} scope
 */
export function processTable(page, scope) {
  const panel = new Panel(page, 'Processes');
  panel.element.hidden = true;

  /** @param {import('./time_range.js').TimeRange} range */
  function load(range) {
    const query = {...scope, ...rangeSelectors(range), limit: MOST_PROCESSES};
    return panel.load(range, (signal) => get('processes', query, signal), ({processes}) => {
      panel.element.hidden = processes.length === 0;
      if (panel.element.hidden) return null;
      fill(panel.caption, `the largest at ${formatTime(Math.max(...processes.map(({time}) => time)))}`);
      return usesTable(processes);
    });
  }
  return {element: panel.element, load};
}
