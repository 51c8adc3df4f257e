// Which page is shown. Its address is in the fragment, so reloading and going back work.

import { search } from "./api.js";

/**
 * @typedef {object} Visit
 * @property {string} id The session in the address, if any.
 * @property {Record<string, string>} query
 * @property {AbortSignal} signal Aborted when the page is left.
 */

/** @param {string} path @param {object} [query] */
export const link = (path, query) => `#${path}${search(query)}`;

export function here() {
  const [path, query] = location.hash.slice(1).split("?");
  return { path: path || "/sales", query: Object.fromEntries(new URLSearchParams(query)) };
}

/** Draws the page anew, even if it is the present one. */
export function go(path = here().path, query = path === here().path ? here().query : {}) {
  if (location.hash === link(path, query)) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = link(path, query);
}

/**
 * Runs `job` now, and again after each pause while the page is shown.
 * @param {AbortSignal} signal @param {number} pauseMs @param {() => Promise<void>} job
 * @param {(error: ?Error) => void} report Hears how each run went.
 */
export async function repeat(signal, pauseMs, job, report) {
  const run = () => job().then(() => report(null), report);
  const again = () =>
    setTimeout(async () => {
      if (signal.aborted) return;
      if (!document.hidden) await run();
      again();
    }, pauseMs);
  await run();
  again();
}
