// One item, and its button in each of the three modes.

import { buyer, seckill } from "./backend.js";
import { liveOrder, loadOrders } from "./orders.js";
import { fill, fromTemplate } from "./templates.js";
import { clock, explain, money, t } from "./words.js";

export class Card {
  element = fromTemplate("card");
  #button = this.element.querySelector("button");
  #quantity = this.element.querySelector("input");
  #picture = this.element.querySelector("img");
  #item;
  /** The button's label while a call is under way. */
  #busy = "";
  #news = "";
  #won = false;
  /** In a lottery: undefined until asked for, and null if the buyer has not entered. */
  #reservation;

  constructor() {
    this.#quantity.ariaLabel = t("Quantity");
    this.#button.onclick = () => {
      if (!buyer()) document.getElementById("login").showModal();
      else this.#offer().action?.();
    };
  }

  /** Takes the item as it is listed now. */
  async update(item) {
    this.#item = item;
    this.element.dataset.killId = item.killId;
    const settled = this.#reservation === null || this.#reservation?.status === "lapsed";
    if (item.mode === "lottery" && buyer() && !settled) {
      const reply = await seckill.reservation(item);
      if (reply.reason === "ok") this.#reservation = reply.data;
      if (reply.reason === "not_found") this.#reservation ??= null;
    }
  }

  show() {
    const { killId, skuId, skuInfo, seckillPrice, seckillCount, seckillLimit, remaining, currency } = this.#item;
    const { label, action, note, good } = this.#offer();
    const congratulate = this.#won && liveOrder(killId)?.status === "unpaid";
    fill(this.element, {
      h3: skuInfo.skuName ?? `SKU ${skuId}`,
      ".subtitle": skuInfo.skuSubtitle ?? "",
      ".prices strong": money(seckillPrice, currency),
      ".prices s": skuInfo.price ? money(skuInfo.price, currency) : "",
      ".stock span": t("{0} left", remaining),
      button: label,
      ".news": congratulate ? explain({ reason: "won" }) : this.#news || (note ?? ""),
    });
    this.element.querySelector(".news").classList.toggle("good", Boolean(congratulate || (good && !this.#news)));
    this.element.querySelector("progress").value = remaining / (seckillCount || 1);
    const picture = skuInfo.skuDefaultImg || "/demo/pictures/parcel.svg";
    if (this.#picture.getAttribute("src") !== picture) this.#picture.src = picture;
    this.#button.disabled = !action;
    this.#quantity.max = seckillLimit;
    this.#quantity.hidden = seckillLimit === 1;
  }

  /** @returns {{label: string, action?: () => void, note?: string, good?: boolean}} */
  #offer() {
    const { killId, mode, stopped, remaining, startTime } = this.#item;
    if (this.#busy) return { label: this.#busy };
    if (liveOrder(killId)) return { label: t("Ordered") };
    if (stopped) return { label: t("Paused") };
    if (mode === "lottery") return this.#lotteryOffer();
    if (mode === "queue") return { label: t("Join the line"), action: () => this.#buy(t("In line…")) };
    if (seckill.now() < startTime) return { label: t("Not yet") };
    if (remaining === 0) return { label: t("Sold out") };
    return { label: t("Buy now"), action: () => this.#buy(t("Buying…")) };
  }

  #lotteryOffer() {
    const { reserveStart, drawTime, startTime } = this.#item;
    const { status, position, buyBy } = this.#reservation ?? {};
    const now = seckill.now();
    switch (status) {
      case "entered":
        return { label: t("Entered") };
      case "waitlisted":
        return { label: t("Waitlisted"), note: t("You are number {0} on the waitlist.", position) };
      case "lapsed":
        return { label: t("Entries closed"), note: t("Your turn has passed.") };
      case "drawn": {
        const drawn = { note: t("You were drawn! Buy within {0}.", clock(buyBy - now)), good: true };
        if (now < startTime) return { ...drawn, label: t("Not yet") };
        return { ...drawn, label: t("Buy now"), action: () => this.#buy(t("Buying…")) };
      }
      default:
        if (now < reserveStart) return { label: t("Not yet") };
        if (now >= drawTime) return { label: t("Entries closed") };
        return { label: t("Enter the draw"), action: () => this.#enter() };
    }
  }

  #enter() {
    return this.#whileBusy(t("Enter the draw"), async () => {
      const reply = await seckill.reserve(this.#item);
      if (reply.reason === "ok") this.#reservation = reply.data;
      return explain(reply);
    });
  }

  #buy(label) {
    if (!this.#quantity.reportValidity()) return;
    const onProgress = (reply) => {
      this.#news = explain(reply, true);
      this.show();
    };
    return this.#whileBusy(label, async () => {
      const reply = await seckill.buy(this.#item, { num: this.#quantity.valueAsNumber || 1, onProgress });
      this.#won = reply.reason === "won";
      if (reply.data?.orderSn) await loadOrders();
      return this.#won ? "" : explain(reply);
    });
  }

  /** The button is off from the first click until the answer. */
  async #whileBusy(label, call) {
    [this.#busy, this.#news] = [label, ""];
    this.show();
    this.#news = await call();
    this.#busy = "";
    this.show();
  }
}
