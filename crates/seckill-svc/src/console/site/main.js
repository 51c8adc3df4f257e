// The frame around every page.

import { logIn, logOut, mayEdit, me } from "./api.js";
import { h, put } from "./dom.js";
import { auditPage } from "./pages/audit.js";
import { crowdPage } from "./pages/crowd.js";
import { historyPage } from "./pages/history.js";
import { importPage } from "./pages/import.js";
import { livePage } from "./pages/live.js";
import { loginPage } from "./pages/login.js";
import { ordersPage } from "./pages/orders.js";
import { refundsPage } from "./pages/refunds.js";
import { editSalePage, newSalePage } from "./pages/sale-form.js";
import { salesPage } from "./pages/sales.js";
import { button, problem } from "./parts/widgets.js";
import { here, link } from "./router.js";
import { language, switchLanguage, t } from "./words.js";

const PAGES = {
  "/sales": salesPage,
  "/sales/new": newSalePage,
  "/sales/import": importPage,
  "/sales/ID": livePage,
  "/sales/ID/edit": editSalePage,
  "/orders": ordersPage,
  "/refunds": refundsPage,
  "/crowd": crowdPage,
  "/history": historyPage,
  "/audit": auditPage,
};
const MENU = {
  "/sales": t("Sales"),
  "/orders": t("Orders"),
  "/refunds": t("Refunds due"),
  "/crowd": t("Crowd"),
  "/history": t("History"),
  "/audit": t("Audit"),
};

const main = document.querySelector("main");
let leaving = new AbortController();

function showHeader(path) {
  const entry = ([to, label]) => h("a", { href: link(to), ariaCurrent: path.startsWith(to) ? "page" : null }, label);
  put(
    document.querySelector("header"),
    h("a.brand", { href: link("/sales") }, h("img", { src: "/admin/icon.svg", alt: "" }), "seckill"),
    me.name && h("nav", Object.entries(MENU).map(entry)),
    h(
      "div.account",
      me.name && h("span", mayEdit() ? me.name : `${me.name} · ${t("read only")}`),
      button(language === "zh" ? "English" : "中文", switchLanguage),
      me.name && button(t("Log out"), logOut),
    ),
  );
}

async function show() {
  leaving.abort();
  leaving = new AbortController();
  const { signal } = leaving;
  const { path, query } = here();
  showHeader(path);
  main.ariaBusy = "true";
  let content;
  try {
    const page = me.name ? (PAGES[path.replace(/\d+/, "ID")] ?? salesPage) : loginPage;
    content = await page({ id: path.match(/\d+/)?.[0], query, signal });
  } catch (error) {
    content = problem(error);
  }
  if (signal.aborted) return;
  put(main, content);
  main.ariaBusy = "false";
  main.querySelector("[autofocus]")?.focus();
  document.title = [main.querySelector("h1")?.textContent, "seckill"].filter(Boolean).join(" · ");
}

document.documentElement.lang = language;
const token = sessionStorage.getItem("token");
// If this fails, the login page is shown.
if (token) await logIn(token).catch(() => {});
addEventListener("hashchange", show);
show();
