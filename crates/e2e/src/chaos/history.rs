//! Every call that the crowd made, and what it was told.

use std::collections::BTreeMap;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub enum Act {
    /// `price` is what the listing showed, in cents.
    Kill {
        num: i64,
        price: i64,
    },
    Result,
    ReadOrder {
        order_sn: String,
    },
    Cancel {
        order_sn: String,
    },
    Pay {
        id: String,
        order_sn: String,
        cents: i64,
    },
    Refund {
        order_sn: String,
    },
    Reserve,
    ReadReservation,
    ReadDraw,
    Queue {
        ticket: Option<String>,
    },
}

impl Act {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Kill { .. } => "kill",
            Self::Result => "result",
            Self::ReadOrder { .. } => "read order",
            Self::Cancel { .. } => "cancel",
            Self::Pay { .. } => "pay",
            Self::Refund { .. } => "refund",
            Self::Reserve => "reserve",
            Self::ReadReservation => "read reservation",
            Self::ReadDraw => "read draw",
            Self::Queue { .. } => "queue",
        }
    }
}

#[derive(Clone, Debug)]
pub struct Call {
    pub buyer: String,
    pub kill_id: String,
    pub act: Act,
    /// Epoch milliseconds.
    pub sent: i64,
    pub answered: i64,
    /// `no_reply` if the connection broke or a proxy answered; `hung_up` if the buyer left first.
    pub reason: String,
    pub data: Value,
}

impl Call {
    /// Whether the caller cannot know what became of it.
    pub fn is_open(&self) -> bool {
        matches!(self.reason.as_str(), "pending" | "no_reply" | "hung_up")
    }

    /// Whether a storefront would ask again.
    pub fn is_undecided(&self) -> bool {
        self.is_open() || matches!(self.reason.as_str(), "unavailable" | "rate_limited")
    }

    /// The order that the buyer was told they have.
    pub fn order_sn(&self) -> Option<&str> {
        matches!(self.reason.as_str(), "won" | "already_bought")
            .then(|| self.data["orderSn"].as_str().unwrap_or_default())
    }
}

/// In the order of the answers.
#[derive(Clone, Debug, Default)]
pub struct History(pub Vec<Call>);

impl History {
    /// How many calls of any kind heard `reason`.
    pub fn count(&self, reason: &str) -> usize {
        self.0.iter().filter(|call| call.reason == reason).count()
    }

    /// For each kind of call, how many heard each reason.
    pub fn tally(&self) -> BTreeMap<&str, BTreeMap<&str, usize>> {
        let mut tally = BTreeMap::<_, BTreeMap<_, _>>::new();
        for call in &self.0 {
            let reasons = tally.entry(call.act.name()).or_default();
            *reasons.entry(call.reason.as_str()).or_default() += 1;
        }
        tally
    }
}

/// `"9.90"` is 990.
pub(super) fn cents(amount: &Value) -> Option<i64> {
    amount.as_str()?.replace('.', "").parse().ok()
}

pub(super) fn decimal(cents: i64) -> String {
    format!("{}.{:02}", cents / 100, cents % 100)
}
