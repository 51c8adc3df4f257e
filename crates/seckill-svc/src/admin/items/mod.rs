//! A session's items: adding, reading and changing them.

mod add;
mod body;
mod edit;
mod read;

use std::sync::Arc;

pub use add::{insert, terms_of};
use axum::{Router, routing::get};
pub use body::{ItemBody, ItemTerms, check_all};
pub use read::{AdminItem, Select, load};

use crate::App;

pub fn routes() -> Router<Arc<App>> {
    let all = get(read::list_items).post(add::add_items);
    let one = get(read::show_item)
        .patch(edit::edit_item)
        .delete(edit::remove_item);
    Router::new()
        .route("/admin/sessions/{id}/items", all)
        .route("/admin/items/{killId}", one)
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(
    add::add_items,
    read::list_items,
    read::show_item,
    edit::edit_item,
    edit::remove_item,
))]
pub struct Api;
