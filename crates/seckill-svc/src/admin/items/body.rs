//! An item as it is sent, and as it is once checked.

use std::collections::HashSet;

use common::{
    ids::SkuId,
    money::{Currency, Money, TypedAmount},
    reply::Refusal,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::admin::checks::{self, AtField, MAX_ITEMS, SkuInfo};

#[derive(Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct ItemBody {
    pub sku_id: SkuId,
    pub seckill_price: TypedAmount,
    /// The total.
    #[schema(minimum = 0, maximum = 1000000000)]
    pub seckill_count: i64,
    /// The most units in one order; 1 by default.
    #[schema(minimum = 1, maximum = 100000)]
    pub seckill_limit: Option<i64>,
    /// Lower is listed first; 0 by default.
    pub seckill_sort: Option<i64>,
    /// Shown over the product service's fields.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    pub sku_info: Option<SkuInfo>,
}

/// What the merchandiser decides about an item.
#[derive(Clone, sqlx::FromRow)]
pub struct ItemTerms {
    pub sku_id: SkuId,
    pub price: Money,
    pub total: i32,
    pub purchase_limit: i32,
    pub sort: i32,
    #[sqlx(json)]
    pub given: SkuInfo,
}

impl ItemTerms {
    pub const DEFAULT_LIMIT: i32 = 1;

    pub fn to_body(&self, currency: Currency) -> ItemBody {
        ItemBody {
            sku_id: self.sku_id,
            seckill_price: TypedAmount(currency.show(self.price).to_string()),
            seckill_count: self.total.into(),
            seckill_limit: Some(self.purchase_limit.into()),
            seckill_sort: Some(self.sort.into()),
            sku_info: Some(self.given.clone()).filter(|given| !given.is_empty()),
        }
    }

    pub fn for_history(&self, currency: Currency) -> Value {
        let mut fields = json!({
            "seckillPrice": currency.show(self.price),
            "seckillCount": self.total,
            "seckillLimit": self.purchase_limit,
            "seckillSort": self.sort,
        });
        for (name, value) in &self.given {
            fields[format!("skuInfo.{name}")] = value.clone();
        }
        fields
    }
}

/// Checks the `items` of a request.
pub fn check_all(items: Vec<ItemBody>, currency: Currency) -> Result<Vec<ItemTerms>, Refusal> {
    if !(1..=MAX_ITEMS).contains(&items.len()) {
        return Err(format!("must hold 1 to {MAX_ITEMS} items")).at("items");
    }
    let mut skus = HashSet::new();
    let check = |(place, item): (usize, ItemBody)| {
        let field = |name: &str| format!("items[{place}].{name}");
        if !skus.insert(item.sku_id) {
            return Err(format!("SKU {} is listed twice", item.sku_id)).at(field("skuId"));
        }
        Ok(ItemTerms {
            sku_id: item.sku_id,
            price: checks::price(&item.seckill_price.0, currency).at(field("seckillPrice"))?,
            total: checks::total(item.seckill_count).at(field("seckillCount"))?,
            purchase_limit: checks::limit(
                item.seckill_limit
                    .unwrap_or(ItemTerms::DEFAULT_LIMIT.into()),
            )
            .at(field("seckillLimit"))?,
            sort: checks::sort(item.seckill_sort.unwrap_or(0)).at(field("seckillSort"))?,
            given: checks::sku_info(item.sku_info.unwrap_or_default()).at(field("skuInfo"))?,
        })
    };
    items.into_iter().enumerate().map(check).collect()
}
