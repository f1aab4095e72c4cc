// Tables. A long one is sorted and paged through the address.

import {adjust, parameter} from './address.js';
import {iconButton} from './controls.js';
import {h} from './dom.js';
import {formatCount} from './format.js';

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {string} [style] Classes: number, wide, text, or minor for one that a narrow screen leaves out.
 * @property {(row: Row) => string | number | null} [sortBy]
 */

const collator = new Intl.Collator('en', {numeric: true});

/**
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {(column: Column<Row>) => HTMLElement} [headerOf]
 */
export function table(columns, rows, headerOf = (column) => h('th', {class: column.style}, column.title)) {
  const lineOf = (/** @type {Row} */ row) =>
      h('tr', {}, columns.map(({cell, style}) => h('td', {class: style}, cell(row))));
  return h('div', {class: 'scroller'},
      h('table', {}, h('thead', {}, h('tr', {}, columns.map(headerOf))), h('tbody', {}, rows.map(lineOf))));
}

/**
 * Unknown values come last either way.
 * @template Row
 * @param {Row[]} rows
 * @param {(row: Row) => string | number | null} sortBy
 * @param {number} sign
 */
function sorted(rows, sortBy, sign) {
  return rows.map((row) => ({row, key: sortBy(row)}))
      .sort(({key: a}, {key: b}) => {
        if (a === null || b === null) return Number(a === null) - Number(b === null);
        return sign * (typeof a === 'number' && typeof b === 'number' ? a - b : collator.compare(String(a), String(b)));
      })
      .map(({row}) => row);
}

/**
 * Uses the parameters `sort` (a column's title, after `-` for descending) and `page`.
 * @template Row
 * @param {Column<Row>[]} columns
 * @param {Row[]} rows
 * @param {number} pageSize
 * @param {string} [defaultSort]
 */
export function pagedTable(columns, rows, pageSize, defaultSort = '') {
  const sort = parameter('sort') || defaultSort;
  const isDescending = sort.startsWith('-');
  const sorting = columns.find((column) => column.title === sort.replace(/^-/, ''));
  const ordered = sorting?.sortBy ? sorted(rows, sorting.sortBy, isDescending ? -1 : 1) : rows;
  const pages = Math.ceil(rows.length / pageSize);
  const page = Math.max(1, Math.min(pages, parseInt(parameter('page')) || 1));
  const first = (page - 1) * pageSize;
  const shown = ordered.slice(first, first + pageSize);

  const headerOf = (/** @type {Column<Row>} */ column) => {
    if (!column.sortBy) return h('th', {class: column.style}, column.title);
    const descends = column === sorting ? !isDescending : Boolean(column.style?.includes('number'));
    const onclick = () => adjust({sort: `${descends ? '-' : ''}${column.title}`, page: null});
    return h('th',
        {'class': column.style, 'aria-sort': column === sorting && (isDescending ? 'descending' : 'ascending')},
        h('button', {type: 'button', onclick}, column.title));
  };
  const previous = iconButton('earlier', 'Previous page', () => adjust({page: page - 1}));
  const next = iconButton('later', 'Next page', () => adjust({page: page + 1}));
  previous.disabled = page === 1;
  next.disabled = page === pages;
  return [
    table(columns, shown, headerOf),
    pages > 1 &&
        h('footer', {class: 'pager'},
            `${formatCount(first + 1)}–${formatCount(first + shown.length)} of ${formatCount(rows.length)}`, previous,
            next),
  ];
}
