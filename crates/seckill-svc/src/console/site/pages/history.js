import { call } from "../api.js";
import { h } from "../dom.js";
import { MODES, dateTime, zoneName } from "../format.js";
import { heading, pagedTable, saleLink } from "../parts/widgets.js";
import { t } from "../words.js";

const ACTIONS = {
  create: t("Created the sale"),
  edit: t("Edited the sale"),
  stop: t("Stopped the sale"),
  resume: t("Resumed the sale"),
  delete: t("Deleted the sale"),
  add_item: t("Added an item"),
  edit_item: t("Edited an item"),
  remove_item: t("Removed an item"),
  ban: t("Banned a buyer"),
  lift_ban: t("Lifted a ban"),
};

/** The label of each field, and how to write its value. */
const FIELDS = {
  name: [t("Name")],
  startTime: [t("Start"), dateTime],
  endTime: [t("End"), dateTime],
  reserveStart: [t("Entries open"), dateTime],
  drawTime: [t("Draw"), dateTime],
  mode: [t("Mode"), (mode) => MODES[mode]],
  buyWindowSeconds: [t("Seconds to buy, per turn")],
  admitRate: [t("Buyers let in per second")],
  eligibility: [t("Who may buy")],
  test: [t("Rehearsal")],
  stopped: [t("Stopped")],
  seckillPrice: [t("Price")],
  seckillCount: [t("Total units")],
  seckillLimit: [t("Limit per buyer")],
  seckillSort: [t("Sort order")],
  "skuInfo.skuName": [t("Name")],
  "skuInfo.skuDefaultImg": [t("Picture URL")],
  memberId: [t("Buyer")],
  since: [t("Since"), dateTime],
  until: [t("Until"), dateTime],
  automatic: [t("Automatic ban")],
  note: [t("Note")],
};

function plainly(value) {
  if (typeof value === "boolean") return value ? t("yes") : t("no");
  return typeof value === "string" ? value : JSON.stringify(value);
}

function change([name, { from, to }]) {
  const [label, write = plainly] = FIELDS[name] ?? [name];
  const both = from !== null && to !== null;
  return h("li", h("span.muted", `${label}: `), from !== null && h("del", write(from)), both && " → ", to !== null && write(to));
}

const COLUMNS = [
  [t("Time"), (entry) => dateTime(entry.time)],
  [t("Who"), (entry) => entry.who],
  [t("Action"), (entry) => [ACTIONS[entry.action] ?? entry.action, entry.skuId && h("small", `SKU ${entry.skuId}`)]],
  [t("Sale"), (entry) => saleLink(entry.sessionId)],
  [t("Changes"), (entry) => h("ul", Object.entries(entry.changes).map(change)), "wide"],
];

/** @param {import("../router.js").Visit} visit */
export async function historyPage({ query }) {
  return [
    heading(query.sessionId ? t("History of sale {0}", query.sessionId) : t("History"), t("Times are in {0}.", zoneName())),
    pagedTable(COLUMNS, await call("GET", "/history", { query: { ...query, limit: 50 } }), t("Nothing has been changed.")),
  ];
}
