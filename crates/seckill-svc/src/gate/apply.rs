//! Builds pages of the log for `apply.lua`.

use common::{
    ids::{BuyerId, HoldId, ItemId, OrderSn, SessionId},
    ledger::{Closing, TotalChange},
    messages::Grant,
};
use redis::ToRedisArgs;
use uuid::Uuid;

use super::{
    Gate, GateError,
    placeholder::{self, Field},
    script::Script,
};

static APPLY: Script = Script::new(include_str!("apply.lua"));

/// The steps that take the gate from one place in the log to another; see `apply.lua`.
pub struct Page {
    from: i64,
    to: i64,
    marks: Vec<u8>,
    steps: Vec<Vec<u8>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Applied {
    Done,
    /// Another instance got there first, or Redis went back in time.
    CursorMoved,
    /// Redis lacks a hold that the page only names.
    NeedsOrders,
}

impl Page {
    pub fn new(from: i64, to: i64) -> Self {
        Self {
            from,
            to,
            marks: Vec::new(),
            steps: Vec::new(),
        }
    }

    pub fn reject<'a>(&mut self, hold: HoldId, grants: impl ExactSizeIterator<Item = &'a Grant>) {
        if grants.len() > 0 {
            self.step("reject", Some(hold), grants.len());
            for grant in grants {
                self.placeholder(grant.item, &grant.buyer, hold.order(grant.place), grant.num);
            }
        }
    }

    pub fn settle(&mut self, hold: HoldId) {
        self.step("settle", Some(hold), 0);
    }

    pub fn accept(&mut self, hold: HoldId, orders: &[Closing]) {
        self.step("accept", Some(hold), orders.len());
        for order in orders {
            self.placeholder(order.item_id, &order.buyer, order.order_sn, order.num);
            self.marks
                .extend(placeholder::mark(order.item_id, &order.buyer).to_be_bytes());
        }
    }

    pub fn close(&mut self, orders: &[Closing]) {
        self.step("close", None, orders.len());
        for order in orders {
            self.placeholder(order.item_id, &order.buyer, order.order_sn, order.num);
        }
    }

    pub fn change_totals(&mut self, changes: &[TotalChange]) {
        self.step("total", None, changes.len());
        for change in changes {
            self.push((&placeholder::item_field(change.item_id)[..], change.by));
        }
    }

    fn step(&mut self, kind: &str, hold: Option<HoldId>, pairs: usize) {
        let hold = hold.map_or(Uuid::nil(), |hold| hold.0);
        self.push((kind, &hold.as_bytes()[..], pairs));
    }

    fn placeholder(&mut self, item: ItemId, buyer: &BuyerId, order_sn: OrderSn, num: i32) {
        self.push((Field(item, buyer), &placeholder::value(order_sn, num)[..]));
    }

    fn push(&mut self, arguments: impl ToRedisArgs) {
        arguments.write_redis_args(&mut self.steps);
    }
}

impl Gate {
    pub async fn apply(&self, session: SessionId, page: &Page) -> Result<Applied, GateError> {
        let stamp = Uuid::new_v4();
        let reply: String = self
            .run(&APPLY, &self.keys.all_of(session), |call| {
                call.arg(page.from).arg(page.to).arg(&stamp.as_bytes()[..]);
                call.arg(&page.marks).arg(&page.steps);
            })
            .await?;
        match reply.as_str() {
            "done" => Ok(Applied::Done),
            "moved" => Ok(Applied::CursorMoved),
            "orders" => Ok(Applied::NeedsOrders),
            _ => Err(GateError::Unreadable("apply reply")),
        }
    }
}
