//! Seeing inside a process: logs, metrics and traces.

mod histogram;
mod logs;
pub mod metrics;
pub(crate) mod process;
pub mod traces;
mod trouble;

pub use logs::init;
pub use trouble::Trouble;
