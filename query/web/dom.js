// Builds elements. Strings always become text nodes, so nothing that a device sent can become markup.

/** @typedef {string | number | boolean | null | undefined | ((event: any) => unknown) | Labels} Attribute */

const FOCUSABLE = 'a[href], button, input, select, textarea, summary, [tabindex]';

/**
 * @param {Child[]} children
 * @returns {(Node | string)[]}
 */
function nodesOf(children) {
  return children.flatMap((child) => {
    if (Array.isArray(child)) return nodesOf(child);
    if (child === false || child === null || child === undefined) return [];
    return child instanceof Node ? child : String(child);
  });
}

/**
 * A function is a listener (`onclick`), an object is the style, and false or null leaves an attribute out.
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {Record<string, Attribute>} attributes
 * @param {Child[]} children
 */
function furnish(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value === null || value === undefined) continue;
    if (typeof value === 'function') {
      element.addEventListener(name.slice('on'.length), value);
    } else if (typeof value === 'object') {
      for (const [property, setting] of Object.entries(value)) element.style.setProperty(property, setting);
    } else {
      element.setAttribute(name, value === true ? '' : String(value));
    }
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} K
 * @param {K} tag
 * @param {Record<string, Attribute>} [attributes]
 * @param {Child[]} children
 */
export function h(tag, attributes = {}, ...children) {
  return furnish(document.createElement(tag), attributes, children);
}

/**
 * A decorative outline, scaled to the size that the style gives it.
 * @param {string} className
 * @param {string} viewBox
 * @param {string[]} paths
 */
export function drawing(className, viewBox, ...paths) {
  const namespace = 'http://www.w3.org/2000/svg';
  return furnish(document.createElementNS(namespace, 'svg'),
      {'class': className, viewBox, 'preserveAspectRatio': 'none', 'aria-hidden': 'true'},
      paths.map((d) => furnish(document.createElementNS(namespace, 'path'), {d}, [])));
}

/**
 * Replaces the content unless it is the same, and keeps the keyboard's place, so that a refresh disturbs nobody.
 * @param {HTMLElement} container
 * @param {Child[]} children
 */
export function fill(container, ...children) {
  const nodes = nodesOf(children).map((node) => (typeof node === 'string' ? new Text(node) : node));
  const old = container.childNodes;
  if (nodes.length === old.length && nodes.every((node, i) => node.isEqualNode(old[i]))) return;
  const focusable = () => /** @type {HTMLElement[]} */ ([...container.querySelectorAll(FOCUSABLE)]);
  const place = focusable().findIndex((element) => element === document.activeElement);
  const focused = focusable()[place];
  container.replaceChildren(...nodes);
  (focused?.isConnected ? focused : focusable()[place])?.focus({preventScroll: true});
}
