//! A session as it is sent, and as it is once checked.

use common::{reply::Refusal, time::Millis};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::{
    Settings,
    admin::{
        checks::{self, AtField},
        items::{self, ItemBody, ItemTerms},
        times::{Edge, TypedTime},
    },
    catalog::Mode,
};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SessionBody {
    pub name: String,
    pub start_time: TypedTime,
    /// A date alone includes the whole of that day.
    pub end_time: TypedTime,
    pub mode: Option<Mode>,
    /// A rehearsal: not listed, sends no events, and can be deleted with its orders.
    #[serde(default)]
    pub test: bool,
    pub items: Vec<ItemBody>,
}

/// What the merchandiser decides about a session, apart from its items.
#[derive(Clone, Serialize, sqlx::FromRow, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SessionTerms {
    pub name: String,
    pub start_time: Millis,
    pub end_time: Millis,
    pub mode: Mode,
    /// Who may buy, and the schedule of a lottery or a waiting room.
    #[schema(value_type = Object)]
    pub rules: Value,
    pub test: bool,
}

impl SessionTerms {
    /// A real sale, first come first served, open to all.
    pub fn new(name: String, start_time: Millis, end_time: Millis) -> Self {
        Self {
            name,
            start_time,
            end_time,
            mode: Mode::default(),
            rules: json!({}),
            test: false,
        }
    }

    /// Shifts every time by the same amount.
    pub fn move_to(&mut self, start: Millis) {
        self.end_time = start + self.end_time.since(self.start_time);
        self.start_time = start;
    }

    /// The checks that span fields. They hold for a new, an edited and a cloned session.
    pub fn check(&self) -> Result<(), Refusal> {
        if self.end_time <= self.start_time {
            return Err(Refusal::field("endTime", "must be after startTime"));
        }
        Ok(())
    }
}

pub struct NewSession {
    pub terms: SessionTerms,
    pub items: Vec<ItemTerms>,
}

impl SessionBody {
    pub fn check(self, settings: &Settings) -> Result<NewSession, Refusal> {
        let zone = settings.time_zone;
        let terms = SessionTerms {
            name: checks::name(&self.name).at("name")?,
            start_time: self.start_time.read(zone, Edge::Start).at("startTime")?,
            end_time: self.end_time.read(zone, Edge::End).at("endTime")?,
            mode: self.mode.unwrap_or_default(),
            rules: json!({}),
            test: self.test,
        };
        terms.check()?;
        let items = items::check_all(self.items, settings.shared.currency)?;
        Ok(NewSession { terms, items })
    }
}
