// Adding, editing and removing an item.

import { call, get, me } from "../api.js";
import { h } from "../dom.js";
import { itemName } from "../format.js";
import { t } from "../words.js";
import { ask, changes, field, fields, numberField, numberOr } from "./forms.js";
import { toast } from "./widgets.js";

/** @param {string} at What the API puts before this item's field names. @param {object} [item] */
export function itemFields(at, item) {
  const { skuName = "", skuDefaultImg = "" } = item?.givenSkuInfo ?? {};
  const automatic = me.productService ? t("Automatic") : "";
  return [
    !item && field(t("SKU"), `${at}skuId`, { required: true, inputMode: "numeric" }),
    field(t("Name"), `${at}skuInfo.skuName`, { value: skuName, required: !item && !automatic, placeholder: automatic }),
    field(t("Price ({0})", me.currency), `${at}seckillPrice`, { value: item?.seckillPrice, required: true, inputMode: "decimal" }),
    numberField(t("Total units"), `${at}seckillCount`, item?.seckillCount, { required: true, min: 0 }),
    numberField(t("Limit per buyer"), `${at}seckillLimit`, item?.seckillLimit ?? 1, { required: true, min: 1 }),
    numberField(t("Sort order"), `${at}seckillSort`, item?.seckillSort ?? 0),
    field(t("Picture URL"), `${at}skuInfo.skuDefaultImg`, { value: skuDefaultImg, placeholder: automatic }),
  ];
}

/** The item as the API takes it. @param {Record<string, string>} values @param {string} at */
export function itemBody(values, at) {
  const value = (name) => values[at + name] || undefined;
  return {
    skuId: value("skuId"),
    seckillPrice: value("seckillPrice"),
    seckillCount: numberOr(value("seckillCount")),
    seckillLimit: numberOr(value("seckillLimit")),
    seckillSort: numberOr(value("seckillSort")) ?? 0,
    skuInfo: { skuName: value("skuInfo.skuName"), skuDefaultImg: value("skuInfo.skuDefaultImg") },
  };
}

/** @param {string} sessionId */
export function addItem(sessionId) {
  const onSubmit = async (values) => {
    const body = { items: [itemBody(values, "items[0].")] };
    await call("POST", `/sessions/${sessionId}/items`, { body, query: { items: false } });
    toast(t("Saved."));
  };
  ask(t("Add an item"), { submit: t("Add"), onSubmit }, fields(itemFields("items[0].")));
}

/** @param {string} killId */
export async function editItem(killId) {
  const item = await get(`/items/${killId}`);
  const onSubmit = async (values) => {
    const { skuId: _, skuInfo, ...terms } = itemBody(values, "");
    // An emptied detail is removed by `null`.
    const details = Object.entries(changes(item.givenSkuInfo, skuInfo)).map(([name, value]) => [name, value ?? null]);
    const body = { ...changes(item, terms), skuInfo: Object.fromEntries(details) };
    await call("PATCH", `/items/${killId}`, { body, version: item.version });
    toast(t("Saved."));
  };
  ask(itemName(item), { submit: t("Save"), onSubmit }, fields(itemFields("", item)));
}

/** @param {string} killId @param {string} name */
export function removeItem(killId, name) {
  const onSubmit = () => call("DELETE", `/items/${killId}`);
  ask(t("Remove {0}?", name), { submit: t("Remove"), look: "danger", onSubmit }, h("p", t("Buyers will no longer see it.")));
}
