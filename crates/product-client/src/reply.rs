//! Reads `{"code": 0, "skuInfo": {...}}`.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Answer, ProductError};

const MAX_MESSAGE_CHARS: usize = 200;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Reply<'a> {
    code: i64,
    msg: Option<String>,
    #[serde(borrow)]
    sku_info: Option<BTreeMap<String, &'a RawValue>>,
}

pub fn read(body: &[u8]) -> Answer {
    let unreadable = |error: serde_json::Error| ProductError::Unreadable(clip(&error.to_string()));
    let reply: Reply = serde_json::from_slice(body).map_err(unreadable)?;
    if reply.code != 0 {
        return Err(ProductError::Failed {
            code: reply.code,
            msg: clip(reply.msg.as_deref().unwrap_or("no message")),
        });
    }
    let Some(fields) = reply.sku_info else {
        return Ok(None);
    };
    let fields = fields
        .into_iter()
        .map(|(name, raw)| field(&name, raw).map(|value| (name, value)))
        .collect::<Result<_, _>>();
    Ok(Some(Arc::new(fields.map_err(unreadable)?)))
}

/// Ids and the price keep their digits, as strings: a browser would round them as numbers.
fn field(name: &str, raw: &RawValue) -> serde_json::Result<Value> {
    let exact = matches!(name, "id" | "price") || name.ends_with("Id");
    Ok(match serde_json::from_str(raw.get())? {
        Value::Number(_) if exact => raw.get().into(),
        value => value,
    })
}

fn clip(text: &str) -> String {
    text.chars().take(MAX_MESSAGE_CHARS).collect()
}
