//! Calls `grant.lua` for one batch.

use common::{
    ids::{BuyerId, HoldId, ItemId, OrderSn, SessionId},
    messages::{FORMAT, Grant, Hold},
    money::Money,
    order::Bought,
    time::Millis,
};
use redis::Value;

use super::{
    Gate, GateError,
    connection::REPLY_WAIT,
    placeholder::{self, Field},
    script::Script,
};

static GRANT: Script = Script::new(include_str!("grant.lua"));

/// One buyer's request to the gate.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Ask {
    pub item: ItemId,
    pub buyer: BuyerId,
    /// 0 only looks for the buyer's order.
    pub num: i32,
    pub price: Money,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Granted(OrderSn),
    Bought(Bought),
    /// An earlier grant to this buyer awaits its verdict.
    Held,
    TooFew {
        remaining: i32,
    },
    NothingFound,
    /// Too many of this buyer's orders of the item have lapsed.
    Barred,
    /// The gate did nothing for this ask.
    Closed,
    /// The gate was silent, so it may have made the grant.
    Unknown,
}

pub struct Granting {
    /// One for each ask.
    pub outcomes: Vec<Outcome>,
    /// The message to publish, if anything was granted.
    pub hold: Option<(HoldId, Vec<u8>)>,
}

impl Gate {
    /// `now` is by Redis's clock. The call is never repeated: after silence, the hold that it may
    /// have left is published by the follower.
    pub async fn grant(
        &self,
        session: SessionId,
        asks: &[Ask],
        lapse_limit: Option<u32>,
        now: Millis,
    ) -> Granting {
        self.try_grant(session, asks, lapse_limit, now)
            .await
            .unwrap_or_else(|error| {
                tracing::debug!(%error, %session, "a grant failed");
                let outcome = if error.did_not_run() {
                    Outcome::Closed
                } else {
                    Outcome::Unknown
                };
                Granting::all(outcome, asks)
            })
    }

    async fn try_grant(
        &self,
        session: SessionId,
        asks: &[Ask],
        lapse_limit: Option<u32>,
        now: Millis,
    ) -> Result<Granting, GateError> {
        let id = HoldId::new(now);
        let mut values = Vec::with_capacity(asks.len() * 20);
        let mut marks = Vec::with_capacity(asks.len() * 8);
        let mut grants = Vec::with_capacity(asks.len());
        for (place, ask) in (0..).zip(asks) {
            values.extend(placeholder::value(id.order(place), ask.num));
            marks.extend(placeholder::mark(ask.item, &ask.buyer).to_be_bytes());
            let Ask {
                item,
                buyer,
                num,
                price,
            } = ask.clone();
            grants.push(Grant {
                place,
                item,
                buyer,
                num,
                price,
            });
        }
        let asked = Hold {
            format: FORMAT,
            id,
            session,
            grants,
        };
        let message = encode(&asked)?;

        let mut keys = self.keys.all_of(session);
        keys.push(self.keys.in_session(session, format_args!("call:{id}")));
        let reply: Vec<Value> = self
            .run(&GRANT, &keys, |call| {
                call.arg(&id.0.as_bytes()[..]).arg((now + REPLY_WAIT).0);
                call.arg(&message).arg(&values).arg(&marks);
                call.arg(lapse_limit.unwrap_or(0));
                for ask in asks {
                    call.arg(Field(ask.item, &ask.buyer));
                }
            })
            .await?;

        let unreadable = || GateError::Unreadable("grant reply");
        let Some((Value::BulkString(letters), details)) = reply.split_first() else {
            return Err(unreadable());
        };
        match &letters[..] {
            b"closed" => return Ok(Granting::all(Outcome::Closed, asks)),
            b"again" => return Ok(Granting::all(Outcome::Unknown, asks)),
            _ => {}
        }
        let outcomes = read_outcomes(id, letters, details).ok_or_else(unreadable)?;
        let hold = match letters.iter().filter(|letter| **letter == b'g').count() {
            0 => None,
            all if all == asks.len() => Some((id, message)),
            _ => Some((id, encode(&only_granted(asked, letters))?)),
        };
        Ok(Granting { outcomes, hold })
    }
}

impl Granting {
    fn all(outcome: Outcome, asks: &[Ask]) -> Self {
        Self {
            outcomes: vec![outcome; asks.len()],
            hold: None,
        }
    }
}

pub(super) fn encode(hold: &Hold) -> Result<Vec<u8>, GateError> {
    serde_json::to_vec(hold).map_err(|_| GateError::Unreadable("hold"))
}

pub(super) fn only_granted(mut asked: Hold, letters: &[u8]) -> Hold {
    (asked.grants).retain(|grant| letters.get(usize::from(grant.place)) == Some(&b'g'));
    asked
}

fn read_outcomes(hold: HoldId, letters: &[u8], details: &[Value]) -> Option<Vec<Outcome>> {
    let mut details = details.iter();
    let outcome = |(place, letter): (u16, &u8)| match letter {
        b'g' => Some(Outcome::Granted(hold.order(place))),
        b'h' => Some(Outcome::Held),
        b'n' => Some(Outcome::NothingFound),
        b'l' => Some(Outcome::Barred),
        b'u' => Some(Outcome::Closed),
        _ => match (letter, details.next()?) {
            (b'b', Value::BulkString(value)) => placeholder::read_value(value).map(Outcome::Bought),
            (b'f', Value::Int(left)) => Some(Outcome::TooFew {
                remaining: (*left).try_into().ok()?,
            }),
            _ => None,
        },
    };
    (0..).zip(letters).map(outcome).collect()
}
