//! Who may buy in a session, and the schedule of its lottery or waiting room.

use std::time::Duration;

use common::{reply::Refusal, time::Millis};
use serde::{Deserialize, Serialize};

use super::{Eligibility, Mode};

/// A pass lasts as long as its turn, and its key must outlast it.
pub const LONGEST_QUEUE_TURN: Duration = Duration::from_hours(1);
const LONGEST_LOTTERY_TURN: Duration = Duration::from_hours(720);
const HIGHEST_ADMIT_RATE: u32 = 100_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Rules {
    /// Lottery: when entries open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reserve_start: Option<Millis>,
    /// Lottery: when entries close and the draw runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub draw_time: Option<Millis>,
    /// Lottery and queue: the length of a buyer's turn.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub buy_window_seconds: Option<u32>,
    /// Queue: most buyers let in per second and item.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub admit_rate: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub eligibility: Option<Eligibility>,
}

impl Rules {
    pub fn turn(&self, mode: Mode) -> Duration {
        let usual = if mode == Mode::Queue { 60 } else { 600 };
        Duration::from_secs(self.buy_window_seconds.unwrap_or(usual).into())
    }

    pub fn admissions_a_second(&self) -> u32 {
        self.admit_rate.unwrap_or(100).max(1)
    }

    /// Writes the defaults out, so that the merchandiser sees them.
    pub fn with_defaults(mut self, mode: Mode) -> Self {
        if mode != Mode::FirstCome {
            let seconds = self.turn(mode).as_secs() as u32;
            self.buy_window_seconds = Some(seconds);
        }
        if mode == Mode::Queue && self.admit_rate.is_none() {
            self.admit_rate = Some(self.admissions_a_second());
        }
        self
    }

    pub fn check(&self, mode: Mode, start: Millis) -> Result<(), Refusal> {
        let (lottery, queue) = (mode == Mode::Lottery, mode == Mode::Queue);
        let only = |modes| format!("only for the mode {modes}");
        for (field, time) in [
            ("reserveStart", self.reserve_start),
            ("drawTime", self.draw_time),
        ] {
            require(time.is_none() || lottery, field, only("lottery"))?;
            require(time.is_some() || !lottery, field, "a lottery needs it")?;
        }
        if let (Some(opens), Some(draw)) = (self.reserve_start, self.draw_time) {
            require(opens < draw, "drawTime", "must be after reserveStart")?;
            require(draw <= start, "drawTime", "must not be after startTime")?;
        }
        if let Some(seconds) = self.buy_window_seconds {
            let field = "buyWindowSeconds";
            require(lottery || queue, field, only("lottery or queue"))?;
            let most = match queue {
                true => LONGEST_QUEUE_TURN.as_secs(),
                false => LONGEST_LOTTERY_TURN.as_secs(),
            };
            let fits = (1..=most).contains(&seconds.into());
            require(fits, field, format!("must be from 1 to {most}"))?;
        }
        if let Some(rate) = self.admit_rate {
            require(queue, "admitRate", only("queue"))?;
            let range = format!("must be from 1 to {HIGHEST_ADMIT_RATE}");
            require((1..=HIGHEST_ADMIT_RATE).contains(&rate), "admitRate", range)?;
        }
        self.eligibility.as_ref().map_or(Ok(()), Eligibility::check)
    }
}

pub(super) fn require(
    holds: bool,
    field: impl std::fmt::Display,
    cause: impl std::fmt::Display,
) -> Result<(), Refusal> {
    holds
        .then_some(())
        .ok_or_else(|| Refusal::field(field, cause))
}
