//! What each field of a sale may hold. An error gives the cause; the caller names the field.

use std::{fmt::Display, ops::RangeInclusive};

use common::{
    money::{AmountError, Currency, Money},
    order::MAX_NUM,
    reply::Refusal,
};
use serde_json::{Map, Value};

/// The most items in one session.
pub const MAX_ITEMS: usize = 10_000;
/// The size of a request that may hold that many.
pub const LARGE_BODY: usize = 16 << 20;
const MAX_NAME_CHARS: usize = 200;
const MAX_TOTAL: i32 = 1_000_000_000;
const MAX_SKU_INFO_BYTES: usize = 16 << 10;

pub type SkuInfo = Map<String, Value>;

pub trait AtField<T> {
    /// Turns a cause into a refusal that names `field`.
    fn at(self, field: impl Display) -> Result<T, Refusal>;
}

impl<T, E: Display> AtField<T> for Result<T, E> {
    fn at(self, field: impl Display) -> Result<T, Refusal> {
        self.map_err(|cause| Refusal::field(field, cause))
    }
}

pub fn name(text: &str) -> Result<String, String> {
    let text = text.trim();
    if (1..=MAX_NAME_CHARS).contains(&text.chars().count()) && !text.contains(char::is_control) {
        Ok(text.to_owned())
    } else {
        Err(format!(
            "must be 1 to {MAX_NAME_CHARS} characters, none a control character"
        ))
    }
}

pub fn price(text: &str, currency: Currency) -> Result<Money, AmountError> {
    let price = currency.parse(text)?;
    (price <= Money::MAX_PRICE)
        .then_some(price)
        .ok_or(AmountError::TooLarge)
}

pub fn total(units: i64) -> Result<i32, String> {
    within(units, 0..=MAX_TOTAL)
}

pub fn limit(units: i64) -> Result<i32, String> {
    within(units, 1..=MAX_NUM)
}

pub fn sort(place: i64) -> Result<i32, String> {
    within(place, i32::MIN..=i32::MAX)
}

fn within(number: i64, range: RangeInclusive<i32>) -> Result<i32, String> {
    let number = i32::try_from(number).ok().filter(|it| range.contains(it));
    number.ok_or_else(|| format!("must be from {} to {}", range.start(), range.end()))
}

/// Drops the fields that are `null`, so that the product service's show instead.
pub fn sku_info(mut info: SkuInfo) -> Result<SkuInfo, String> {
    info.retain(|_, value| !value.is_null());
    if crate::upload::has_nul(&info) {
        return Err("must not hold a NUL character".to_owned());
    }
    match serde_json::to_vec(&info) {
        Ok(json) if json.len() <= MAX_SKU_INFO_BYTES => Ok(info),
        _ => Err(format!("must be at most {MAX_SKU_INFO_BYTES} bytes")),
    }
}
