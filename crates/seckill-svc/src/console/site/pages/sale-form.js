// Making a sale, and editing its terms. Items of a sale that exists are edited on its live page.

import { call, get } from "../api.js";
import { h } from "../dom.js";
import { MODES, zoneName } from "../format.js";
import { eligibilityBody, eligibilityFields } from "../parts/eligibility.js";
import { ask, changes, checkbox, choice, field, fields, form, numberField, numberOr, timeField, valuesOf } from "../parts/forms.js";
import { itemBody, itemFields } from "../parts/item-forms.js";
import { button, card, heading, linkButton, toast } from "../parts/widgets.js";
import { go, link } from "../router.js";
import { t } from "../words.js";

/** The fields of each mode. Those of the other modes are disabled, and so not sent. */
function modeFields(session) {
  const turn = (seconds) =>
    numberField(t("Seconds to buy, per turn"), "buyWindowSeconds", session.buyWindowSeconds, { min: 1, placeholder: seconds });
  const inZone = { hint: zoneName() };
  const group = (name, note, ...content) =>
    h("fieldset", { name, disabled: name !== session.mode }, h("p.muted", note), content.length > 0 && fields(content));
  return [
    group("first_come", t("The fastest requests win.")),
    group(
      "lottery",
      t("Buyers enter beforehand, and those drawn get a turn to buy."),
      timeField(t("Entries open"), "reserveStart", session.reserveStart, inZone),
      timeField(t("Draw"), "drawTime", session.drawTime, inZone),
      turn(600),
    ),
    group(
      "queue",
      t("Early buyers are shuffled, later ones follow, and all are let in by turns."),
      numberField(t("Buyers let in per second"), "admitRate", session.admitRate, { min: 1, placeholder: 100 }),
      turn(60),
    ),
  ];
}

function termFields(session) {
  const groups = modeFields(session);
  const mode = choice(t("Mode"), "mode", MODES, session.mode);
  mode.classList.add("narrow");
  mode.onchange = ({ target }) => {
    for (const group of groups) group.disabled = group.name !== target.value;
  };
  return [
    card(
      null,
      fields(
        field(t("Name"), "name", { value: session.name, required: true, autofocus: !session.id }),
        timeField(t("Start"), "startTime", session.startTime, { hint: zoneName() }),
        timeField(t("End"), "endTime", session.endTime, { hint: zoneName() }),
      ),
      !session.id && checkbox(t("A rehearsal: not listed, and can be deleted with its orders"), "test"),
    ),
    card(null, mode, groups),
    card(null, eligibilityFields(session.eligibility)),
  ];
}

/** Times go as they were typed: the server reads them in the shop's zone. */
function terms(values, session) {
  const { name, startTime, endTime, mode, reserveStart, drawTime } = values;
  return {
    ...{ name, startTime, endTime, mode, reserveStart, drawTime },
    buyWindowSeconds: numberOr(values.buyWindowSeconds),
    admitRate: numberOr(values.admitRate),
    eligibility: eligibilityBody(values, session.eligibility),
  };
}

export function newSalePage() {
  const rows = h("div.rows");
  // The API names a fault by its item's place, so the fields' names must follow their rows.
  const renumber = () =>
    [...rows.children].forEach((row, place) => {
      for (const input of row.querySelectorAll("input")) input.name = input.name.replace(/\d+/, place);
    });
  const addRow = () => {
    const remove = button(t("Remove"), () => {
      row.remove();
      renumber();
    });
    const row = h("div.fields.item-row", itemFields(`items[${rows.children.length}].`), remove);
    rows.append(row);
  };
  addRow();

  const onSubmit = async (values) => {
    const items = [...rows.children].map((_, place) => itemBody(values, `items[${place}].`));
    const { data } = await call("POST", "/sessions", { body: { ...terms(values, {}), test: "test" in values, items } });
    go(`/sales/${data.id}`);
  };
  return [
    heading(t("New sale")),
    form(
      { submit: t("Create sale"), cancel: linkButton(t("Cancel"), link("/sales")), onSubmit },
      termFields({ mode: "first_come" }),
      card(t("Items"), rows, h("div.actions", button(t("Add an item"), addRow))),
    ),
  ];
}

function remove({ id, name }) {
  const onSubmit = async () => {
    await call("DELETE", `/sessions/${id}`);
    go("/sales");
  };
  ask(t("Delete {0}?", name), { submit: t("Delete"), look: "danger", onSubmit }, h("p", t("A sale that has real orders cannot be deleted.")));
}

/** @param {import("../router.js").Visit} visit */
export async function editSalePage({ id }) {
  const session = await get(`/sessions/${id}`, { items: false });
  const onSubmit = async (values) => {
    const after = terms(values, session);
    // A new mode needs all its fields, even one that the old mode had too.
    const body = changes(after.mode === before.mode ? before : { ...before, buyWindowSeconds: null }, after);
    await call("PATCH", `/sessions/${id}`, { body, version: session.version, query: { items: false } });
    toast(t("Saved."));
    go(`/sales/${id}`);
  };
  const element = form({ submit: t("Save"), cancel: linkButton(t("Cancel"), link(`/sales/${id}`)), onSubmit }, termFields(session));
  const before = terms(valuesOf(element), session);
  return [heading(t("Edit sale"), session.name, button(t("Delete"), () => remove(session))), element];
}
