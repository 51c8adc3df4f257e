// The buyer's orders: pay or cancel before the time runs out.

import { buyer, pay, seckill } from "./backend.js";
import { arrange, fill, fromTemplate } from "./templates.js";
import { clock, explain, money, t } from "./words.js";

const STATUS = { paid: t("Paid"), cancelled: t("Cancelled"), expired: t("Expired"), refunded: t("Refunded") };
const section = document.getElementById("orders");
const rows = new Map();
let orders = [];
let loads = 0;

/** The buyer's unpaid or paid order of an item. @param {string} killId */
export const liveOrder = (killId) =>
  orders.find((order) => order.killId === killId && ["unpaid", "paid"].includes(order.status));

export async function loadOrders() {
  if (!buyer()) return;
  const load = ++loads;
  const reply = await seckill.orders({ limit: 20 });
  if (reply.reason === "ok" && load === loads) orders = reply.data;
}

/** @param {Map<string, string>} names Products' names by SKU. */
export function showOrders(names) {
  section.hidden = orders.length === 0;
  const shown = orders.map((order) => {
    if (!rows.has(order.orderSn)) rows.set(order.orderSn, makeRow(order.orderSn, names));
    const row = rows.get(order.orderSn);
    row.className = `order ${order.status}`;
    fill(row, {
      strong: `${names.get(order.skuId) ?? `SKU ${order.skuId}`} × ${order.num}`,
      code: order.orderSn,
      ".amount": money(order.amount, order.currency),
      ".status": STATUS[order.status] ?? t("Pay within {0}", clock(order.payBy - seckill.now())),
    });
    return row;
  });
  arrange(section.querySelector("ul"), shown);
}

function makeRow(orderSn, names) {
  const row = fromTemplate("order");
  const buttons = row.querySelectorAll("button");
  const act = async (call) => {
    for (const button of buttons) button.disabled = true;
    const reply = await call();
    const late = reply.data?.status === "refund_due";
    fill(section, { "#order-news": late ? t("That order could not be paid any more. The money goes back.") : explain(reply) });
    await loadOrders();
    showOrders(names);
    for (const button of buttons) button.disabled = false;
  };
  row.querySelector(".pay").onclick = () => act(() => pay(orderSn));
  row.querySelector(".cancel").onclick = () => act(() => seckill.cancel(orderSn));
  return row;
}
