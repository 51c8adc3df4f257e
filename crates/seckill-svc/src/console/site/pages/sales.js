// The sales, by day.

import { call, mayEdit } from "../api.js";
import { h } from "../dom.js";
import { MODES, badges, dayName, hours, number, zoneName } from "../format.js";
import { sessionUnits, stockBar } from "../parts/units.js";
import { card, empty, heading, linkButton, pager, table } from "../parts/widgets.js";
import { go, link } from "../router.js";
import { t } from "../words.js";

const COLUMNS = [
  [t("Sale"), (sale) => [h("a", { href: link(`/sales/${sale.id}`) }, sale.name), h("small", hours(sale))], "wide"],
  [t("Status"), badges],
  [t("Mode"), (sale) => MODES[sale.mode]],
  [t("Items"), (sale) => number(sale.itemCount), "number"],
  [t("Units ordered"), (sale) => `${number(sale.taken)} / ${number(sale.total)}`, "number"],
  ["", (sale) => stockBar(sessionUnits(sale)), "bar"],
];

/** A year that is still being typed is not a choice yet. */
function showDay({ target: { value } }) {
  if (!value.startsWith("0")) go("/sales", { day: value });
}

/** @param {import("../router.js").Visit} visit */
export async function salesPage({ query }) {
  const { data, next } = await call("GET", "/sessions", { query: { from: query.day, to: query.day, after: query.after, limit: 50 } });
  const days = [...Map.groupBy(data, (sale) => dayName(sale.startTime))];
  return [
    heading(
      t("Sales"),
      t("Times are in {0}.", zoneName()),
      h("input", { type: "date", name: "day", ariaLabel: t("Day"), value: query.day ?? "", onchange: showDay }),
      mayEdit() && [linkButton(t("Import"), link("/sales/import")), linkButton(t("New sale"), link("/sales/new"), "primary")],
    ),
    days.map(([day, sales]) => h("section.card.day", h("h2", day), table(COLUMNS, sales))),
    days.length === 0 && card(null, empty(t("No sales."))),
    pager(next),
  ];
}
