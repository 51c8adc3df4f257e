//! A lock across instances, for jobs that one of them should do for all.

use std::time::Duration;

use uuid::Uuid;

use super::{Gate, GateError, script::Script};

static LOCK: Script = Script::new(include_str!("lock.lua"));

/// A crashed owner blocks the others for this long.
const LEASE: Duration = Duration::from_secs(10);

impl Gate {
    /// Runs `job` unless another instance holds the lock `name`. Redis can lose a lock, so the job
    /// must be safe to run twice at once.
    pub async fn with_lock<T>(
        &self,
        name: &str,
        job: impl Future<Output = T>,
    ) -> Result<Option<T>, GateError> {
        let (keys, owner) = ([self.keys.global(name)], Uuid::new_v4().to_string());
        let lease_for = |lease: Duration| {
            let owner = &owner;
            self.run::<bool>(&LOCK, &keys, move |call| {
                _ = call.arg(owner).arg(lease.as_millis() as u64)
            })
        };
        if !lease_for(LEASE).await? {
            return Ok(None);
        }
        let renew = async {
            loop {
                tokio::time::sleep(LEASE / 3).await;
                lease_for(LEASE).await.ok();
            }
        };
        let done = tokio::select! { done = job => done, never = renew => never };
        // If this fails, the lease runs out by itself.
        lease_for(Duration::ZERO).await.ok();
        Ok(Some(done))
    }
}
