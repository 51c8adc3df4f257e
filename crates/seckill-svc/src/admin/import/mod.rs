//! Sales from a CSV or xlsx file, one row per item: all of them or none.

mod columns;
mod dates;
mod delimited;
mod numbers;
mod problems;
mod rows;
mod store;
mod table;
#[cfg(test)]
mod tests;
mod workbook;

use std::sync::Arc;

use axum::{
    Router,
    body::Body,
    response::{IntoResponse, Response},
    routing::post,
};
use chrono_tz::Tz;
use common::{
    http::{Query, read_body},
    money::Currency,
    reply::{Refusal, Reply},
};
use dates::DateOrder;
use problems::{Problem, Problems};
use rows::Draft;
use serde::Deserialize;
use store::Imported;

use super::{change::Editor, checks::LARGE_BODY};
use crate::App;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/admin/import", post(import_file))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(import_file))]
pub struct Api;

/// A mistyped `dryRun` must not start a sale, so unknown parameters are refused.
#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Options {
    /// Shows what would be made, and makes nothing.
    dry_run: Option<bool>,
    /// How to read a date such as 01/03/2027.
    #[param(inline)]
    date_order: Option<DateOrder>,
}

/// Creates every session in a CSV or xlsx file, or none. The same rows never make a second sale.
#[utoipa::path(post, path = "/admin/import", tag = "Admin", security(("admin" = [])), params(Options),
    request_body(content = String, content_type = "text/csv", description = "A CSV or xlsx file"),
    responses((status = 200, description = "The file's sessions", body = Reply<Vec<Imported>>),
              (status = 400, description = "`data.problems` names each fault's row and column")))]
async fn import_file(
    editor: Editor,
    Query(options): Query<Options>,
    file: Body,
) -> Result<Response, Refusal> {
    let file = read_body(file, LARGE_BODY).await?;
    let settings = &editor.app.settings;
    let (zone, currency) = (settings.time_zone, settings.shared.currency);
    let reading = move || read(&file, zone, currency, options.date_order);
    // A damaged workbook may make its reader panic.
    let drafts = tokio::task::spawn_blocking(reading).await;
    let damaged = |_| Err(Problem::of_file("is damaged, and cannot be read").into());
    let outcome = match drafts.unwrap_or_else(damaged) {
        Ok(drafts) => store::store(&editor, drafts, options.dry_run == Some(true)).await?,
        Err(problems) => Err(problems),
    };
    Ok(outcome.map(Reply::ok).into_response())
}

fn read(
    file: &[u8],
    zone: Tz,
    currency: Currency,
    date_order: Option<DateOrder>,
) -> Result<Vec<Draft>, Problems> {
    let rows = if file.starts_with(b"PK\x03\x04") {
        workbook::read(file)?
    } else {
        delimited::read(file)?
    };
    rows::read(&columns::Table::new(rows)?, zone, currency, date_order)
}
