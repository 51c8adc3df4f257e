// The demo shop. The page is static: all that changes comes from the listings.

import { buyer, logIn, seckill, startRound } from "./backend.js";
import { Card } from "./card.js";
import { loadOrders, showOrders } from "./orders.js";
import { arrange, fill, fromTemplate, translate } from "./templates.js";
import { clock, explain, language, t } from "./words.js";

const RELOAD_MS = 2000;
const REDRAW_MS = 250;
const MODES = {
  first_come: { h2: t("Flash sale"), ".how": t("First come, first served.") },
  lottery: { h2: t("Lottery"), ".how": t("Enter before the draw. Speed makes no difference.") },
  queue: { h2: t("Waiting room"), ".how": t("Those who come early are shuffled, then let in by turns.") },
};

const sections = new Map();
const cards = new Map();
const names = new Map();
/** Listed items, by session. */
let sales;

async function loadSales() {
  // In this order, an item that starts between the two calls is in both, rather than in neither.
  const listings = [await seckill.upcoming(), await seckill.current()];
  if (listings.some((listing) => listing.reason !== "ok")) return;
  const items = new Map(listings.flatMap((listing) => listing.data).map((item) => [item.killId, item]));
  for (const item of items.values()) {
    if (!cards.has(item.killId)) cards.set(item.killId, new Card());
    names.set(item.skuId, item.skuInfo.skuName);
  }
  await Promise.all([...items.values()].map((item) => cards.get(item.killId).update(item)));
  const rank = (item) => Object.keys(MODES).indexOf(item.mode);
  const inOrder = [...items.values()].sort((a, b) => rank(a) - rank(b) || a.startTime - b.startTime);
  sales = Map.groupBy(inOrder, (item) => item.promotionSessionId);
}

function showSale([id, items]) {
  const [{ mode, reserveStart, drawTime, startTime, endTime, skuInfo }] = items;
  if (!sections.has(id)) sections.set(id, fromTemplate("sale"));
  const section = sections.get(id);
  const now = seckill.now();
  const moments = [
    [t("Entries open in"), reserveStart],
    [t("Draw in"), drawTime],
    [t("Starts in"), startTime],
  ];
  const [label, next] = moments.find(([, time]) => time > now) ?? [t("Ends in"), endTime];
  fill(section, { ...MODES[mode], ".clock span": label, time: clock(next - now) });
  section.classList.toggle("single", items.length === 1);

  const again = section.querySelector(".again");
  again.hidden = !skuInfo.demoRound || now < startTime;
  again.onclick = () => startRound(mode).then(loadSales);

  const shown = items.map((item) => cards.get(item.killId));
  for (const card of shown) card.show();
  arrange(section.querySelector(".cards"), shown.map((card) => card.element));
  return section;
}

function show() {
  if (!sales) return;
  arrange(document.getElementById("sales"), [...sales].map(showSale));
  document.getElementById("empty").hidden = sales.size > 0;
  showOrders(names);
}

function setUpHeader() {
  document.documentElement.lang = language;
  document.title = t("Demo shop");
  translate(document);
  fill(document, {
    "#buyer": buyer() ?? "",
    "#switch": buyer() ? t("Switch buyer") : t("Log in"),
    "#language": language === "zh" ? "English" : "中文",
  });
  document.getElementById("language").onclick = () => {
    localStorage.setItem("language", language === "zh" ? "en" : "zh");
    location.reload();
  };
  const login = document.getElementById("login");
  document.getElementById("switch").onclick = () => login.showModal();
  login.onsubmit = async (event) => {
    event.preventDefault();
    const reply = await logIn(login.querySelector("input").value.trim());
    if (reply.reason === "ok") location.reload();
    else fill(login, { "[role=alert]": explain(reply) });
  };
}

setUpHeader();
await seckill.syncClock();
setInterval(show, REDRAW_MS);
for (;;) {
  if (!document.hidden) await Promise.all([loadSales(), loadOrders()]);
  await new Promise((resolve) => setTimeout(resolve, RELOAD_MS));
}
