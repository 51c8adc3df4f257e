//! An item as storefronts see it.

use common::{
    ids::{KillId, SessionId, SkuId},
    money::{Currency, Shown},
    time::Millis,
};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::catalog::{Item, Mode, Phase, Sale};

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = Item)]
pub(super) struct Listed<'a> {
    kill_id: KillId,
    promotion_session_id: SessionId,
    sku_id: SkuId,
    seckill_price: Shown,
    currency: &'static str,
    /// The total.
    seckill_count: i32,
    remaining: i32,
    seckill_limit: i32,
    seckill_sort: i32,
    start_time: Millis,
    end_time: Millis,
    mode: Mode,
    /// In a lottery: when entries open.
    #[serde(skip_serializing_if = "Option::is_none")]
    reserve_start: Option<Millis>,
    /// In a lottery: when entries close and the draw runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    draw_time: Option<Millis>,
    stopped: bool,
    /// The `key` of `/kill`; `null` outside the window.
    random_code: Option<&'a str>,
    #[schema(value_type = Object)]
    sku_info: &'a RawValue,
}

impl<'a> Listed<'a> {
    pub fn new(sale: &Sale, item: &'a Item, currency: Currency, now: Millis) -> Self {
        let definition = &sale.definition;
        let seen = sale
            .live
            .view
            .load()
            .as_ref()
            .and_then(|view| view.stock.get(&item.id).copied());
        Self {
            kill_id: KillId {
                session: definition.id,
                sku: item.sku_id,
            },
            promotion_session_id: definition.id,
            sku_id: item.sku_id,
            seckill_price: currency.show(item.price),
            currency: currency.code(),
            seckill_count: item.total,
            remaining: seen.unwrap_or(item.total).min(item.total).max(0),
            seckill_limit: item.limit,
            seckill_sort: item.sort,
            start_time: definition.start_time,
            end_time: definition.end_time,
            mode: definition.mode,
            reserve_start: definition.rules.reserve_start,
            draw_time: definition.rules.draw_time,
            stopped: definition.stopped,
            random_code: (definition.phase(now) == Phase::Live).then_some(&item.random_code),
            sku_info: &item.sku_info,
        }
    }
}
