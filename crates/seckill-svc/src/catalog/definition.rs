//! A session as the merchandiser defined it: what Postgres keeps and Redis gets a copy of.

use std::sync::Arc;

use aws_lc_rs::digest;
use common::{
    ids::{ItemId, SessionId, SkuId},
    money::Money,
    time::Millis,
};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use sqlx::{PgPool, types::Json};
use uuid::Uuid;

use super::Rules;

#[derive(
    Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, sqlx::Type, utoipa::ToSchema,
)]
#[serde(rename_all = "snake_case")]
#[sqlx(type_name = "sale_mode", rename_all = "snake_case")]
pub enum Mode {
    #[default]
    FirstCome,
    Lottery,
    Queue,
}

#[derive(Debug, Serialize, Deserialize, sqlx::FromRow)]
pub struct Definition {
    pub id: SessionId,
    pub revision: i64,
    pub start_time: Millis,
    pub end_time: Millis,
    pub mode: Mode,
    #[sqlx(json)]
    pub rules: Rules,
    pub test: bool,
    pub stopped: bool,
    /// In the order of the listings.
    #[sqlx(skip)]
    pub items: Vec<Item>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Item {
    pub id: ItemId,
    pub sku_id: SkuId,
    pub price: Money,
    pub limit: i32,
    pub sort: i32,
    pub total: i32,
    pub random_code: String,
    pub sku_info: Box<RawValue>,
}

/// The code that buyers see. It depends on the price, so a page with an old price cannot buy.
pub fn random_code(secret_code: Uuid, price: Money) -> String {
    let input = [&secret_code.as_bytes()[..], &price.0.to_be_bytes()].concat();
    hex::encode(&digest::digest(&digest::SHA256, &input).as_ref()[..16])
}

impl Definition {
    pub async fn load(ledger: &PgPool, session: SessionId) -> sqlx::Result<Arc<Self>> {
        // The items may be newer than the revision, which only causes one more load.
        let mut definition: Self = sqlx::query_as(
            "SELECT id, revision, start_time, end_time, mode, rules, test, stopped
             FROM sessions WHERE id = $1",
        )
        .bind(session)
        .fetch_one(ledger)
        .await?;
        type Row = (
            ItemId,
            SkuId,
            Money,
            i32,
            i32,
            i32,
            Uuid,
            Json<Box<RawValue>>,
        );
        let rows: Vec<Row> = sqlx::query_as(
            "SELECT id, sku_id, price, purchase_limit, sort, total, secret_code,
                    coalesce(fetched || given, '{}')
             FROM items LEFT JOIN item_details ON item_id = id
             WHERE session_id = $1 AND NOT removed ORDER BY sort, sku_id",
        )
        .bind(session)
        .fetch_all(ledger)
        .await?;
        let item =
            |(id, sku_id, price, limit, sort, total, secret_code, Json(sku_info)): Row| Item {
                id,
                sku_id,
                price,
                limit,
                sort,
                total,
                random_code: random_code(secret_code, price),
                sku_info,
            };
        definition.items = rows.into_iter().map(item).collect();
        Ok(Arc::new(definition))
    }

    /// Sales open and close by the clock alone: the window is `[start, end)`.
    pub fn phase(&self, now: Millis) -> Phase {
        if now < self.start_time {
            Phase::Upcoming
        } else if now < self.end_time {
            Phase::Live
        } else {
            Phase::Ended
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Phase {
    Upcoming,
    Live,
    Ended,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_includes_its_start_and_not_its_end() {
        let definition = Definition {
            id: SessionId(1),
            revision: 1,
            start_time: Millis(1000),
            end_time: Millis(2000),
            mode: Mode::FirstCome,
            rules: Rules::default(),
            test: false,
            stopped: false,
            items: Vec::new(),
        };
        let phases = [999, 1000, 1999, 2000].map(|now| definition.phase(Millis(now)));
        assert_eq!(
            phases,
            [Phase::Upcoming, Phase::Live, Phase::Live, Phase::Ended]
        );
    }
}
