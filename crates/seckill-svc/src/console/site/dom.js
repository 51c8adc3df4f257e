// Making elements. Strings become text nodes, never markup.

/** @typedef {Node|string|number|false|null|undefined|Child[]} Child */

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/**
 * @param {string} name A tag, then any classes: `p.muted.small`.
 * @param {object|Child} [first] The element's properties, if it is a plain object.
 * @param {...Child} rest
 * @returns {HTMLElement}
 */
export function h(name, first, ...rest) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  const hasProperties = first?.constructor === Object;
  for (const [property, value] of Object.entries(hasProperties ? first : {})) {
    if (value !== undefined) element[property] = value;
  }
  return put(element, hasProperties ? rest : [first, rest]);
}

/** Replaces the children. @param {Element} element @param {...Child} children */
export function put(element, ...children) {
  element.replaceChildren(...nodes(children));
  return element;
}

/** @param {string} tag @param {Record<string, string>} attributes @param {...Child} children */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return put(element, children);
}

/**
 * Like `put`, for what is drawn again and again: a child that looks the same stays, and with it
 * a click under way, the focus and the selection. Handlers must not capture what may change.
 */
export function refresh(element, ...children) {
  const fresh = nodes(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const old = [...element.childNodes];
  fresh.forEach((node, at) => {
    if (!old[at]) element.append(node);
    else if (!old[at].cloneNode().isEqualNode(node.cloneNode()) || node.onclick) {
      if (!old[at].isEqualNode(node)) old[at].replaceWith(node);
    } else if (node instanceof Element) refresh(old[at], [...node.childNodes]);
  });
  for (const node of old.slice(fresh.length)) node.remove();
  return element;
}
