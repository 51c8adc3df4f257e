//! Sessions' definitions in Redis, from which an instance can start while Postgres is away.

use common::ids::SessionId;
use uuid::Uuid;

use super::{Gate, GateError, keys::Part, script::Script};
use crate::catalog::Definition;

static UPLOAD: Script = Script::new(include_str!("upload.lua"));

/// The set of the ids of uploaded sessions.
const INDEX: &str = "sessions";

impl Gate {
    /// `log_head` must have been read from the ledger just now.
    pub async fn upload(&self, definition: &Definition, log_head: i64) -> Result<(), GateError> {
        let session = definition.id;
        let json =
            serde_json::to_vec(definition).map_err(|_| GateError::Unreadable("definition"))?;
        let index = self.keys.global(INDEX);
        self.redis
            .call::<()>(redis::cmd("SADD").arg(index).arg(session.0))
            .await?;
        let mut upload = UPLOAD.in_full(&self.keys.all_of(session));
        upload.arg(definition.revision).arg(json).arg(log_head);
        self.redis
            .call_bulk(upload.arg(&Uuid::new_v4().as_bytes()[..]))
            .await
    }

    pub async fn definition(&self, session: SessionId) -> Result<Option<Definition>, GateError> {
        let mut get = redis::cmd("HGET");
        get.arg(self.keys.of(session, Part::State))
            .arg("definition");
        let json: Option<Vec<u8>> = self.redis.call_bulk(&get).await?;
        let definition = json.map(|json| serde_json::from_slice(&json)).transpose();
        definition.map_err(|_| GateError::Unreadable("definition"))
    }

    pub async fn uploaded(&self) -> Result<Vec<SessionId>, GateError> {
        let index = self.keys.global(INDEX);
        let ids: Vec<i64> = self.redis.call(redis::cmd("SMEMBERS").arg(index)).await?;
        Ok(ids.into_iter().map(SessionId).collect())
    }

    /// Always safe: a gate that is needed again is rebuilt from the log.
    pub async fn remove(&self, session: SessionId) -> Result<(), GateError> {
        self.redis
            .call::<()>(redis::cmd("UNLINK").arg(self.keys.all_of(session)))
            .await?;
        let index = self.keys.global(INDEX);
        self.redis
            .call(redis::cmd("SREM").arg(index).arg(session.0))
            .await
    }
}
