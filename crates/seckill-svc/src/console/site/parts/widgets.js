// What many pages are made of.

import { h, put } from "../dom.js";
import { here, link } from "../router.js";
import { t } from "../words.js";

const TOAST_MS = 6000;

/** @param {string} text @param {"good"|"bad"} [kind] */
export function toast(text, kind = "good") {
  const note = h(`p.${kind}`, text);
  put(document.getElementById("toasts"), note);
  setTimeout(() => note.remove(), TOAST_MS);
}

/** @param {Error} error */
export const problem = (error) => h("p.notice.bad", { role: "alert" }, error.message);

/**
 * A button that is off while its action runs, and tells of a failure.
 * @param {string} label @param {() => any} action @param {string} [look] Its class.
 */
export function button(label, action, look = "plain") {
  const onclick = async ({ currentTarget }) => {
    currentTarget.disabled = true;
    try {
      await action();
    } catch (error) {
      toast(error.message, "bad");
    }
    currentTarget.disabled = false;
  };
  return h(`button.${look}`, { type: "button", onclick }, label);
}

export const linkButton = (label, href, look = "plain") => h(`a.button.${look}`, { href }, label);

export const heading = (title, note, ...actions) =>
  h("div.heading", h("div", h("h1", title), note && h("p.muted", note)), h("div.actions", actions));

export const card = (title, ...content) => h("section.card", title && h("h2", title), content);

export const empty = (text) => h("p.empty", text);

/**
 * On a phone each row becomes a block, and each cell shows its column's name.
 * @template Row
 * @param {[name: string, cell: (row: Row) => any, look?: string][]} columns @param {Row[]} rows
 */
export function table(columns, rows) {
  const cells = (row) =>
    columns.map(([name, cell, look = "text"]) => {
      const element = h(`td.${look}`, [cell(row)]);
      element.dataset.name = name;
      return element;
    });
  const head = h("tr", columns.map(([name, , look = "text"]) => h(`th.${look}`, name)));
  return h("table", h("thead", head), h("tbody", rows.map((row) => h("tr", cells(row)))));
}

/** Links to the next and the first page. The browser's Back goes to the one before. @param {string} [next] */
export function pager(next) {
  const { path, query } = here();
  if (!next && !query.after) return null;
  return h(
    "div.pager",
    query.after && linkButton(t("First page"), link(path, { ...query, after: "" })),
    next && linkButton(t("Next page"), link(path, { ...query, after: next })),
  );
}

/** A card with one page of a list. @param {{data: any[], next?: string}} reply */
export const pagedTable = (columns, { data, next }, ifEmpty) =>
  card(null, data.length ? table(columns, data) : empty(ifEmpty), pager(next));

/** @param {?string} id */
export const saleLink = (id) => id && h("a", { href: link(`/sales/${id}`) }, `#${id}`);

/** A link to the sale of an item. @param {?string} killId */
export const itemLink = (killId) => killId && h("a", { href: link(`/sales/${killId.split("-")[0]}`) }, killId);
