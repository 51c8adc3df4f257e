//! Typed ids. They go out as strings, because JavaScript rounds numbers above 2^53.

use std::{fmt, str::FromStr};

use compact_str::CompactString;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sqlx::{
    Postgres,
    encode::IsNull,
    error::BoxDynError,
    postgres::{PgHasArrayType, PgTypeInfo, PgValueRef},
};
use uuid::Uuid;

use crate::time::Millis;

/// What a value should have looked like.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("must be {0}")]
pub struct Invalid(pub &'static str);

/// Reads a JSON string or whole number through `FromStr`.
pub fn from_text_or_number<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: FromStr<Err: fmt::Display>,
{
    struct Visitor<T>(std::marker::PhantomData<T>);
    impl<T: FromStr<Err: fmt::Display>> de::Visitor<'_> for Visitor<T> {
        type Value = T;
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("a string or a whole number")
        }
        fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
            text.parse().map_err(E::custom)
        }
        fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
            self.visit_str(number.format_into(&mut fmt::NumBuffer::new()))
        }
        fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
            self.visit_str(number.format_into(&mut fmt::NumBuffer::new()))
        }
    }
    deserializer.deserialize_any(Visitor(std::marker::PhantomData))
}

/// Makes a type travel as its `Display` text, in JSON and in the API description.
macro_rules! as_text {
    ($($name:ident $pattern:literal $example:literal,)*) => {$(
        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                from_text_or_number(deserializer)
            }
        }
        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .pattern(Some($pattern))
                    .examples([$example])
                    .into()
            }
        }
        impl utoipa::ToSchema for $name {}
    )*};
}
as_text! {
    SessionId "^[0-9]{1,19}$" "1",
    SkuId "^[0-9]{1,19}$" "47",
    KillId "^[0-9]{1,19}[-_][0-9]{1,19}$" "1-47",
    BuyerId "^.{1,128}$" "10086",
    OrderSn "^[0-9a-f]{32}$" "01a3f0c2d4e85b7c9d0e1f2a3b4c0007",
    HoldId "^[0-9a-f]{32}$" "01a3f0c2d4e85b7c9d0e1f2a3b4c0000",
}

macro_rules! numeric_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub i64);

        impl FromStr for $name {
            type Err = Invalid;
            fn from_str(text: &str) -> Result<Self, Invalid> {
                text.parse()
                    .ok()
                    .filter(|_| text.starts_with(|first: char| first.is_ascii_digit()))
                    .map(Self)
                    .ok_or(Invalid("a whole number from 0 to 9223372036854775807"))
            }
        }
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.0.format_into(&mut fmt::NumBuffer::new()))
            }
        }
    };
}
numeric_id!(
    /// A sale: a set of items with one start and one end.
    SessionId
);
numeric_id!(
    /// A product in the shop's own catalog.
    SkuId
);

/// An item's row in the ledger. Users never see it: they name an item by its [`KillId`].
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, sqlx::Type,
)]
#[sqlx(transparent)]
pub struct ItemId(pub i32);

/// One SKU in one session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct KillId {
    pub session: SessionId,
    pub sku: SkuId,
}

impl FromStr for KillId {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let parts = text.split_once(['-', '_']).and_then(|(session, sku)| {
            Some(Self {
                session: session.parse().ok()?,
                sku: sku.parse().ok()?,
            })
        });
        parts.ok_or(Invalid("{sessionId}-{skuId}, such as 1-47"))
    }
}

impl fmt::Display for KillId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.session, self.sku)
    }
}

/// The shop's name for a buyer.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct BuyerId(CompactString);

impl BuyerId {
    pub const MAX_BYTES: usize = 128;

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for BuyerId {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        if (1..=Self::MAX_BYTES).contains(&text.len()) && !text.contains(char::is_control) {
            Ok(Self(text.into()))
        } else {
            Err(Invalid("1 to 128 bytes of text without control characters"))
        }
    }
}

impl fmt::Display for BuyerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl sqlx::Type<Postgres> for BuyerId {
    fn type_info() -> PgTypeInfo {
        <&str as sqlx::Type<Postgres>>::type_info()
    }
}

impl PgHasArrayType for BuyerId {
    fn array_type_info() -> PgTypeInfo {
        <&str as PgHasArrayType>::array_type_info()
    }
}

impl sqlx::Encode<'_, Postgres> for BuyerId {
    fn encode_by_ref(
        &self,
        buffer: &mut sqlx::postgres::PgArgumentBuffer,
    ) -> Result<IsNull, BoxDynError> {
        <&str as sqlx::Encode<Postgres>>::encode(self.as_str(), buffer)
    }
}

impl<'r> sqlx::Decode<'r, Postgres> for BuyerId {
    fn decode(value: PgValueRef<'r>) -> Result<Self, BoxDynError> {
        Ok(<&str as sqlx::Decode<Postgres>>::decode(value)?.parse()?)
    }
}

macro_rules! hex_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, sqlx::Type)]
        #[sqlx(transparent)]
        pub struct $name(pub Uuid);

        impl FromStr for $name {
            type Err = Invalid;
            fn from_str(text: &str) -> Result<Self, Invalid> {
                Uuid::try_parse(text).map(Self).map_err(|_| Invalid("32 hex digits"))
            }
        }
        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.simple().fmt(f)
            }
        }
    };
}
hex_id!(
    /// One batch of grants: 48 bits of time, 64 random bits, and 16 zero bits.
    HoldId
);
hex_id!(
    /// An order's number: its hold's id, with its place in the batch in the last 16 bits.
    OrderSn
);

impl HoldId {
    /// Leading with the time keeps new orders at the end of the ledger's primary key.
    pub fn new(now: Millis) -> Self {
        let time = u128::from(now.0.unsigned_abs()) << 80;
        Self(Uuid::from_u128(
            time | u128::from(rand::random::<u64>()) << 16,
        ))
    }

    /// When the hold was made, by its maker's clock.
    pub fn time(self) -> Millis {
        Millis((self.0.as_u128() >> 80) as i64)
    }

    pub fn order(self, place: u16) -> OrderSn {
        OrderSn(Uuid::from_u128(self.0.as_u128() | u128::from(place)))
    }
}

impl OrderSn {
    pub fn hold(self) -> HoldId {
        HoldId(Uuid::from_u128(self.0.as_u128() & !0xffff))
    }

    pub fn place(self) -> u16 {
        self.0.as_u128() as u16
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn large_ids_survive_json() {
        let sku: SkuId = serde_json::from_str("9007199254740993").unwrap();
        assert_eq!(serde_json::to_string(&sku).unwrap(), "\"9007199254740993\"");
        assert!(serde_json::from_str::<SkuId>("9007199254740993.0").is_err());
        assert!(serde_json::from_str::<SkuId>("-1").is_err());
    }

    #[test]
    fn kill_ids_take_either_separator() {
        assert_eq!("3_47".parse::<KillId>().unwrap().to_string(), "3-47");
        for bad in ["", "3", "3-", "-47", "3--47", "3-+47", "a-b"] {
            assert!(bad.parse::<KillId>().is_err(), "{bad}");
        }
    }

    #[test]
    fn an_order_number_names_its_hold_and_place() {
        let hold = HoldId::new(Millis::now());
        let order = hold.order(1999);
        assert_eq!((order.hold(), order.place()), (hold, 1999));
        assert_eq!(order.to_string().len(), 32);
        assert_eq!(order.to_string().parse(), Ok(order));
    }
}
