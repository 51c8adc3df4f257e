//! Reading the grants that have no verdict yet.

use common::{
    ids::{HoldId, SessionId},
    messages::Hold,
    time::Millis,
};
use uuid::Uuid;

use super::{Gate, GateError, grant::only_granted, keys::Part};

impl Gate {
    /// The oldest `limit` holds that were granted by `time`, on Redis's clock.
    pub async fn holds_before(
        &self,
        session: SessionId,
        time: Millis,
        limit: usize,
    ) -> Result<Vec<HoldId>, GateError> {
        let mut range = redis::cmd("ZRANGE");
        range
            .arg(self.keys.of(session, Part::HoldTimes))
            .arg("-inf")
            .arg(time.0);
        let ids: Vec<Vec<u8>> = self
            .redis
            .call(range.arg(("BYSCORE", "LIMIT", 0, limit)))
            .await?;
        let read = |id: Vec<u8>| Uuid::from_slice(&id).map(HoldId);
        let ids: Result<_, _> = ids.into_iter().map(read).collect();
        ids.map_err(|_| GateError::Unreadable("hold id"))
    }

    /// `None` once its verdict is applied.
    pub async fn hold(&self, session: SessionId, id: HoldId) -> Result<Option<Hold>, GateError> {
        let mut get = redis::cmd("HGET");
        get.arg(self.keys.of(session, Part::Holds))
            .arg(&id.0.as_bytes()[..]);
        let stored: Option<String> = self.redis.call(&get).await?;
        stored.as_deref().map(read_hold).transpose()
    }
}

/// `stored` is a value of the hash of holds.
pub(super) fn read_hold(stored: &str) -> Result<Hold, GateError> {
    let hold = stored.split_once(' ').and_then(|(letters, asked)| {
        Some(only_granted(
            serde_json::from_str(asked).ok()?,
            letters.as_bytes(),
        ))
    });
    hold.ok_or(GateError::Unreadable("hold"))
}
