//! Putting the six promises on trial: a crowd shops while something breaks, and all that it was told
//! is then checked against the ledger.
//!
//! ```ignore
//! let trial = Trial::start(Site::of(&app), seed).await;
//! trial.wait_for_wins(20).await;
//! app.servers().redis.restart().await?;       // or any other fault
//! trial.wait_for_wins(20).await;
//! trial.finish().await.assert_promises_kept();
//! ```
//!
//! [`Faults`] draws the faults at random instead. Nothing here uses the product's code.

mod check;
mod crowd;
mod faults;
mod history;
mod ledger;
mod settle;
mod site;
mod trial;
mod turns;
mod visit;

pub use check::{Evidence, Promise, Violation};
pub use crowd::Mode;
pub use faults::Faults;
pub use history::{Act, Call, History};
pub use ledger::{Item, Ledger, Order, Status};
pub use site::Site;
pub use trial::Trial;
