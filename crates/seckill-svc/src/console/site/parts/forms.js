// Forms and dialogs. The server checks the values; its refusals name the field at fault.

import { h, put } from "../dom.js";
import { dateTime } from "../format.js";
import { go, here } from "../router.js";
import { t } from "../words.js";
import { button } from "./widgets.js";

/**
 * @param {string} label @param {string} name The field's name in the API.
 * @param {object} [properties] Of the input; `hint` is shown below it, `tag` replaces `input`.
 */
export function field(label, name, { hint, tag = "input", ...properties } = {}) {
  return h("label.field", h("span", label), h(tag, { name, autocomplete: "off", ...properties }), hint && h("small", hint));
}

/** @param {number} [time] */
export function timeField(label, name, time, properties) {
  const value = time ? dateTime(time).replace(" ", "T") : "";
  return field(label, name, { type: "datetime-local", step: 1, required: true, value, ...properties });
}

export const numberField = (label, name, value, properties) => field(label, name, { type: "number", value, ...properties });

/** @param {Record<string, string>} options Labels by value. */
export function choice(label, name, options, chosen) {
  const option = ([value, text]) => h("option", { value, selected: value === chosen }, text);
  return h("label.field", h("span", label), h("select", { name }, Object.entries(options).map(option)));
}

export const checkbox = (label, name, checked) => h("label.check", h("input", { type: "checkbox", name, checked }), label);

export const fields = (...content) => h("div.fields", content);

/** The enabled fields' values by name. @param {HTMLFormElement} element @returns {Record<string, any>} */
export function valuesOf(element) {
  const trimmed = ([name, value]) => [name, typeof value === "string" ? value.trim() : value];
  return Object.fromEntries([...new FormData(element)].map(trimmed));
}

/** A number, or undefined for an empty field. @param {string} [text] */
export const numberOr = (text) => (text ? Number(text) : undefined);

/** Only what was changed is sent, so that an edit touches nothing else. */
export function changes(before, after) {
  const differs = ([name, value]) => JSON.stringify(value) !== JSON.stringify(before[name]);
  return Object.fromEntries(Object.entries(after).filter(differs));
}

/**
 * @param {{submit: string, look?: string, cancel?: Node, onSubmit: (values: Record<string, any>) => any}} options
 * @returns {HTMLFormElement} It keeps what was typed when `onSubmit` throws.
 */
export function form({ submit, look = "primary", cancel, onSubmit }, ...content) {
  const complaint = h("p.notice.bad", { role: "alert", hidden: true });
  const submitter = h(`button.${look}`, submit);
  const element = h("form", content, complaint, h("div.actions", submitter, cancel));
  element.onsubmit = async (event) => {
    event.preventDefault();
    for (const input of element.elements) input.ariaInvalid = null;
    [submitter.disabled, complaint.hidden] = [true, true];
    try {
      await onSubmit(valuesOf(element));
    } catch (error) {
      const [, name, cause] = error.message.match(/^([\w.[\]]+): (.*)$/s) ?? [];
      const input = [...element.elements].find((input) => input.name === name);
      const label = input?.closest(".field")?.firstChild.textContent;
      put(complaint, label ? `${label}: ${cause}` : error.message).hidden = false;
      if (input) Object.assign(input, { ariaInvalid: "true" }).focus();
    }
    submitter.disabled = false;
  };
  return element;
}

/** Fields whose values become the page's query. */
export function filters(...content) {
  const element = form({ submit: t("Search"), look: "plain", onSubmit: (values) => go(here().path, values) }, fields(content));
  element.className = "filters";
  return element;
}

/** A form in a dialog, which closes once `onSubmit` has succeeded. */
export function ask(title, { onSubmit, ...options }, ...content) {
  const dialog = h("dialog", { ariaLabel: title, onclose: () => dialog.remove() });
  const cancel = button(t("Cancel"), () => dialog.close());
  const submitAndClose = async (values) => {
    await onSubmit(values);
    dialog.close();
  };
  put(dialog, h("h2", title), form({ ...options, cancel, onSubmit: submitAndClose }, content));
  document.querySelector("main").append(dialog);
  dialog.showModal();
}
