//! What is left to do for a session that is over.

mod close;
mod purge;

pub use close::close;
pub use purge::purge;
