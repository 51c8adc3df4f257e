//! Payment notices, and the refunds that some of them call for.

mod signature;

pub use signature::SigningKeys;
