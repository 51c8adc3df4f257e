//! Amounts of money: whole minor units inside, decimal strings outside.

use std::{fmt, str::FromStr};

use rust_decimal::Decimal;
use serde::{Deserialize, Serialize, Serializer};

use crate::ids::Invalid;

/// Whole minor units (cents, fen). It serialises as that integer, which suits messages and
/// storage; for users, go through [`Currency::show`].
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type,
)]
#[sqlx(transparent)]
pub struct Money(pub i64);

impl Money {
    /// The largest price. Times [`crate::order::MAX_NUM`] it still fits 63 bits.
    pub const MAX_PRICE: Self = Self(9_999_999_999_999);

    pub fn times(self, num: i32) -> Self {
        Self(self.0.saturating_mul(num.into()))
    }
}

/// The shop's one currency.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Currency(iso_currency::Currency);

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum AmountError {
    #[error("must be an amount such as 9.90")]
    NotANumber,
    #[error("must not be negative")]
    Negative,
    #[error("has more than the {1} decimals of {0}")]
    TooPrecise(&'static str, u32),
    #[error("is too large")]
    TooLarge,
}

impl Currency {
    pub fn code(self) -> &'static str {
        self.0.code()
    }

    pub fn symbol(self) -> String {
        self.0.symbol().to_string()
    }

    pub fn decimals(self) -> u32 {
        self.0.exponent().unwrap_or(2).into()
    }

    pub fn parse(self, text: &str) -> Result<Money, AmountError> {
        let amount = Decimal::from_str_exact(text.trim())
            .map_err(|_| AmountError::NotANumber)?
            .normalize();
        if amount.is_sign_negative() {
            return Err(AmountError::Negative);
        }
        let missing = (self.decimals().checked_sub(amount.scale()))
            .ok_or(AmountError::TooPrecise(self.code(), self.decimals()))?;
        i64::try_from(amount.mantissa() * 10_i128.pow(missing))
            .map(Money)
            .map_err(|_| AmountError::TooLarge)
    }

    pub fn show(self, money: Money) -> Shown {
        Shown(Decimal::new(money.0, self.decimals()))
    }
}

impl FromStr for Currency {
    type Err = Invalid;
    fn from_str(code: &str) -> Result<Self, Invalid> {
        iso_currency::Currency::from_code(&code.to_ascii_uppercase())
            .map(Self)
            .ok_or(Invalid("an ISO 4217 code, such as CNY or EUR"))
    }
}

/// An amount as users read it: `"9.90"`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, utoipa::ToSchema)]
#[schema(value_type = String, example = "9.90")]
pub struct Shown(Decimal);

impl fmt::Display for Shown {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Shown {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// An amount as users send it, a JSON string or number, for [`Currency::parse`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, utoipa::ToSchema)]
#[schema(example = "9.90")]
pub struct TypedAmount(pub String);

impl<'de> Deserialize<'de> for TypedAmount {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            serde_json::Value::String(text) => Ok(Self(text)),
            serde_json::Value::Number(number) => Ok(Self(number.to_string())),
            _ => Err(serde::de::Error::custom(AmountError::NotANumber)),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn the_currency_decides_the_decimals() {
        let [euro, yen] = ["eur", "JPY"].map(|code| code.parse::<Currency>().unwrap());
        assert_eq!(euro.parse("9.9"), Ok(Money(990)));
        assert_eq!(euro.show(Money(990)).to_string(), "9.90");
        assert_eq!(euro.parse("9.999"), Err(AmountError::TooPrecise("EUR", 2)));
        assert_eq!(yen.parse("500.00"), Ok(Money(500)));
        assert_eq!(yen.parse("-1"), Err(AmountError::Negative));
        assert_eq!(euro.parse(&"9".repeat(25)), Err(AmountError::TooLarge));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn what_is_shown_reads_back(units in 0..i64::MAX, code in "CNY|JPY|KWD") {
            let currency: Currency = code.parse().unwrap();
            prop_assert_eq!(currency.parse(&currency.show(Money(units)).to_string()), Ok(Money(units)));
        }
    }
}
