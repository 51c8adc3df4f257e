use std::borrow::Cow;

use anyhow::{Context, Result};
use common::reply::Reason;
use crowd::Response;
use serde::Deserialize;
use serde_json::value::RawValue;

/// A reply to a buyer, with `data` left unread until it is wanted.
#[derive(Deserialize)]
pub struct Reply<'a> {
    pub reason: Reason,
    #[serde(borrow)]
    pub msg: Cow<'a, str>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

impl<'a> Reply<'a> {
    pub fn read(response: Response<'a>) -> Result<Self> {
        let reply = serde_json::from_slice(response.body).ok();
        reply.with_context(|| format!("HTTP {}, and not a reply of seckill's", response.status))
    }

    pub fn data<T: Deserialize<'a>>(&self) -> Result<T> {
        let data = self.data.map_or("null", RawValue::get);
        serde_json::from_str(data).with_context(|| format!("`{}` lacks data", self.reason.name()))
    }
}
