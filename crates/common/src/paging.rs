//! Lists that come a page at a time.

use std::{fmt::Display, str::FromStr};

use serde::Deserialize;

use crate::reply::Refusal;

const DEFAULT_LIMIT: usize = 100;
const MAX_LIMIT: usize = 1000;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The `next` of the previous page.
    after: Option<String>,
    /// The most rows in the page: 1 to 1000, by default 100.
    #[param(minimum = 1, maximum = 1000)]
    limit: Option<usize>,
}

impl Paging {
    pub fn after<T: FromStr>(&self) -> Result<Option<T>, Refusal> {
        let cursor = self.after.as_deref().filter(|text| !text.is_empty());
        (cursor.map(str::parse).transpose())
            .map_err(|_| Refusal::field("after", "must be the `next` of an earlier reply"))
    }

    pub fn limit(&self) -> Result<usize, Refusal> {
        Some(self.limit.unwrap_or(DEFAULT_LIMIT))
            .filter(|limit| (1..=MAX_LIMIT).contains(limit))
            .ok_or_else(|| Refusal::field("limit", format!("must be from 1 to {MAX_LIMIT}")))
    }
}

/// Cuts `rows`, fetched with one to spare, down to a page. Returns the next page's cursor.
pub fn cut<T, C: Display>(rows: &mut Vec<T>, limit: usize, cursor: fn(&T) -> C) -> Option<String> {
    let more = rows.len() > limit;
    rows.truncate(limit);
    let last = rows.last().filter(|_| more)?;
    Some(cursor(last).to_string())
}
