// Where a sale's units are.

import { h } from "../dom.js";
import { number } from "../format.js";
import { t } from "../words.js";

/** @typedef {{available: ?number, pending: ?number, unpaid: number, paid: number}} Units */

/** In the order in which a unit goes through them. */
export const STAGES = [
  { name: "available", label: t("Available"), note: t("On offer") },
  { name: "pending", label: t("Pending"), note: t("Being made into orders") },
  { name: "unpaid", label: t("Unpaid"), note: t("Ordered, not yet paid for") },
  { name: "paid", label: t("Paid"), note: t("Sold for good") },
];

/** @param {Units[]} items @returns {Units} */
export function sumOf(items) {
  const sum = (name) => (items.some((item) => item[name] === null) ? null : items.reduce((total, item) => total + item[name], 0));
  return Object.fromEntries(STAGES.map(({ name }) => [name, sum(name)]));
}

/** From the ledger's sums alone, which count a pending unit as available. @returns {Units} */
export const sessionUnits = ({ total, taken, paid }) => ({ available: total - taken, pending: null, unpaid: taken - paid, paid });

/** @param {Partial<Units>} units */
export function stockBar(units) {
  const part = ({ name }) => {
    const element = h(`span.${name}`);
    element.style.flexGrow = units[name];
    return element;
  };
  return h("div.stock", STAGES.filter(({ name }) => units[name] > 0).map(part));
}

/** @param {Units} units */
export function unitFigures(units) {
  const figure = ({ name, label, note }) => h(`div.${name}`, h("dt", h("i"), label), h("dd", number(units[name])), h("small", note));
  return [h("dl.units", STAGES.map(figure)), stockBar(units)];
}
