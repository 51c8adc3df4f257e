//! Encoded listings, kept for a moment here and by HTTP caches, but never across a start or an end.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use axum::{
    body::{Body, Bytes},
    http::{HeaderMap, HeaderValue, StatusCode, Uri, header},
    response::Response,
};
use common::{
    reply::{Reason, Refusal, json_response},
    time::Millis,
};
use parking_lot::RwLock;

use super::select::listed;
use crate::catalog::{Catalog, Snapshot};

/// How stale `remaining` may be, on top of the follower's own delay.
const KEEP_FOR: Duration = Duration::from_millis(100);
const MOST_BYTES: usize = 16 << 20;
/// What an entry is charged beyond its body and address.
const OVERHEAD: usize = 256;
/// A proxy that counts whole seconds may keep a one-second reply for two, and the browser behind
/// it for one more.
const CACHES_MAY_KEEP: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Cache(RwLock<Kept>);

#[derive(Default)]
struct Kept {
    replies: HashMap<Box<str>, Arc<Encoded>>,
    bytes: usize,
}

struct Encoded {
    body: Bytes,
    etag: HeaderValue,
    made_from: Weak<Snapshot>,
    made_at: Millis,
    next_start_or_end: Millis,
}

impl Cache {
    /// Answers with the kept reply for `uri`, or with what `encode` makes of the catalog.
    pub(super) fn respond(
        &self,
        catalog: &Catalog,
        uri: &Uri,
        headers: &HeaderMap,
        encode: impl FnOnce(&Snapshot, Millis) -> Result<Vec<u8>, Refusal>,
    ) -> Result<Response, Refusal> {
        let (snapshot, now) = (catalog.snapshot()?, Millis::now());
        let address = uri.path_and_query().map_or("", |address| address.as_str());
        if let Some(kept) = self.0.read().replies.get(address)
            && kept.holds_for(&snapshot, now)
        {
            return Ok(kept.respond(headers, now));
        }

        let encoded = Arc::new(Encoded::new(encode(&snapshot, now)?, &snapshot, now));
        let mut kept = self.0.write();
        kept.bytes += encoded.body.len() + address.len() + OVERHEAD;
        if kept.bytes > MOST_BYTES {
            // Nothing here lives longer than a tenth of a second, so little is lost.
            *kept = Kept::default();
        }
        kept.replies.insert(address.into(), encoded.clone());
        Ok(encoded.respond(headers, now))
    }
}

impl Encoded {
    fn new(body: Vec<u8>, snapshot: &Arc<Snapshot>, now: Millis) -> Self {
        let etag = format!("\"{:016x}\"", xxhash_rust::xxh3::xxh3_64(&body));
        let moments = listed(snapshot)
            .flat_map(|sale| [sale.definition.start_time, sale.definition.end_time]);
        Self {
            body: body.into(),
            etag: etag.try_into().expect("hex digits make a valid header"),
            made_from: Arc::downgrade(snapshot),
            made_at: now,
            next_start_or_end: moments
                .filter(|moment| *moment > now)
                .min()
                .unwrap_or(Millis(i64::MAX)),
        }
    }

    fn holds_for(&self, snapshot: &Arc<Snapshot>, now: Millis) -> bool {
        let until = self.next_start_or_end.min(self.made_at + KEEP_FOR);
        (self.made_at..until).contains(&now) && self.made_from.as_ptr() == Arc::as_ptr(snapshot)
    }

    fn respond(&self, request: &HeaderMap, now: Millis) -> Response {
        let mut response = json_response(Reason::Ok, self.body.clone().into());
        if request
            .get(header::IF_NONE_MATCH)
            .is_some_and(|tags| self.is_among(tags))
        {
            *response.status_mut() = StatusCode::NOT_MODIFIED;
            *response.body_mut() = Body::empty();
        }
        let caching = if self.next_start_or_end.since(now) > CACHES_MAY_KEEP {
            const { HeaderValue::from_static("public, max-age=1") }
        } else {
            const { HeaderValue::from_static("no-store") }
        };
        response
            .headers_mut()
            .insert(header::CACHE_CONTROL, caching);
        response
            .headers_mut()
            .insert(header::ETAG, self.etag.clone());
        response
    }

    /// A proxy that compresses makes the tag weak.
    fn is_among(&self, tags: &HeaderValue) -> bool {
        let mut tags = tags.to_str().unwrap_or_default().split(',').map(str::trim);
        tags.any(|tag| tag == "*" || tag.trim_start_matches("W/") == self.etag)
    }
}
