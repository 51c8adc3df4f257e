//! What the services say to each other through RabbitMQ, as JSON: a [`Hold`] one way, its
//! [`Verdict`] the other.

use serde::{Deserialize, Serialize, Serializer};

use crate::{
    ids::{BuyerId, HoldId, ItemId, SessionId},
    money::Money,
    order::Bought,
    time::Millis,
};

/// The format of [`Hold`]. Queued messages outlive an upgrade, so a reader keeps reading old ones.
pub const FORMAT: u8 = 1;

/// The most grants in one hold; the grant script unpacks two values for each.
pub const MAX_GRANTS: usize = 2000;

/// The grants of one call to the gate. An id always stands for the same grants.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hold {
    pub format: u8,
    pub id: HoldId,
    pub session: SessionId,
    /// In rising order of `place`.
    pub grants: Vec<Grant>,
}

/// Units set aside for one buyer. It is written as an array, which halves a message.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Grant {
    /// With the hold's id, this makes the order number.
    pub place: u16,
    pub item: ItemId,
    pub buyer: BuyerId,
    pub num: i32,
    /// The price that the buyer was shown.
    pub price: Money,
}

impl Serialize for Grant {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (self.place, self.item, &self.buyer, self.num, self.price).serialize(serializer)
    }
}

/// The ledger's decision on a hold: every grant that is not rejected is an order.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub hold: HoldId,
    pub created_at: Millis,
    pub pay_by: Millis,
    /// How many orders it made.
    pub accepted: u16,
    /// In rising order of `place`.
    pub rejections: Vec<Rejection>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Rejection {
    pub grant: Grant,
    pub cause: Cause,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Duplicate(Bought),
    Stopped,
    /// The session or the item does not exist, or is deleted, retired or reported as closed.
    Unknown,
    OverLimit {
        limit: i32,
    },
    PriceChanged,
    TooFew {
        remaining: i32,
    },
}
