// Hot spots and bans.

import { call, get, mayEdit } from "../api.js";
import { h, refresh } from "../dom.js";
import { dateTime, number } from "../format.js";
import { ask, choice, field } from "../parts/forms.js";
import { button, card, empty, heading, itemLink, pager, problem, table, toast } from "../parts/widgets.js";
import { go, repeat } from "../router.js";
import { t } from "../words.js";

function ban(memberId) {
  const onSubmit = async ({ memberId, seconds, note }) => {
    await call("POST", "/bans", { body: { memberId, seconds: Number(seconds), note: note || undefined } });
    toast(t("{0} is banned.", memberId));
    go();
  };
  const lengths = { 600: t("10 minutes"), 3600: t("1 hour"), 86400: t("1 day"), 2592000: t("30 days") };
  ask(
    t("Ban a buyer"),
    { submit: t("Ban"), look: "danger", onSubmit },
    h("p.muted", t("A banned buyer cannot buy, but can still see and pay for orders.")),
    field(t("Buyer"), "memberId", { value: memberId, required: true }),
    choice(t("For"), "seconds", lengths, "86400"),
    field(t("Note"), "note"),
  );
}

async function lift(memberId) {
  await call("DELETE", `/bans/${encodeURIComponent(memberId)}`);
  toast(t("The ban of {0} is lifted.", memberId));
  go();
}

function hotSpots({ items, buyers }) {
  const rate = [t("Per second"), (spot) => number(spot.perSecond), "number"];
  const action = ({ banned, memberId }) => {
    if (banned) return h("span.badge.stopped", t("Banned"));
    return mayEdit() && Object.assign(button(t("Ban"), () => ban(memberId)), { value: memberId });
  };
  const list = (columns, rows) => (rows.length ? table(columns, rows) : empty(t("All quiet.")));
  return [
    card(t("Busiest items"), list([[t("Item"), (spot) => itemLink(spot.killId)], rate], items)),
    card(t("Busiest buyers"), list([[t("Buyer"), (spot) => spot.memberId], rate, ["", action, "buttons"]], buyers)),
  ];
}

/** @param {import("../router.js").Visit} visit */
export async function crowdPage({ query, signal }) {
  const spots = h("div.columns");
  const load = async () => refresh(spots, hotSpots(await get("/hotspots")));
  await repeat(signal, 2000, load, (error) => error && refresh(spots, problem(error)));

  const bans = await call("GET", "/bans", { query: { after: query.after } });
  const columns = [
    [t("Buyer"), (ban) => ban.memberId],
    [t("Since"), (ban) => dateTime(ban.since)],
    [t("Until"), (ban) => dateTime(ban.until)],
    [t("Note"), (ban) => (ban.automatic ? t("Automatic: too many requests") : ban.note), "wide"],
    ["", (ban) => mayEdit() && button(t("Lift"), () => lift(ban.memberId)), "buttons"],
  ];
  return [
    heading(t("Crowd"), t("Hot spots are estimates, over the last five seconds."), mayEdit() && button(t("Ban a buyer"), ban)),
    spots,
    card(t("Bans"), bans.data.length ? table(columns, bans.data) : empty(t("Nobody is banned.")), pager(bans.next)),
  ];
}
