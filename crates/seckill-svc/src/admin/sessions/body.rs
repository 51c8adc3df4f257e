//! A session as it is sent, and as it is once checked.

use common::{reply::Refusal, time::Millis};
use serde::{Deserialize, Serialize};

use super::rules::RulesChange;
use crate::{
    Settings,
    admin::{
        checks::{self, AtField},
        items::{self, ItemBody, ItemTerms},
        times::{Edge, TypedTime},
    },
    catalog::{Eligibility, Mode, Rules},
};

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SessionBody {
    pub name: String,
    pub start_time: TypedTime,
    /// A date alone includes the whole of that day.
    pub end_time: TypedTime,
    pub mode: Option<Mode>,
    /// Lottery: when entries open.
    pub reserve_start: Option<TypedTime>,
    /// Lottery: when entries close and the draw runs.
    pub draw_time: Option<TypedTime>,
    /// Lottery and queue: the length of a buyer's turn; by default 600 and 60.
    pub buy_window_seconds: Option<u32>,
    /// Queue: most buyers let in per second and item; by default 100.
    pub admit_rate: Option<u32>,
    pub eligibility: Option<Eligibility>,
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
    #[serde(flatten)]
    #[sqlx(json)]
    pub rules: Rules,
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
            rules: Rules::default(),
            test: false,
        }
    }

    /// Shifts every time by the same amount.
    pub fn move_to(&mut self, start: Millis) {
        self.end_time = start + self.end_time.since(self.start_time);
        let schedule = [&mut self.rules.reserve_start, &mut self.rules.draw_time];
        for time in schedule.into_iter().flatten() {
            *time = start - self.start_time.since(*time);
        }
        self.start_time = start;
    }

    /// When the session first takes calls from buyers.
    pub fn opens_at(&self) -> Millis {
        self.rules.reserve_start.unwrap_or(self.start_time)
    }

    /// Whether this is a lottery that nobody can enter any more.
    pub fn entries_have_closed(&self) -> bool {
        self.rules
            .draw_time
            .is_some_and(|draw| draw <= Millis::now())
    }

    /// A lottery that began like that would draw nobody, and sell nothing.
    pub fn check_new_lottery(&self) -> Result<(), Refusal> {
        if self.entries_have_closed() {
            return Err(Refusal::field(
                "drawTime",
                "is in the past, so nobody could enter",
            ));
        }
        Ok(())
    }

    /// The checks that span fields. They hold for a new, an edited and a cloned session.
    pub fn check(&self) -> Result<(), Refusal> {
        if self.end_time <= self.start_time {
            return Err(Refusal::field("endTime", "must be after startTime"));
        }
        self.rules.check(self.mode, self.start_time)
    }
}

pub struct NewSession {
    pub terms: SessionTerms,
    pub items: Vec<ItemTerms>,
}

impl SessionBody {
    pub fn check(self, settings: &Settings) -> Result<NewSession, Refusal> {
        let zone = settings.time_zone;
        let mut terms = SessionTerms {
            name: checks::name(&self.name).at("name")?,
            start_time: self.start_time.read(zone, Edge::Start).at("startTime")?,
            end_time: self.end_time.read(zone, Edge::End).at("endTime")?,
            mode: Mode::default(),
            rules: Rules::default(),
            test: self.test,
        };
        let rules = RulesChange {
            mode: self.mode,
            reserve_start: self.reserve_start,
            draw_time: self.draw_time,
            buy_window_seconds: self.buy_window_seconds,
            admit_rate: self.admit_rate,
            eligibility: Some(self.eligibility),
        };
        rules.apply(&mut terms, zone)?;
        terms.check()?;
        let items = items::check_all(self.items, settings.shared.currency)?;
        Ok(NewSession { terms, items })
    }
}
