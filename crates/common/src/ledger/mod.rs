//! Postgres, the one store that the promises rest on.

mod log;
mod pool;

pub use log::{Closing, Entry, MAX_ENTRY_ROWS, TotalChange, append};
pub use pool::{is_outage, open, within};
