//! A session's items: adding, reading and changing them.

mod add;
mod body;
mod read;

use std::sync::Arc;

pub use add::insert;
use axum::{Router, routing::get};
pub use body::{ItemBody, ItemTerms, check_all};
pub use read::{AdminItem, Select, load};

use crate::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/admin/items/{killId}", get(read::show_item))
}
