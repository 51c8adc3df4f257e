import { call } from "../api.js";
import { h } from "../dom.js";
import { dateTime, money } from "../format.js";
import { heading, pagedTable } from "../parts/widgets.js";
import { link } from "../router.js";
import { t } from "../words.js";

const CAUSES = {
  late: t("Paid too late"),
  cancelled: t("Order was cancelled"),
  wrong_amount: t("Wrong amount"),
  paid_already: t("Paid twice"),
  unknown_order: t("Unknown order"),
};

function about({ paymentId, orderSn, reference, cause }) {
  const order = cause === "unknown_order" ? orderSn : h("a", { href: link("/orders", { orderSn }) }, orderSn);
  return [h("strong", paymentId), h("small", h("code", order), reference && ` · ${reference}`)];
}

const COLUMNS = [
  [t("Payment"), about, "wide"],
  [t("Time"), (payment) => dateTime(payment.receiveTime)],
  [t("Buyer"), (payment) => payment.memberId],
  [t("Cause"), (payment) => [CAUSES[payment.cause], " ", payment.test && h("span.badge", t("Rehearsal"))]],
  [t("To pay back"), (payment) => money(payment.charged ?? payment.amount), "number"],
];

/** @param {import("../router.js").Visit} visit */
export async function refundsPage({ query }) {
  return [
    heading(t("Refunds due"), t("Payments that bought nothing. The shop's backend pays them back, and takes them off this list.")),
    pagedTable(COLUMNS, await call("GET", "/refunds", { query }), t("No refunds are due.")),
  ];
}
