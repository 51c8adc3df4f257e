// Requests per second, stacked by outcome. Wins get a strip of their own below, since beside a
// crowd's refusals they would be too thin to see.

import { h, put, refresh, svg } from "../dom.js";
import { compact, number, timeOfDay } from "../format.js";
import { t } from "../words.js";

/** @typedef {{time: number, requests: number, outcomes: Record<string, number>}} Second */

/** From the bottom of the stack up. The last takes every reason that no other names. */
const SERIES = [
  { look: "won", label: t("Won"), reasons: ["won"] },
  { look: "waiting", label: t("Pending"), reasons: ["pending"] },
  { look: "sold-out", label: t("Sold out"), reasons: ["sold_out", "not_enough"] },
  { look: "kept-out", label: t("Kept out"), reasons: ["rate_limited", "banned", "not_eligible", "not_admitted"] },
  { look: "failed", label: t("Unavailable"), reasons: ["unavailable"] },
  { look: "other", label: t("Other refusals"), reasons: [] },
];

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);

/** @param {Second} second @returns {number[]} A count for each series. */
function stackOf({ requests, outcomes }) {
  const named = SERIES.slice(0, -1).map(({ reasons }) => sum(reasons.map((reason) => outcomes[reason] ?? 0)));
  return [...named, requests - sum(named)];
}

/** A round top for an axis, whose half is round too. */
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 10)));
  return [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].find((step) => step * power >= most) * power;
}

/** @param {number[][]} stacks @param {number[]} marks Where the axis has labels, from 0 to 1. */
function plot(stacks, marks, pointed) {
  const top = ceiling(Math.max(...stacks.map(sum)));
  const gap = stacks.length > 200 ? 0 : 0.1;
  const layer = (_, series) => {
    const bar = (stack, at) => {
      const [floor, height] = [sum(stack.slice(0, series)), stack[series]].map((count) => (100 * count) / top);
      return height ? `M${at + gap} ${100 - floor}v${-height}H${at + 1 - gap}v${height}z` : "";
    };
    return svg("path", { class: SERIES[series].look, d: stacks.map(bar).join("") });
  };
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${stacks.length} 100`, preserveAspectRatio: "none", "aria-hidden": "true" },
    marks.map((mark) => svg("path", { class: "rule", d: `M0 ${100 - 100 * mark}H${stacks.length}` })),
    pointed !== null && svg("path", { class: "pointed", d: `M${pointed} 0h1v100h-1z` }),
    stacks[0].map(layer),
  );
  return [h("div.axis", marks.map((mark) => h("span", compact(top * mark)))), drawing];
}

/** @returns {{element: HTMLElement, show: (seconds: Second[]) => void}} */
export function trafficChart() {
  const [figures, requests, wins, times, legend] = ["dl.figures", "div.plot.requests", "div.plot.wins", "div.times", "ul.legend"].map((name) => h(name));
  let seconds = [];
  /** The second under the pointer. */
  let pointed = null;

  function draw() {
    const stacks = seconds.map(stackOf);
    refresh(requests, plot(stacks, [1, 0.5, 0], pointed));
    refresh(wins, plot(stacks.map(([won]) => [won]), [1, 0], pointed));
    put(times, [0, 0.25, 0.5, 0.75, 1].map((share) => h("span", timeOfDay(seconds[0].time + share * seconds.length * 1000))));

    const [second, counts] = [seconds.at(pointed ?? -1), seconds.map((one) => one.requests)];
    const figure = (label, value, look) => h(`div.${look}`, h("dt", label), h("dd", number(value)));
    refresh(
      figures,
      figure(t("Per second at {0}", timeOfDay(second.time)), second.requests, "now"),
      figure(t("Peak"), Math.max(...counts), "peak"),
      figure(t("In this chart"), sum(counts), "total"),
    );
    const shown = pointed === null ? stacks : [stacks[pointed]];
    const entry = ({ look, label }, series) =>
      h(`li.${look}`, h("i"), label, h("strong", number(sum(shown.map((stack) => stack[series])))));
    refresh(legend, SERIES.map(entry));
  }

  const point = ({ type, clientX }) => {
    if (!seconds.length) return;
    const { left, width } = requests.querySelector("svg").getBoundingClientRect();
    const at = Math.floor(((clientX - left) / width) * seconds.length);
    pointed = type !== "pointerleave" && seconds[at] ? at : null;
    draw();
  };
  const plots = h("div", { onpointermove: point, onpointerleave: point }, requests, h("h3", t("Wins per second")), wins, times);
  return {
    element: h("div.chart", figures, plots, legend),
    show(latest) {
      seconds = latest;
      draw();
    },
  };
}
