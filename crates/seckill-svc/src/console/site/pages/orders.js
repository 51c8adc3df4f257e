import { call, download, now } from "../api.js";
import { h } from "../dom.js";
import { date, dateTime, money, number, zoneName } from "../format.js";
import { ask, choice, field, filters } from "../parts/forms.js";
import { button, heading, itemLink, pagedTable, problem } from "../parts/widgets.js";
import { t } from "../words.js";

const STATUS = { unpaid: t("Unpaid"), paid: t("Paid"), cancelled: t("Cancelled"), expired: t("Expired"), refunded: t("Refunded") };
const COLUMNS = [
  [t("Order number"), (order) => h("code", order.orderSn), "wide"],
  [t("Time"), (order) => dateTime(order.createTime)],
  [t("Buyer"), (order) => order.memberId],
  [t("Item"), (order) => itemLink(order.killId)],
  [t("Units"), (order) => number(order.num), "number"],
  [t("Amount"), (order) => money(order.amount), "number"],
  [t("Status"), (order) => h(`span.badge.${order.status}`, STATUS[order.status])],
];

function exportPayments() {
  const onSubmit = ({ day }) => download("/payments.csv", { day }, `payments-${day}.csv`);
  const day = field(t("Day"), "day", { type: "date", required: true, value: date(now()), hint: zoneName() });
  ask(t("Export payments"), { submit: t("Export"), onSubmit }, day);
}

/** @param {import("../router.js").Visit} visit */
export async function ordersPage({ query }) {
  // A mistyped search gets its message, and keeps its form.
  const found = await call("GET", "/orders", { query: { ...query, limit: 50 } }).catch((error) => error);
  const goesOn = found.next ? t("None so far. The search goes on at the next page.") : t("No orders.");
  return [
    heading(t("Orders"), t("Times are in {0}.", zoneName()), button(t("Export payments"), exportPayments)),
    filters(
      field(t("Buyer"), "memberId", { value: query.memberId }),
      field(t("Order number"), "orderSn", { value: query.orderSn }),
      field(t("Sale number"), "sessionId", { value: query.sessionId, inputMode: "numeric" }),
      choice(t("Status"), "status", { "": t("Any"), ...STATUS }, query.status),
    ),
    found instanceof Error ? problem(found) : pagedTable(COLUMNS, found, goesOn),
  ];
}
