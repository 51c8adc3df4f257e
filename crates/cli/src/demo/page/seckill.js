// A storefront's client of seckill. It has no dependencies: copy it into your shop.

/**
 * @typedef {{reason: string, msg: string, data: any, next?: string}} Reply
 *   The server's reply. If none came, `reason` is `no_reply`.
 * @typedef {{killId: string, promotionSessionId: string, skuId: string, seckillPrice: string,
 *   mode: string, startTime: number, endTime: number, randomCode: ?string}} Item
 * @typedef {{signal?: AbortSignal, onProgress?: (reply: Reply) => void}} Watch
 *   `onProgress` hears each reply that is not the last: `pending`, a place in line, an outage.
 */

const REPLY_WAIT_MS = 15_000;
const TRY_AGAIN = ["no_reply", "rate_limited", "unavailable"];
const UNKNOWN = { reason: "pending", msg: "not known yet; look at your orders later", data: null };

/** @param {number} ms @param {AbortSignal} [signal] */
function sleep(ms, signal) {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal.reason);
    signal?.addEventListener("abort", abort, { once: true });
    setTimeout(() => {
      signal?.removeEventListener("abort", abort);
      resolve();
    }, ms);
  });
}

/** Grows with each try, and is spread at random so that a crowd does not come back at once. */
const backoff = (tries) => Math.min(500 * 2 ** tries, 4000) * (1 + Math.random() / 2);

export class Seckill {
  #options;
  #token;
  #clockAhead = 0;
  #purchases = new Map();

  /**
   * @param {object} options
   * @param {() => Promise<string>} options.getToken Asks your backend for a buyer token. It is
   *   called again when it throws, or the last token is refused. For a visitor who is not logged in,
   *   return nothing: the reply is then `unauthorized`.
   * @param {string} [options.url] Where seckill is; by default this page's origin.
   * @param {number} [options.patienceMs] How long a call keeps trying.
   */
  constructor({ getToken, url = "", patienceMs = 60_000 }) {
    this.#options = { getToken, url: url.replace(/\/$/, ""), patienceMs };
  }

  /** Call it when the buyer logs in or out. */
  forgetToken() {
    this.#token = undefined;
  }

  /** Sets the clock of `now` and `countdown` by the server's. */
  async syncClock() {
    const { reason, data, receivedAt, tookMs } = await this.#call("GET", "/time", { open: true });
    if (reason === "ok") this.#clockAhead = data.serverTime + tookMs / 2 - receivedAt;
  }

  /** @returns {number} The server's time, in epoch milliseconds. */
  now() {
    return Date.now() + this.#clockAhead;
  }

  /**
   * Calls `onTick` as each second goes by, and with 0 at `time`.
   * @param {number} time @param {(secondsLeft: number) => void} onTick
   * @returns {() => void} Stops it.
   */
  countdown(time, onTick) {
    let timer;
    const tick = () => {
      const left = Math.max(time - this.now(), 0);
      if (left > 0) timer = setTimeout(tick, left % 1000 || 1000);
      onTick(Math.ceil(left / 1000));
    };
    tick();
    return () => clearTimeout(timer);
  }

  /** Items on sale now. @param {{sessionId?: string, skuIds?: string, after?: string}} [query] */
  current(query) {
    return this.#call("GET", "/currentSeckillSkus", { query, open: true });
  }

  /** Items that start within three days. It takes the same query as `current`. */
  upcoming(query) {
    return this.#call("GET", "/upcomingSeckillSkus", { query, open: true });
  }

  /** The buyer's orders, newest first. @param {{after?: string, limit?: number}} [query] */
  orders(query) {
    return this.#call("GET", "/orders", { query });
  }

  /** @param {string} orderSn */
  order(orderSn) {
    return this.#call("GET", `/orders/${orderSn}`);
  }

  /** @param {string} orderSn */
  cancel(orderSn) {
    return this.#call("POST", `/orders/${orderSn}/cancel`);
  }

  /** Enters an item's draw. @param {Item} item */
  reserve({ killId }) {
    return this.#call("POST", "/reservations", { query: { killId } });
  }

  /** `data.status` is `entered`, `drawn`, `waitlisted` or `lapsed`. @param {Item} item */
  reservation({ killId }) {
    return this.#call("GET", "/reservations", { query: { killId } });
  }

  /**
   * Buys at the price in `item`, after waiting in line if the sale has one. A second call while
   * the first is under way joins it.
   *
   * @param {Item} item @param {Watch & {num?: number}} [options]
   * @returns {Promise<Reply>} `won` or `already_bought`, with the whole order; a refusal, which
   *   is final; or `pending`, if patience ran out with the outcome unknown.
   */
  buy(item, { num = 1, ...watch } = {}) {
    if (!this.#purchases.has(item.killId)) {
      const purchase = this.#buy(item, num, watch);
      this.#purchases.set(item.killId, purchase.finally(() => this.#purchases.delete(item.killId)));
    }
    return this.#purchases.get(item.killId);
  }

  async #buy(item, num, watch) {
    const query = { killId: item.killId, num };
    if (item.mode === "queue") {
      const turn = await this.#waitInLine(item, watch);
      if (turn.reason === "already_bought") return this.#withOrder(turn);
      if (turn.reason !== "ok") return turn;
      query.pass = turn.data.pass;
    }
    const key = await this.#keyOf(item, watch);
    if (key.reason !== "ok") return key;
    query.key = key.data;

    const deadline = Date.now() + this.#options.patienceMs;
    const decided = () =>
      this.#call("GET", "/kill/result", { query: { killId: item.killId }, deadline, waitOut: "pending", ...watch });
    // Once a request's outcome is open, no later refusal proves that it made no order.
    let open = false;
    const onProgress = (reply) => {
      open ||= reply.reason === "no_reply";
      watch.onProgress?.(reply);
    };
    const kill = () => this.#call("POST", "/kill", { query, deadline, signal: watch.signal, onProgress });

    let reply = await kill();
    for (let tries = 0; reply.reason === "pending" && Date.now() < deadline; tries++) {
      open = true;
      watch.onProgress?.(reply);
      await sleep(backoff(tries), watch.signal);
      const result = await decided();
      // Asking again is safe, and either wins or tells why not.
      reply = result.reason === "not_found" ? await kill() : result;
    }
    if (reply.reason === "already_bought") return this.#withOrder(open ? { ...reply, reason: "won" } : reply);
    if (reply.reason === "won" || !(open || reply.reason === "no_reply")) return reply;

    const result = await decided();
    if (result.reason === "won") return result;
    const refused = result.reason === "not_found" && !["pending", ...TRY_AGAIN].includes(reply.reason);
    return refused ? reply : UNKNOWN;
  }

  /** `already_bought` gives only the order's number. */
  async #withOrder(reply) {
    const order = await this.order(reply.data.orderSn);
    return order.reason === "ok" ? { ...reply, data: order.data } : UNKNOWN;
  }

  async #waitInLine({ killId }, watch) {
    for (let ticket; ; ) {
      const reply = await this.#call("POST", "/queue", { query: { killId, ticket }, ...watch });
      // While unpaid units may return, the place is kept.
      if (reply.data?.status !== "waiting" && !reply.data?.mayReturn) return reply;
      ticket = reply.data.ticket ?? ticket;
      watch.onProgress?.(reply);
      await sleep(reply.data.retryAfterMs ?? backoff(2), watch.signal);
    }
  }

  /** An item that was listed before its start has no code yet. */
  async #keyOf(item, { signal }) {
    if (item.randomCode) return { reason: "ok", data: item.randomCode };
    // The two clocks may differ by a little.
    for (let tries = 0; tries < 3; tries++) {
      const listing = await this.current({ sessionId: item.promotionSessionId, skuIds: item.skuId });
      if (listing.reason !== "ok") return listing;
      const [live] = listing.data;
      if (live?.seckillPrice === item.seckillPrice) return { reason: "ok", data: live.randomCode };
      if (live) return { reason: "wrong_key", msg: "the price has changed", data: null };
      if (Math.abs(this.now() - item.startTime) > 2000) break;
      await sleep(backoff(0), signal);
    }
    const reason = this.now() < item.startTime + 2000 ? "not_started" : "ended";
    return { reason, msg: "the item is not on sale", data: null };
  }

  /** Every call of the API is safe to repeat, so all are tried until they get a real answer. */
  async #call(method, path, { deadline = Date.now() + this.#options.patienceMs, waitOut, ...request } = {}) {
    for (let tries = 0, renewed = false; ; tries++) {
      const reply = await this.#send(method, path, request);
      if (reply.reason === "unauthorized" && !renewed) {
        renewed = true;
        this.forgetToken();
        continue;
      }
      const pause = (reply.retryAfterMs ?? 0) + backoff(tries);
      const final = !TRY_AGAIN.includes(reply.reason) && reply.reason !== waitOut;
      if (final || Date.now() + pause > deadline) return reply;
      request.onProgress?.(reply);
      await sleep(pause, request.signal);
    }
  }

  async #send(method, path, { query = {}, open, signal }) {
    const given = Object.entries(query).filter(([, value]) => value !== undefined);
    const url = this.#options.url + path + (given.length ? `?${new URLSearchParams(given)}` : "");
    let retryAfterMs;
    try {
      if (!open) this.#token ??= await this.#options.getToken();
      const headers = open ? {} : { Authorization: `Bearer ${this.#token}` };
      const timeout = AbortSignal.timeout(REPLY_WAIT_MS);
      const sentAt = Date.now();
      const response = await fetch(url, { method, headers, signal: signal ? AbortSignal.any([signal, timeout]) : timeout });
      retryAfterMs = 1000 * Number(response.headers.get("Retry-After")) || 0;
      const reply = await response.json();
      if (reply.reason) return { ...reply, retryAfterMs, receivedAt: Date.now(), tookMs: Date.now() - sentAt };
    } catch {
      signal?.throwIfAborted();
    }
    // The link broke, the shop gave no token, or a proxy answered with a page of its own.
    return { reason: "no_reply", msg: "the server did not answer", data: null, retryAfterMs };
  }
}
