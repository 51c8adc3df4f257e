//! Which items a listing shows, a page at a time.

use std::{fmt, str::FromStr};

use common::{
    ids::{Invalid, SessionId, SkuId},
    reply::Refusal,
    time::Millis,
};
use serde::Deserialize;

use crate::catalog::{Item, Phase, Sale, Snapshot};

const USUAL_PAGE: usize = 100;
const LARGEST_PAGE: usize = 500;

#[derive(Debug, Default, Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub(super) struct Params {
    /// Only this session's items.
    session_id: Option<SessionId>,
    /// Only these SKUs: up to 500, with commas between.
    sku_ids: Option<String>,
    /// The `next` of the page before.
    after: Option<String>,
    /// Items a page: 100 unless given, 500 at most.
    #[param(minimum = 1, maximum = 500)]
    limit: Option<usize>,
}

/// A place in the listings' order: by start, session, `seckillSort` and SKU.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cursor(Millis, SessionId, i32, SkuId);

impl Cursor {
    fn at(sale: &Sale, item: &Item) -> Self {
        Self(
            sale.definition.start_time,
            sale.definition.id,
            item.sort,
            item.sku_id,
        )
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}_{}_{}_{}", self.0.0, self.1, self.2, self.3)
    }
}

impl FromStr for Cursor {
    type Err = Invalid;
    fn from_str(text: &str) -> Result<Self, Invalid> {
        let read = || {
            let [start, session, sort, sku] = text.split('_').collect::<Vec<_>>()[..] else {
                return None;
            };
            Some(Self(
                Millis(start.parse().ok()?),
                session.parse().ok()?,
                sort.parse().ok()?,
                sku.parse().ok()?,
            ))
        };
        read().ok_or(Invalid("the `next` of an earlier page"))
    }
}

/// Rehearsals are not listed.
pub(super) fn listed(snapshot: &Snapshot) -> impl Iterator<Item = &Sale> {
    snapshot
        .values()
        .map(|sale| &**sale)
        .filter(|sale| !sale.definition.test)
}

pub(super) struct Page<'a> {
    pub items: Vec<(&'a Sale, &'a Item)>,
    pub next: Option<Cursor>,
}

pub(super) fn page<'a>(
    snapshot: &'a Snapshot,
    phase: Phase,
    params: &Params,
    now: Millis,
) -> Result<Page<'a>, Refusal> {
    let limit = params.limit.unwrap_or(USUAL_PAGE);
    if !(1..=LARGEST_PAGE).contains(&limit) {
        return Err(Refusal::field(
            "limit",
            format!("must be from 1 to {LARGEST_PAGE}"),
        ));
    }
    let after = params.after.as_deref().map(Cursor::from_str).transpose();
    let after = after.map_err(|cause| Refusal::field("after", cause))?;
    let skus = params.sku_ids.as_deref().map(sku_list).transpose()?;

    let mut sales: Vec<&Sale> = listed(snapshot)
        .filter(|sale| sale.definition.phase(now) == phase)
        .filter(|sale| params.session_id.is_none_or(|id| id == sale.definition.id))
        .collect();
    sales.sort_by_key(|sale| (sale.definition.start_time, sale.definition.id));

    let mut items = Vec::new();
    for sale in sales {
        let is_past = |item: &Item| Some(Cursor::at(sale, item)) <= after;
        let room = limit + 1 - items.len();
        if let Some(skus) = &skus {
            let mut chosen: Vec<&Item> = skus.iter().filter_map(|sku| sale.item(*sku)).collect();
            chosen.retain(|item| !is_past(item));
            chosen.sort_by_key(|item| Cursor::at(sale, item));
            items.extend(chosen.into_iter().take(room).map(|item| (sale, item)));
        } else {
            let all = &sale.definition.items;
            let rest = &all[all.partition_point(is_past)..];
            items.extend(rest.iter().take(room).map(|item| (sale, item)));
        }
        if items.len() > limit {
            items.truncate(limit);
            let next = items.last().map(|(sale, item)| Cursor::at(sale, item));
            return Ok(Page { items, next });
        }
    }
    Ok(Page { items, next: None })
}

fn sku_list(text: &str) -> Result<Vec<SkuId>, Refusal> {
    let parts = text
        .split(',')
        .map(str::trim)
        .filter(|part| !part.is_empty());
    let skus: Result<Vec<SkuId>, _> = parts.take(LARGEST_PAGE + 1).map(str::parse).collect();
    let mut skus = skus.map_err(|cause| Refusal::field("skuIds", format!("each {cause}")))?;
    if skus.len() > LARGEST_PAGE {
        return Err(Refusal::field(
            "skuIds",
            format!("more than {LARGEST_PAGE}"),
        ));
    }
    skus.sort_unstable();
    skus.dedup();
    Ok(skus)
}

/// A SKU's live item, else its next. Of several, one that is not stopped and starts first.
pub(super) fn of_sku(snapshot: &Snapshot, sku: SkuId, now: Millis) -> Option<(&Sale, &Item)> {
    listed(snapshot)
        .filter(|sale| sale.definition.phase(now) != Phase::Ended)
        .filter_map(|sale| Some((sale, sale.item(sku)?)))
        .min_by_key(|(sale, _)| (sale.definition.stopped, sale.definition.start_time))
}
