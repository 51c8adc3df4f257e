// One sale as it happens.

import { call, download, get, mayEdit, now } from "../api.js";
import { h, put, refresh } from "../dom.js";
import { MODES, badges, date, duration, hours, itemName, money, number, phaseOf, zoneName } from "../format.js";
import { trafficChart } from "../parts/chart.js";
import { ask, checkbox, field, timeField } from "../parts/forms.js";
import { addItem, editItem, removeItem } from "../parts/item-forms.js";
import { STAGES, sessionUnits, stockBar, sumOf, unitFigures } from "../parts/units.js";
import { button, card, linkButton, pager, problem, table, toast } from "../parts/widgets.js";
import { go, link, repeat } from "../router.js";
import { t } from "../words.js";

const ITEMS_A_PAGE = 50;
const RANGES = {
  minute: { label: t("1 min"), query: () => ({ seconds: 60 }) },
  ten: { label: t("10 min"), query: () => ({ seconds: 600 }) },
  opening: { label: t("Opening"), query: ({ startTime }) => ({ seconds: 60, until: startTime + 55_000 }) },
};

function facts(session) {
  const moments = [
    [t("Entries open in"), session.reserveStart],
    [t("Draw in"), session.drawTime],
    [t("Starts in"), session.startTime],
    [t("Ends in"), session.endTime],
  ];
  const [label, next] = moments.find(([, time]) => time > now()) ?? [];
  return [
    `#${session.id} · ${MODES[session.mode]} · ${date(session.startTime)} ${hours(session)} ${zoneName()}`,
    next && [" · ", h("strong", `${label} ${duration(next - now())}`)],
  ];
}

function stop({ id, name }) {
  const onSubmit = async () => {
    await call("POST", `/sessions/${id}/stop`, { query: { items: false } });
    toast(t("Stopped. No more orders are made."));
  };
  const effect = t("No order is made from then on. Earlier orders stay and can be paid, and you can resume.");
  ask(t("Stop {0}?", name), { submit: t("Stop sale"), look: "danger", onSubmit }, h("p", effect));
}

function clone({ id, name, test }) {
  const onSubmit = async (values) => {
    const body = { ...values, test: "test" in values };
    const { data } = await call("POST", `/sessions/${id}/clone`, { body, query: { items: false } });
    go(`/sales/${data.id}`);
  };
  ask(
    t("Clone this sale"),
    { submit: t("Clone"), onSubmit },
    h("p.muted", t("The copy has the same items, rules and length.")),
    field(t("Name"), "name", { value: name, required: true }),
    timeField(t("Start"), "startTime", undefined, { hint: zoneName() }),
    checkbox(t("A rehearsal: not listed, and can be deleted with its orders"), "test", test),
  );
}

/** @param {() => object} latest The session as it is at the click. */
function actions(latest) {
  const { id } = latest();
  const resume = () => call("POST", `/sessions/${id}/resume`, { query: { items: false } });
  return [
    linkButton(t("Orders"), link("/orders", { sessionId: id })),
    button(t("Export"), () => download(`/sessions/${id}/orders.csv`, {}, `orders-${id}.csv`)),
    linkButton(t("History"), link("/history", { sessionId: id })),
    mayEdit() && [
      button(t("Clone"), () => clone(latest())),
      linkButton(t("Edit"), link(`/sales/${id}/edit`)),
      phaseOf(latest()) !== "ended" &&
        (latest().stopped ? button(t("Resume"), resume, "primary") : button(t("Stop sale"), () => stop(latest()), "danger")),
    ],
  ];
}

function itemButtons(item) {
  const { killId } = item;
  return [
    item.unpaid + item.paid === 0 && button(t("Remove"), () => removeItem(killId, itemName(item))),
    button(t("Edit"), () => editItem(killId)),
  ].map((one) => one && Object.assign(one, { value: `${killId} ${itemName(item)}` }));
}

function itemTable(items) {
  const about = (item) => [
    h("strong", itemName(item)),
    h("small", `SKU ${item.skuId} · ${money(item.seckillPrice)} · ${t("limit {0}", item.seckillLimit)}`),
    item.problem && h("small.bad", item.problem),
  ];
  const columns = [
    [t("Item"), about, "wide"],
    ["", stockBar, "bar"],
    ...STAGES.map(({ name, label }) => [label, (item) => number(item[name]), `number.${name}`]),
    [t("Total"), (item) => number(item.seckillCount), "number"],
    ["", (item) => mayEdit() && itemButtons(item), "buttons"],
  ];
  return table(columns, items);
}

/** @param {import("../router.js").Visit} visit */
export async function livePage({ id, query, signal }) {
  const loadSession = () => get(`/sessions/${id}`, { items: false });
  let session = await loadSession();
  const [heading, trouble, units, items] = ["div.heading", "div.trouble", "section.card", "div.items"].map((name) => h(name));
  const chart = trafficChart();
  const range = RANGES[query.range] ? query.range : phaseOf(session) === "ended" ? "opening" : "minute";

  function showSession() {
    const title = h("div.title", h("h1", session.name), badges(session));
    refresh(heading, h("div", title, h("p.muted.facts", facts(session))), h("div.actions", actions(() => session)));
  }
  async function loadUnits() {
    const page = call("GET", `/sessions/${id}/items`, { query: { after: query.after, limit: ITEMS_A_PAGE } });
    const [latest, { data, next }] = await Promise.all([loadSession(), page]);
    session = latest;
    showSession();
    refresh(units, unitFigures(next || query.after ? sessionUnits(session) : sumOf(data)));
    refresh(items, itemTable(data), pager(next));
  }
  const loadTraffic = async () => chart.show(await get(`/sessions/${id}/traffic`, RANGES[range].query(session)));
  const stale = (error) => problem(new Error(t("These figures are not up to date: {0}", error.message)));
  showSession();
  await repeat(signal, 1000, () => Promise.all([loadUnits(), loadTraffic()]), (error) => put(trouble, error && stale(error)));

  const tab = ([name, { label }]) =>
    h("a", { href: link(`/sales/${id}`, { ...query, range: name }), ariaCurrent: name === range ? "true" : null }, label);
  return [
    heading,
    trouble,
    units,
    card(null, h("div.heading", h("h2", t("Requests and outcomes")), h("div.tabs", Object.entries(RANGES).map(tab))), chart.element),
    card(null, h("div.heading", h("h2", t("Items")), mayEdit() && button(t("Add an item"), () => addItem(id))), items),
  ];
}
