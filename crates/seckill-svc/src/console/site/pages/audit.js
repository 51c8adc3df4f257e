import { get, now } from "../api.js";
import { h } from "../dom.js";
import { dateTime } from "../format.js";
import { button, card, heading, itemLink, saleLink, table } from "../parts/widgets.js";
import { go } from "../router.js";
import { t } from "../words.js";

export async function auditPage() {
  const { ok, problems } = await get("/audit");
  const columns = [
    [t("Problem"), (found) => h("code", found.kind)],
    [t("Sale"), ({ sessionId }) => saleLink(sessionId)],
    [t("Item"), (found) => itemLink(found.killId)],
    [t("Details"), (found) => found.message, "wide"],
  ];
  return [
    heading(t("Audit"), t("Checks stock, orders and payments across Redis and Postgres."), button(t("Check again"), go)),
    h(
      `p.notice.${ok ? "good" : "bad"}`,
      h("strong", ok ? t("Everything adds up.") : t("Problems found: {0}", problems.length)),
      " ",
      t("Checked at {0}.", dateTime(now())),
    ),
    problems.length > 0 && card(null, table(columns, problems)),
  ];
}
