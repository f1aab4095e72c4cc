// The page's own questions to the fleet tables.

import {runSql} from './api.js';

/** @typedef {Record<string, any>} Found A row, by column. */

/** @param {string} text */
export function quoted(text) {
  return `'${text.replaceAll('\'', '\'\'')}'`;
}

/**
 * A condition: the column holds the text, whatever its case.
 * @param {string} column
 * @param {string} text
 */
export function holds(column, text) {
  return `contains(lower(${column}), lower(${quoted(text)}))`;
}

/**
 * @param {string} sql
 * @param {Query} selectors
 * @param {AbortSignal} signal
 * @returns {Promise<{found: Found[]} & Coverage>}
 */
export async function findRows(sql, selectors, signal) {
  const {columns, rows, error, ...coverage} = await runSql({sql, fleet_tables: true}, selectors, signal);
  if (error) throw new Error(error.message);
  return {...coverage, found: rows.map((row) => Object.fromEntries(columns.map((name, i) => [name, row[i]])))};
}
