//! Where the instances pool their counts of answers.

use common::{ids::SessionId, time::Millis};
use serde::{Deserialize, Serialize};

use super::{Gate, GateError, script::Script};
use crate::traffic::Outcomes;

static ADD: Script = Script::new(include_str!("traffic.lua"));

/// Per session: about 3 MB, or an hour in which five instances are busy every second.
const MOST_SAMPLES: u32 = 18_000;
const LIFETIME_SECONDS: u32 = 24 * 3600;

/// What one instance answered in one second.
#[derive(Serialize, Deserialize)]
pub struct Sample {
    pub time: Millis,
    /// Keeps equal counts of two instances apart.
    pub instance: u32,
    pub outcomes: Outcomes,
}

impl Gate {
    pub async fn add_traffic(&self, session: SessionId, sample: Sample) -> anyhow::Result<()> {
        let json = serde_json::to_string(&sample)?;
        let keys = [self.keys.in_session(session, "traffic")];
        let add = self.run(&ADD, &keys, |call| {
            call.arg(sample.time.0).arg(&json);
            call.arg(MOST_SAMPLES).arg(LIFETIME_SECONDS);
        });
        Ok(add.await?)
    }

    /// The samples in `[from, until)`.
    pub async fn traffic(
        &self,
        session: SessionId,
        from: Millis,
        until: Millis,
    ) -> Result<Vec<Sample>, GateError> {
        let mut range = redis::cmd("ZRANGEBYSCORE");
        range.arg(self.keys.in_session(session, "traffic"));
        range.arg(from.0).arg(until.0 - 1);
        let samples: Vec<String> = self.redis.call_bulk(&range).await?;
        (samples.iter().map(|json| serde_json::from_str(json)))
            .collect::<Result<_, _>>()
            .map_err(|_| GateError::Unreadable("traffic sample"))
    }
}
