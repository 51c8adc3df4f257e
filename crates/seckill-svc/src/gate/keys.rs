//! How Redis keys are named. A session's keys share a hash tag, so Cluster keeps them together.

use common::ids::SessionId;

#[derive(Debug, Clone, Copy)]
pub(super) enum Part {
    /// Hash: `definition`, `revision`, `cursor`, `floor`, `stamp` and `marks`.
    State,
    /// Hash of semaphores: item to the units that may still be granted.
    Stock,
    /// Hash of placeholders: item and buyer to order number and units.
    Buyers,
    /// Hash of the grants that have no verdict yet: hold id to all that publishing needs.
    Holds,
    /// Sorted set: the same holds, by when they were granted.
    HoldTimes,
    /// Set: holds that lost a placeholder to an order from the log.
    Displaced,
    /// List that only grows: each element is a 16-byte id, then the marks of some winners.
    Winners,
    /// Hash: item and buyer to how many of their orders have closed.
    Lapses,
}

impl Part {
    /// Every script of a session gets these as KEYS, in this order.
    pub const ALL: [Self; 8] = [
        Self::State,
        Self::Stock,
        Self::Buyers,
        Self::Holds,
        Self::HoldTimes,
        Self::Displaced,
        Self::Winners,
        Self::Lapses,
    ];

    fn name(self) -> &'static str {
        match self {
            Self::State => "state",
            Self::Stock => "stock",
            Self::Buyers => "buyers",
            Self::Holds => "holds",
            Self::HoldTimes => "hold-times",
            Self::Displaced => "displaced",
            Self::Winners => "winners",
            Self::Lapses => "lapses",
        }
    }
}

pub(super) struct Keys {
    prefix: String,
}

impl Keys {
    pub fn new(namespace: Option<&str>) -> Self {
        let prefix = namespace.map_or("seckill".to_owned(), |name| format!("{name}:seckill"));
        Self { prefix }
    }

    pub fn of(&self, session: SessionId, part: Part) -> String {
        self.in_session(session, part.name())
    }

    pub fn all_of(&self, session: SessionId) -> Vec<String> {
        Part::ALL.map(|part| self.of(session, part)).into()
    }

    pub fn in_session(&self, session: SessionId, name: impl std::fmt::Display) -> String {
        format!("{}:{{{session}}}:{name}", self.prefix)
    }

    /// A key that belongs to no session.
    pub fn global(&self, name: &str) -> String {
        format!("{}:{name}", self.prefix)
    }
}
