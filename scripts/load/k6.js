// Buys once with each token in the file TOKENS, and tallies the replies by reason.
//   seckill token --count 10000 > /tmp/tokens && TOKENS=/tmp/tokens k6 run k6.js
// KILL_ID picks the item (default: the first on sale), and KEY gives its code if it is not listed.
/** biome-ignore-all lint/correctness/noUndeclaredVariables: `open` is k6's */
import { SharedArray } from "k6/data";
import execution from "k6/execution";
import http from "k6/http";
import { Counter } from "k6/metrics";

const url = __ENV.SECKILL_URL || "http://127.0.0.1:8080";
const tokens = new SharedArray("tokens", () => open(__ENV.TOKENS).trim().split("\n"));

// k6 wants its counters declared before the run. A reply that is none of these counts as `error`.
const reasons = `won pending sold_out already_bought not_enough not_started ended stopped wrong_key over_limit
  not_admitted not_eligible banned bad_request unauthorized not_found conflict rate_limited unavailable error`;
const tally = new Map(reasons.split(/\s+/).map((reason) => [reason, new Counter(`reason_${reason}`)]));

export const options = {
  vus: Math.min(Number(__ENV.CONNECTIONS || 100), tokens.length),
  iterations: tokens.length,
  summaryTrendStats: ["med", "p(90)", "p(99)", "max"],
  thresholds: { http_req_failed: ["rate<0.01"] },
};

// `sold_out` is a sale's usual answer, not a failure.
http.setResponseCallback(http.expectedStatuses(200, 202, 409));

/** @typedef {{killId: string, randomCode: string}} Item */

/** @returns {Item} */
export function setup() {
  if (__ENV.KEY) return { killId: __ENV.KILL_ID, randomCode: __ENV.KEY };
  const [session, sku] = (__ENV.KILL_ID || "").split(/[-_]/);
  const listing = http.get(`${url}/currentSeckillSkus${session ? `?sessionId=${session}&skuIds=${sku}` : ""}`);
  const item = listing.status === 200 && listing.json("data.0");
  return item || execution.test.abort(`the item is not on sale at ${url}`);
}

/** @param {Item} item */
export default function buy({ killId, randomCode }) {
  const headers = { Authorization: `Bearer ${tokens[execution.scenario.iterationInTest]}` };
  const reply = http.post(`${url}/kill?killId=${killId}&key=${randomCode}`, null, { headers });
  const reason = /"reason":"(\w+)"/.exec(reply.body)?.[1];
  (tally.get(reason) ?? tally.get("error")).add(1);
}
