// Sales from a spreadsheet: always a dry run first.

import { call } from "../api.js";
import { h, put } from "../dom.js";
import { dateTime, number, zoneName } from "../format.js";
import { choice, field, fields, form } from "../parts/forms.js";
import { button, card, heading, problem, table } from "../parts/widgets.js";
import { link } from "../router.js";
import { t } from "../words.js";

const STATUS = { new: t("Will be created"), created: t("Created"), exists: t("Imported before") };
const SALES = [
  [t("Sale"), ({ id, name }) => (id ? h("a", { href: link(`/sales/${id}`) }, name) : name), "wide"],
  [t("Start"), (sale) => dateTime(sale.startTime)],
  [t("End"), (sale) => dateTime(sale.endTime)],
  [t("Items"), (sale) => number(sale.itemCount), "number"],
  [t("Status"), ({ status }) => h(status === "created" ? "span.badge.good" : "span.badge", STATUS[status])],
];
const FAULTS = [
  [t("Row"), (fault) => fault.row],
  [t("Column"), (fault) => fault.column && h("code", fault.column)],
  [t("Problem"), (fault) => fault.cause, "wide"],
];

export function importPage() {
  const result = h("div.rows");
  const send = async (file, dateOrder, dryRun) => {
    try {
      const { data } = await call("POST", "/import", { body: file, query: { dryRun, dateOrder } });
      const anyNew = data.some(({ status }) => status === "new");
      const confirm = anyNew && h("div.actions", button(t("Import"), () => send(file, dateOrder, false), "primary"));
      put(result, card(null, table(SALES, data), confirm));
    } catch (error) {
      const faults = error.data?.problems;
      if (!faults) put(result, problem(error));
      else put(result, problem(new Error(t("Nothing was imported. Mend these, and choose the file again."))), card(null, table(FAULTS, faults)));
    }
  };
  const onSubmit = async ({ file, dateOrder }) => {
    // A copy, so that what is imported is what was checked.
    const copy = await file.arrayBuffer().catch(() => Promise.reject(new Error(t("The file has changed. Choose it again."))));
    await send(new Blob([copy]), dateOrder, true);
  };
  const orders = { "": t("Tell me if unclear"), dmy: t("Day, month, year"), mdy: t("Month, day, year") };
  const columns = ["name, start_time, end_time, sku_id, seckill_price, seckill_count", "seckill_limit, seckill_sort, sku_name, sku_image"];
  const check = form(
    { submit: t("Check the file"), onSubmit },
    h("p.muted", t("One row per item, with the columns {0}, and optionally {1}.", ...columns)),
    fields(
      field(t("CSV or xlsx file"), "file", { type: "file", accept: ".csv,.tsv,.txt,.xlsx", required: true }),
      choice(t("Dates such as 01/03/2027"), "dateOrder", orders, ""),
    ),
  );
  check.onchange = () => put(result);
  return [heading(t("Import"), t("Times are in {0}.", zoneName())), card(null, check), result];
}
