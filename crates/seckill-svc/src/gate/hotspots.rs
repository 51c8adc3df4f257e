//! Where the instances pool their reports of hot spots.

use serde::{Serialize, de::DeserializeOwned};

use super::{Gate, GateError};

const KEY: &str = "hotspots";
/// Five seconds' worth from a hundred instances.
const MOST_REPORTS: i32 = 500;
const LIFETIME_SECONDS: i32 = 10;
const UNREADABLE: GateError = GateError::Unreadable("report of hot spots");

impl Gate {
    pub async fn add_hot_spots(&self, report: &impl Serialize) -> Result<(), GateError> {
        let key = self.keys.global(KEY);
        let json = serde_json::to_vec(report).map_err(|_| UNREADABLE)?;
        for command in [
            redis::cmd("LPUSH").arg(&key).arg(json),
            redis::cmd("LTRIM").arg(&key).arg(0).arg(MOST_REPORTS - 1),
            redis::cmd("EXPIRE").arg(&key).arg(LIFETIME_SECONDS),
        ] {
            self.redis.call::<()>(command).await?;
        }
        Ok(())
    }

    pub async fn hot_spots<T: DeserializeOwned>(&self) -> Result<Vec<T>, GateError> {
        let mut range = redis::cmd("LRANGE");
        range.arg(self.keys.global(KEY)).arg(0).arg(-1);
        let reports: Vec<Vec<u8>> = self.redis.call_bulk(&range).await?;
        let read = |json: &Vec<u8>| serde_json::from_slice(json).map_err(|_| UNREADABLE);
        reports.iter().map(read).collect()
    }
}
