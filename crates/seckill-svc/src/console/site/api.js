// Calls to the admin API. The token goes in a header, which no other site can make a browser send.

import { t } from "./words.js";

const REPLY_WAIT_MS = 120_000;

/** What `/admin/me` says of the caller and the deployment, once logged in. */
export const me = {};
let clockAhead = 0;

/** The server's time. */
export const now = () => Date.now() + clockAhead;
export const mayEdit = () => me.role === "admin";

/** A refusal, or silence. */
export class Refusal extends Error {
  /** @param {{reason: string, msg: string, data?: any}} reply */
  constructor({ reason, msg, data }) {
    super(msg);
    Object.assign(this, { reason, data });
  }
}

/** `?a=1`, without the empty values. @param {Record<string, any>} [query] */
export function search(query = {}) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given)}` : "";
}

/**
 * @param {string} method @param {string} path Below `/admin`.
 * @param {{query?: object, body?: object|Blob, version?: number, token?: string, signal?: ?AbortSignal}} options
 * @returns {Promise<Response>} A successful one.
 */
async function send(method, path, { query, body, version, token, signal = AbortSignal.timeout(REPLY_WAIT_MS) }) {
  const headers = { Authorization: `Bearer ${token ?? sessionStorage.getItem("token")}` };
  if (version !== undefined) headers["If-Match"] = `"${version}"`;
  const isJson = body && !(body instanceof Blob);
  if (isJson) headers["Content-Type"] = "application/json";
  const silence = { reason: "no_reply", msg: t("The server did not answer.") };
  const request = { method, headers, body: isJson ? JSON.stringify(body) : body, signal };
  const response = await fetch(`/admin${path}${search(query)}`, request).catch(() => null);
  if (response?.ok) return response;
  if (response?.status === 401 && me.name) logOut();
  throw new Refusal((await response?.json().catch(() => null)) ?? silence);
}

/** @returns {Promise<{data: any, next?: string}>} */
export const call = async (method, path, options = {}) => (await send(method, path, options)).json();

/** The `data` of a GET. */
export const get = async (path, query) => (await call("GET", path, { query })).data;

/** Saves a reply as a file. @param {string} path @param {object} query @param {string} name */
export async function download(path, query, name) {
  const file = await (await send("GET", path, { query, signal: null })).blob();
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(file), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}

/** The token is kept for this tab alone, until it closes. @param {string} token */
export async function logIn(token) {
  Object.assign(me, (await call("GET", "/me", { token })).data);
  clockAhead = me.serverTime - Date.now();
  sessionStorage.setItem("token", token);
}

export function logOut() {
  sessionStorage.removeItem("token");
  location.reload();
}
