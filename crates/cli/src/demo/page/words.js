// The page's words. The English ones are the keys.

const CHINESE = {
  "Demo shop": "演示商城",
  "Switch buyer": "切换用户",
  "The login and the payment are pretend. Everything else is the real thing.": "登录和支付是模拟的，其余都是真实流程。",
  "Your orders": "我的订单",
  "Nothing is on sale right now.": "暂时没有秒杀活动。",
  "Log in": "登录",
  "Any name will do": "随便输入一个名字",
  Pay: "支付",
  Cancel: "取消",
  "Flash sale": "限时秒杀",
  "First come, first served.": "先到先得，售完即止。",
  Lottery: "预约抽签",
  "Enter before the draw. Speed makes no difference.": "开奖前预约即可，不用拼手速。",
  "Waiting room": "排队抢购",
  "Those who come early are shuffled, then let in by turns.": "提前到场者随机排序，依次入场。",
  "Entries open in": "距预约开始",
  "Draw in": "距开奖",
  "Starts in": "距开始",
  "Ends in": "距结束",
  "Start a new round": "再来一轮",
  "{0}d": "{0}天",
  "{0} left": "剩余 {0} 件",
  Quantity: "数量",
  "Buy now": "立即抢购",
  "Not yet": "即将开始",
  "Sold out": "已售罄",
  Paused: "已暂停",
  Ordered: "已下单",
  "Buying…": "抢购中…",
  "Join the line": "加入排队",
  "In line…": "排队中…",
  "Enter the draw": "预约抽签",
  Entered: "已预约",
  Waitlisted: "候补中",
  "Entries closed": "预约已结束",
  "You were drawn! Buy within {0}.": "恭喜中签！请在 {0} 内购买。",
  "You are number {0} on the waitlist.": "您在候补名单第 {0} 位。",
  "Your turn has passed.": "您的购买资格已过期。",
  "You are number {0} in line.": "您排在第 {0} 位。",
  "People in the room: {0}. Places are drawn at the start.": "已有 {0} 人在等候，开始时随机排序。",
  "You got it! Pay for it above.": "抢到了！请在上方完成支付。",
  "You have already bought this.": "您已经买过这件商品。",
  "Confirming your order…": "正在确认订单…",
  "Sold out, but unpaid units may come back.": "已抢完，未支付的库存可能会释放。",
  "Only {0} left.": "仅剩 {0} 件。",
  "At most {0} per buyer.": "每人限购 {0} 件。",
  "The sale has not started.": "活动尚未开始。",
  "The sale has ended.": "活动已结束。",
  "The sale is paused.": "活动已暂停。",
  "The price has changed. Have another look.": "价格已变动，请重新确认。",
  "It is not your turn.": "还没有轮到您。",
  "This account may not buy this item.": "该账号不符合购买条件。",
  "It is very busy. One moment…": "当前人数较多，请稍候…",
  "It is very busy. Please try again.": "当前人数较多，请重试。",
  "Pay within {0}": "请在 {0} 内支付",
  Paid: "已支付",
  Cancelled: "已取消",
  Expired: "已超时",
  Refunded: "已退款",
  "That order could not be paid any more. The money goes back.": "订单已无法支付，款项将退回。",
};

export const language = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");

/** @param {string} english @param {...(string|number)} values They fill {0}, {1} and so on. */
export function t(english, ...values) {
  const text = (language === "zh" && CHINESE[english]) || english;
  return text.replace(/\{(\d)\}/g, (_, place) => values[place]);
}

const moneyFormats = {};

/** @param {string} amount @param {string} currency */
export function money(amount, currency) {
  moneyFormats[currency] ??= new Intl.NumberFormat(language, { style: "currency", currency, currencyDisplay: "narrowSymbol" });
  return moneyFormats[currency].format(amount);
}

/** @param {number} ms @returns {string} Such as 01:59:07. */
export function clock(ms) {
  const seconds = Math.max(Math.ceil(ms / 1000), 0);
  const days = Math.floor(seconds / 86_400);
  const time = new Date(seconds * 1000).toISOString().slice(seconds < 3600 ? 14 : 11, 19);
  return days ? `${t("{0}d", days)} ${time}` : time;
}

/**
 * What to tell the buyer.
 * @param {import("./seckill.js").Reply} reply @param {boolean} [retrying]
 */
export function explain({ reason, msg, data }, retrying) {
  switch (reason) {
    case "ok":
      if (data.status !== "waiting") return "";
      return data.shuffled
        ? t("You are number {0} in line.", data.position)
        : t("People in the room: {0}. Places are drawn at the start.", data.position);
    case "won":
      return t("You got it! Pay for it above.");
    case "already_bought":
      return t("You have already bought this.");
    case "pending":
      return t("Confirming your order…");
    case "sold_out":
      return data.mayReturn ? t("Sold out, but unpaid units may come back.") : t("Sold out");
    case "not_enough":
      return t("Only {0} left.", data.remaining);
    case "over_limit":
      return t("At most {0} per buyer.", data.seckillLimit);
    case "not_started":
      return t("The sale has not started.");
    case "ended":
      return t("The sale has ended.");
    case "stopped":
      return t("The sale is paused.");
    case "wrong_key":
      return t("The price has changed. Have another look.");
    case "not_admitted":
      return t("It is not your turn.");
    case "not_eligible":
    case "banned":
      return t("This account may not buy this item.");
    case "no_reply":
    case "rate_limited":
    case "unavailable":
      return retrying ? t("It is very busy. One moment…") : t("It is very busy. Please try again.");
    default:
      return msg;
  }
}
