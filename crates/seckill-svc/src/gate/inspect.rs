//! Reading a session's gate for the audit. Each reading names the cursor at which it was taken, so
//! it can be compared with the ledger however much has been sold since.

use std::{collections::HashMap, time::Duration};

use common::{
    ids::{BuyerId, HoldId, ItemId, SessionId},
    messages::Hold,
    order::Bought,
};
use uuid::Uuid;

use super::{Gate, GateError, holds::read_hold, placeholder, script::Script};

static INSPECT: Script = Script::new(include_str!("inspect.lua"));
static SETTLED: Script = Script::new(include_str!("settled.lua"));

// Redis serves no buyer during a script, so these keep each one short.
const MOST_HOLDS: usize = 10_000;
const MOST_HOLD_BYTES: usize = 8 << 20;
const PLACEHOLDERS_A_PAGE: usize = 1000;

pub struct Inspection {
    pub cursor: i64,
    pub placeholders: i64,
    /// Of the oldest hold.
    pub longest_wait: Duration,
    /// Holds that the follower cannot find, because they have no time.
    pub untimed_holds: i64,
    pub stock: HashMap<ItemId, i64>,
    pub displaced: Vec<HoldId>,
    /// `None` if they are too many to read at once.
    pub holds: Option<Vec<Hold>>,
}

/// A page of the placeholders whose verdict has been applied.
pub struct Settled {
    pub cursor: i64,
    pub placeholders: Vec<(ItemId, BuyerId, Bought)>,
    /// Where the next page starts.
    pub next: Option<u64>,
}

impl Gate {
    /// `None` if the session is not uploaded.
    pub async fn inspect(&self, session: SessionId) -> Result<Option<Inspection>, GateError> {
        type Stock = Vec<(Vec<u8>, i64)>;
        type Reply = (i64, i64, u64, i64, Stock, Vec<Vec<u8>>, Option<Vec<String>>);
        let mut inspect = INSPECT.in_full(&self.keys.all_of(session));
        inspect.arg(MOST_HOLDS).arg(MOST_HOLD_BYTES);
        let reply: Option<Reply> = self.redis.call_bulk(&inspect).await?;
        let Some((cursor, placeholders, wait, untimed_holds, stock, displaced, holds)) = reply
        else {
            return Ok(None);
        };
        let by_item =
            |(field, units): (Vec<u8>, i64)| Some((placeholder::read_item_field(&field)?, units));
        let hold_id = |id: Vec<u8>| Uuid::from_slice(&id).ok().map(HoldId);
        let holds: Option<Result<_, _>> =
            holds.map(|holds| holds.iter().map(|stored| read_hold(stored)).collect());
        Ok(Some(Inspection {
            cursor,
            placeholders,
            longest_wait: Duration::from_millis(wait),
            untimed_holds,
            stock: stock.into_iter().filter_map(by_item).collect(),
            displaced: displaced.into_iter().filter_map(hold_id).collect(),
            holds: holds.transpose()?,
        }))
    }

    /// The first page is at 0. A placeholder may come twice. `None` if the session is not uploaded.
    pub async fn settled(&self, session: SessionId, at: u64) -> Result<Option<Settled>, GateError> {
        type Pair = (Vec<u8>, Vec<u8>);
        let mut scan = SETTLED.in_full(&self.keys.all_of(session));
        scan.arg(at).arg(PLACEHOLDERS_A_PAGE);
        let reply: Option<(i64, u64, Vec<Pair>)> = self.redis.call_bulk(&scan).await?;
        let Some((cursor, next, pairs)) = reply else {
            return Ok(None);
        };
        let read = |(field, value): Pair| {
            let (item, buyer) = placeholder::read_field(&field)?;
            Some((item, buyer, placeholder::read_value(&value)?))
        };
        let placeholders: Option<_> = pairs.into_iter().map(read).collect();
        Ok(Some(Settled {
            cursor,
            placeholders: placeholders.ok_or(GateError::Unreadable("placeholder"))?,
            next: Some(next).filter(|next| *next != 0),
        }))
    }
}
