// The console's words. The English ones are the keys.

import { CHINESE } from "./chinese.js";

export const language = localStorage.getItem("language") ?? (navigator.language.startsWith("zh") ? "zh" : "en");

export function switchLanguage() {
  localStorage.setItem("language", language === "zh" ? "en" : "zh");
  location.reload();
}

/** @param {string} english @param {...(string|number)} values They fill {0}, {1} and so on. */
export function t(english, ...values) {
  const text = (language === "zh" && CHINESE[english]) || english;
  return text.replace(/\{(\d)\}/g, (_, place) => values[place]);
}
