// A flame graph of the chosen sessions, or of how they differ from a baseline, and its costliest functions.

import {adjust, linkTo, linkWith, parameter, parameters} from './address.js';
import {fetchExport, get, jointCoverage} from './api.js';
import {Choice, linkButton, SearchBox} from './controls.js';
import {fill, h} from './dom.js';
import {downloadButton} from './download.js';
import {FlameGraph} from './flame_graph.js';
import {buildTree, callAt, functionCosts} from './flame_tree.js';
import {formatChange, formatShare, formatValue} from './format.js';
import {icon} from './icons.js';
import {Panel} from './panel.js';
import {emptyState, notice} from './states.js';
import {table} from './table.js';
import {chosenRange, rangeParameters, rangeSelectors} from './time_range.js';

/** @typedef {import('./flame_tree.js').FunctionCost} FunctionCost */

const MOST_FUNCTIONS = 15;
const TYPE_TITLES = new Map([
  ['samples', 'CPU samples'],
  ['cpu', 'CPU time'],
  ['off_cpu', 'Time spent waiting'],
  ['tensor_growth', 'Tensors gained'],
  ['slices', 'Slices'],
  ['native_allocated', 'Native memory allocated'],
  ['native_live', 'Native memory still held'],
]);
// Two groups seldom have as many devices or as much time, so shares are the default.
const SCALES = [['', 'By share of the total'], ['absolute', 'By amount']];

/**
 * @param {Query} selectors
 * @param {Query | null} baselineSelectors
 * @param {string} type
 * @param {AbortSignal} signal
 */
async function askProfiles(selectors, baselineSelectors, type, signal) {
  const profile = await get('profile', {...selectors, type}, signal);
  const baseline = baselineSelectors && profile.type ?
      await get('profile', {...baselineSelectors, type: profile.type}, signal) :
      null;
  return {...jointCoverage(baseline ? [profile, baseline] : [profile]), profile, baseline};
}

/**
 * @param {FunctionCost[]} costs
 * @param {import('./flame_graph.js').Look} look
 */
function functionTable(costs, {unit, total, baselineTotal, factor, search}) {
  const isDifference = baselineTotal !== null;
  const changeOf = (/** @type {FunctionCost} */ cost) => cost.self - cost.baselineSelf;
  // Where shares are the same, amounts decide.
  const weightOf = (/** @type {FunctionCost} */ cost) =>
      (isDifference ? Math.abs(cost.self - cost.baselineSelf * factor) + Math.abs(changeOf(cost)) / 1e6 : cost.self);
  const found =
      costs.filter((cost) => (search ? cost.name.toLowerCase().includes(search.toLowerCase()) : weightOf(cost) > 0));
  if (!found.length)
    return search ? emptyState('No function matches', 'Try fewer letters.') :
                    emptyState('No differences', 'Try another baseline.');
  /** @type {import('./table.js').Column<FunctionCost>[]} */
  const figures = isDifference ?
      [
        {title: 'Baseline', style: 'number minor', cell: (cost) => formatValue(cost.baselineSelf, unit)},
        {
          title: 'Change',
          style: 'number',
          cell: (cost) => h('span', {class: changeOf(cost) > 0 ? 'more' : 'less'}, formatChange(changeOf(cost), unit))
        },
        {
          title: 'Share',
          style: 'number minor',
          cell: (cost) => `${formatShare(cost.baselineSelf / baselineTotal)} → ${formatShare(cost.self / total)}`
        },
      ] :
      [
        {title: 'Share', style: 'number minor', cell: (cost) => formatShare(cost.self / total)},
        {title: 'With callees', style: 'number', cell: (cost) => formatValue(cost.total, unit)},
      ];
  return table(
      [
        {
          title: 'Function',
          style: 'wide code',
          cell: ({name}) =>
              h('button', {type: 'button', class: 'clipped', title: name, onclick: () => adjust({find: name})}, name)
        },
        {title: 'Self', style: 'number', cell: (cost) => formatValue(cost.self, unit)},
        ...figures,
      ],
      found.sort((a, b) => weightOf(b) - weightOf(a)).slice(0, MOST_FUNCTIONS));
}

/** @param {Profile} profile */
function noStacks({types}) {
  return parameter('type') && types.length ?
      emptyState('No stacks of this kind here', 'Choose another kind, or another time.',
          linkButton('Show what there is', linkWith({type: null}))) :
      emptyState('No stacks in this range',
          'They come from CPU sampling, trace markers, native allocation hooks and imported profiles. ' +
              'Choose another time, or import a capture that has them.');
}

/**
 * @param {import('./page.js').Page} page
 * @param {Child[]} actions
 */
export function flamePanel(page, ...actions) {
  const [type, scale] = [new Choice('type', 'Kind of profile'), new Choice('scale', 'How to compare')];
  const search = new SearchBox('find', 'Find a function');
  const graph = new FlameGraph();
  /** @type {Query} */
  let shownQuery = {};
  const save =
      downloadButton([icon('download'), 'pprof'], () => fetchExport('profile', {...shownQuery, format: 'pprof'}));
  const panel = new Panel(page, 'Flame graph', type.element, search.element, save, actions);
  const functions = new Panel(page, 'Functions');
  const key = h('div', {class: 'flame-key'},
      h('span', {}, h('span', {class: 'more'}, 'Red'), ' costs more than in the baseline, ',
          h('span', {class: 'less'}, 'blue'), ' less.'),
      scale.element);
  for (const element of [type.element, search.element, save, functions.element]) element.hidden = true;

  /**
   * @param {Profile} profile
   * @param {Profile | null} baseline
   */
  function render(profile, baseline) {
    type.sync(profile.types.map(({name}) => [name, TYPE_TITLES.get(name) ?? name]), profile.type ?? '');
    type.element.hidden = profile.types.length === 0;
    for (const element of [search.element, save, functions.element]) element.hidden = !profile.total;
    const compared = baseline?.total ? baseline : null;
    fill(panel.caption, profile.total > 0 && [
      `${formatValue(profile.total, profile.unit)} in all`,
      compared && `, against ${formatValue(compared.total, profile.unit)} in the baseline`
    ]);
    if (!profile.total) return noStacks(profile);
    const factor = compared && !scale.sync(SCALES) ? profile.total / compared.total : 1;
    const top = callAt(buildTree(profile, compared), parameters('zoom'));
    const look = {
      unit: profile.unit,
      total: profile.total,
      baselineTotal: compared?.total ?? null,
      factor,
      search: search.sync()
    };
    fill(functions.caption, compared ? 'the largest changes, with those that are gone' : 'the largest own costs');
    functions.show(functionTable(functionCosts(top), look));
    return [
      compared ? key :
                 baseline &&
              notice('warning',
                  'The baseline has no such stacks, so nothing is compared. Choose other labels or another time.'),
      graph.show(top, look),
    ];
  }

  /**
   * Resolves to false if there are no stacks of any kind.
   * @param {Query} selectors
   * @param {Query | null} baselineSelectors
   */
  async function load(selectors, baselineSelectors) {
    const wanted = parameter('type');
    const answer = await panel.load([selectors, baselineSelectors, wanted],
        (signal) => askProfiles(selectors, baselineSelectors, wanted, signal), ({profile, baseline}) => {
          shownQuery = {...selectors, type: profile.type};
          return render(profile, baseline);
        });
    if (!graph.element.isConnected) functions.element.hidden = true;
    return !answer || answer.profile.total > 0 || Boolean(wanted);
  }
  return {element: h('div', {class: 'stack'}, panel.element, functions.element), load};
}

/**
 * The flame graph of one device or session.
 * @param {import('./page.js').Page} page
 * @param {Query} scope
 */
export function flameTab(page, scope) {
  const compare = linkButton('Merge or compare', '');
  const panel = flamePanel(page, compare);

  /** @param {import('./time_range.js').TimeRange} range */
  function load(range) {
    const isWholeSession = scope.session && !chosenRange();
    compare.href =
        linkTo('flame', {...scope, ...(isWholeSession ? {} : rangeParameters(range)), type: parameter('type')});
    return panel.load(isWholeSession ? scope : {...scope, ...rangeSelectors(range)}, null);
  }
  return {element: panel.element, load};
}
