// What a real shop's own backend does: knowing the buyer, and taking the money.

import { Seckill } from "./seckill.js";

/** The buyer's name, or null. Each tab has its own, so that two tabs can compete. */
export const buyer = () => sessionStorage.getItem("buyer");

/** @returns {Promise<import("./seckill.js").Reply>} */
async function post(path, body, token) {
  const headers = token ? { Authorization: `Bearer ${token}` } : {};
  try {
    return await (await fetch(`/demo/${path}`, { method: "POST", headers, body: JSON.stringify(body) })).json();
  } catch {
    return { reason: "no_reply" };
  }
}

const getToken = async () => (await post("login", { name: buyer() })).data?.token;

export const seckill = new Seckill({ getToken });

/** @param {string} name */
export async function logIn(name) {
  const reply = await post("login", { name });
  if (reply.reason === "ok") sessionStorage.setItem("buyer", name);
  return reply;
}

/** @param {string} orderSn */
export const pay = async (orderSn) => post("pay", { orderSn }, await getToken());

/** @param {string} mode */
export const startRound = (mode) => post("rounds", { mode });
