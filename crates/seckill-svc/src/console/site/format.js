// Numbers, times and names as people read them. Times are in the shop's zone, not the browser's.

import { me, now } from "./api.js";
import { h } from "./dom.js";
import { language, t } from "./words.js";

const whole = new Intl.NumberFormat(language, { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat(language, { notation: "compact", maximumSignificantDigits: 3 });

/** @param {?number} value */
export const number = (value) => (typeof value === "number" ? whole.format(value) : "–");
/** Such as 12.5K. @param {number} value */
export const compact = (value) => short.format(value);

const formats = new Map();
/** Making a format takes far longer than using it. */
function kept(name, make) {
  if (!formats.has(name)) formats.set(name, make());
  return formats.get(name);
}

/** @param {string} amount */
export function money(amount) {
  const style = { style: "currency", currency: me.currency, currencyDisplay: "narrowSymbol" };
  return kept("money", () => new Intl.NumberFormat(language, { ...style, minimumFractionDigits: me.currencyDecimals })).format(amount);
}

/** `2027-03-01 10:00:00`, which is how Swedish writes it. @param {number} time */
export function dateTime(time) {
  const style = { timeZone: me.timeZone, dateStyle: "short", timeStyle: "medium" };
  return kept("time", () => new Intl.DateTimeFormat("sv", style)).format(time);
}
export const date = (time) => dateTime(time).slice(0, 10);
export const timeOfDay = (time) => dateTime(time).slice(11);
export const dayName = (time) => new Date(time).toLocaleDateString(language, { timeZone: me.timeZone, dateStyle: "full" });

/** Such as `Asia/Shanghai (GMT+8)`. */
export function zoneName() {
  const format = new Intl.DateTimeFormat("en", { timeZone: me.timeZone, timeZoneName: "shortOffset" });
  const offset = format.formatToParts(now()).find((part) => part.type === "timeZoneName").value;
  return me.timeZone === "UTC" ? "UTC" : `${me.timeZone} (${offset})`;
}

/** A session's window, without its start's date. */
export function hours({ startTime, endTime }) {
  const brief = (text) => text.replace(/:00$/, "");
  const end = date(endTime) === date(startTime) ? timeOfDay(endTime) : dateTime(endTime);
  return `${brief(timeOfDay(startTime))} – ${brief(end)}`;
}

/** @param {number} ms */
export function duration(ms) {
  const seconds = Math.max(Math.ceil(ms / 1000), 0);
  const [days, time] = [Math.floor(seconds / 86_400), new Date(seconds * 1000).toISOString().slice(11, 19)];
  return days ? `${t("{0}d", days)} ${time}` : time;
}

export const MODES = { first_come: t("First come"), lottery: t("Lottery"), queue: t("Waiting room") };
const PHASES = { upcoming: t("Upcoming"), live: t("Live"), stopped: t("Stopped"), ended: t("Ended") };

/** @returns {keyof PHASES} */
export function phaseOf({ startTime, endTime, stopped }) {
  if (now() >= endTime) return "ended";
  if (stopped) return "stopped";
  return now() < startTime ? "upcoming" : "live";
}

export function badges(session) {
  const phase = phaseOf(session);
  return h("span.badges", h(`span.badge.${phase}`, PHASES[phase]), session.test && h("span.badge", t("Rehearsal")));
}

export const itemName = (item) => String(item.skuInfo.skuName ?? `SKU ${item.skuId}`);
