// Merges stacks into a tree of calls, beside those of a baseline if there is one.

/**
 * @typedef {object} Call
 * @property {string} name
 * @property {string} file
 * @property {Call | null} parent
 * @property {Map<string, Call>} children
 * @property {number} value With its callees.
 * @property {number} baseline Likewise.
 *
 * @typedef {{name: string, self: number, total: number, baselineSelf: number}} FunctionCost
 */

/**
 * @param {{name: string, file: string}} frame
 * @param {Call | null} parent
 * @returns {Call}
 */
function newCall({name, file}, parent) {
  return {name, file, parent, children: new Map(), value: 0, baseline: 0};
}

/**
 * Frames are matched by name, since a file's path may differ from build to build.
 * @param {Profile} profile
 * @param {Profile | null} baseline
 */
export function buildTree(profile, baseline) {
  const root = newCall({name: 'All', file: ''}, null);
  /**
   * @param {Profile} source
   * @param {'value' | 'baseline'} side
   */
  function add({frames, stacks}, side) {
    for (const stack of stacks) {
      let call = root;
      root[side] += stack.value;
      for (const index of stack.frames) {
        const callee = call.children.get(frames[index].name) ?? newCall(frames[index], call);
        call.children.set(callee.name, callee);
        callee[side] += stack.value;
        call = callee;
      }
    }
  }
  add(profile, 'value');
  if (baseline) add(baseline, 'baseline');
  return root;
}

/**
 * The names from below the root down to the call.
 * @param {Call} call
 */
export function pathOf(call) {
  const path = [];
  for (let each = call; each.parent; each = each.parent) path.unshift(each.name);
  return path;
}

/**
 * As far along the path as the tree has anything to draw.
 * @param {Call} root
 * @param {string[]} path
 */
export function callAt(root, path) {
  let call = root;
  for (const name of path) {
    const callee = call.children.get(name);
    if (!callee?.value) break;
    call = callee;
  }
  return call;
}

/**
 * The cost of each function at or under a call. A recursive function counts once in its total.
 * @param {Call} top
 */
export function functionCosts(top) {
  /** @type {Map<string, FunctionCost>} */
  const costs = new Map();
  /** @type {Set<string>} */
  const onStack = new Set();
  /** @param {Call} call */
  function visit(call) {
    const cost = costs.get(call.name) ?? {name: call.name, self: 0, total: 0, baselineSelf: 0};
    costs.set(call.name, cost);
    const isOutermost = !onStack.has(call.name);
    if (isOutermost) cost.total += call.value;
    cost.self += call.value;
    cost.baselineSelf += call.baseline;
    onStack.add(call.name);
    for (const callee of call.children.values()) {
      cost.self -= callee.value;
      cost.baselineSelf -= callee.baseline;
      visit(callee);
    }
    if (isOutermost) onStack.delete(call.name);
  }
  for (const call of top.parent ? [top] : top.children.values()) visit(call);
  return [...costs.values()];
}
