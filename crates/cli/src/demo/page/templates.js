// Making elements from the page's templates.

import { t } from "./words.js";

/** @param {ParentNode} root */
export function translate(root) {
  for (const element of root.querySelectorAll("[data-text]")) element.textContent = t(element.dataset.text);
}

/** @param {string} id @returns {HTMLElement} */
export function fromTemplate(id) {
  const element = document.getElementById(id).content.firstElementChild.cloneNode(true);
  translate(element);
  return element;
}

/** Sets text by selector, leaving alone what has not changed. @param {Element} root @param {Record<string, string>} texts */
export function fill(root, texts) {
  for (const [selector, text] of Object.entries(texts)) {
    const element = root.querySelector(selector);
    if (element.textContent !== text) element.textContent = text;
  }
}

/** Makes `elements` the children, without moving them (and losing the focus) if they already are. */
export function arrange(parent, elements) {
  const same = elements.length === parent.children.length && elements.every((one, at) => one === parent.children[at]);
  if (!same) parent.replaceChildren(...elements);
}
