//! Reading a hold from a message. What passes here can be stored, whatever else is wrong with it.

use anyhow::ensure;
use common::messages::{FORMAT, Hold, MAX_GRANTS};

/// Room for [`MAX_GRANTS`] with the longest buyer ids, fully escaped.
const MAX_BYTES: usize = 2 << 20;

pub fn read(body: &[u8]) -> anyhow::Result<Hold> {
    ensure!(body.len() <= MAX_BYTES, "larger than {MAX_BYTES} bytes");
    let hold: Hold = serde_json::from_slice(body)?;
    let grants = &hold.grants;
    ensure!(hold.format == FORMAT, "format: {} is unknown", hold.format);
    ensure!(hold.id.order(0).place() == 0, "id: must end in 0000");
    ensure!(grants.len() <= MAX_GRANTS, "grants: more than {MAX_GRANTS}");
    ensure!(
        grants.is_sorted_by(|a, b| a.place < b.place),
        "grants: places must rise"
    );
    ensure!(
        grants.iter().all(|grant| grant.num > 0),
        "grants: num must be 1 or more"
    );
    Ok(hold)
}
