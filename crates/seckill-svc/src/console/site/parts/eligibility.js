// The part of a sale's form that says who may buy.

import { h } from "../dom.js";
import { t } from "../words.js";
import { field, fields, numberField, numberOr } from "./forms.js";

const list = (text) => text.split(/[,，]/).map((part) => part.trim()).filter(Boolean);

function claimLine([name, rule]) {
  return rule.min === undefined ? `${name} = ${[rule].flat().join(", ")}` : `${name} >= ${rule.min}`;
}

function readClaim(line) {
  const [, name, sign, rest] = line.match(/^\s*(.+?)\s*(>=|=)\s*(\S.*)$/) ?? [];
  if (sign === "=") return [name, list(rest).length === 1 ? rest.trim() : list(rest)];
  if (sign && Number.isFinite(Number(rest))) return [name, { min: Number(rest) }];
  throw new Error(`eligibility.claims: ${t("cannot read “{0}”", line)}`);
}

/** @param {?object} rules */
export function eligibilityFields(rules) {
  const { claims = {}, minAccountAgeDays, refusedPhonePrefixes = [] } = rules ?? {};
  return h(
    "details",
    { open: Boolean(rules) },
    h("summary", h("h2", t("Who may buy"))),
    field(t("Claims that the buyer's token must have"), "eligibility.claims", {
      tag: "textarea",
      rows: 3,
      value: Object.entries(claims).map(claimLine).join("\n"),
      hint: t("One to a line, such as: {0}", "phone_number_verified = true  ·  tier = gold, platinum  ·  level >= 3"),
    }),
    fields(
      numberField(t("Least account age, in days"), "eligibility.minAccountAgeDays", minAccountAgeDays ?? undefined, { min: 0 }),
      field(t("Refused phone prefixes"), "eligibility.refusedPhonePrefixes", {
        value: refusedPhonePrefixes.join(", "),
        hint: t("With commas between, such as: {0}", "+86170, +86171"),
      }),
    ),
  );
}

/** @param {Record<string, string>} values @param {?object} before What the form does not show is kept. */
export function eligibilityBody(values, before) {
  const claims = values["eligibility.claims"].split(/[\r\n]/).filter((line) => line.trim()).map(readClaim);
  const refusedPhonePrefixes = list(values["eligibility.refusedPhonePrefixes"]);
  const minAccountAgeDays = numberOr(values["eligibility.minAccountAgeDays"]);
  if (!claims.length && !refusedPhonePrefixes.length && !minAccountAgeDays) return null;
  return { ...before, claims: Object.fromEntries(claims), minAccountAgeDays, refusedPhonePrefixes };
}
