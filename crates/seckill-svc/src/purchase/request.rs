//! Reads `/kill`'s parameters from the query, a form or JSON.

use std::borrow::Cow;

use axum::http::{header, request::Parts};
use common::{http::parse_json, ids::KillId, reply::Refusal};
use serde_json::{Map, Value};

/// What a buyer asks for.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Wish<'a> {
    pub kill_id: KillId,
    pub key: Option<Cow<'a, str>>,
    pub num: i64,
    /// From the waiting room.
    pub pass: Option<Cow<'a, str>>,
}

#[derive(Default)]
struct Fields<'a> {
    kill_id: Option<Cow<'a, str>>,
    key: Option<Cow<'a, str>>,
    num: Option<Cow<'a, str>>,
    pass: Option<Cow<'a, str>>,
}

impl<'a> Fields<'a> {
    fn set(&mut self, name: &str, value: Cow<'a, str>) -> Result<(), Refusal> {
        let field = match name {
            "killId" => &mut self.kill_id,
            "key" => &mut self.key,
            "num" => &mut self.num,
            "pass" => &mut self.pass,
            _ => return Ok(()),
        };
        if field.as_ref().is_some_and(|earlier| *earlier != value) {
            return Err(Refusal::field(name, "given twice, with different values"));
        }
        *field = Some(value);
        Ok(())
    }

    fn read_form(&mut self, form: &'a [u8]) -> Result<(), Refusal> {
        form_urlencoded::parse(form).try_for_each(|(name, value)| self.set(&name, value))
    }

    fn read_json(&mut self, json: &[u8]) -> Result<(), Refusal> {
        let object: Map<String, Value> = parse_json(json)?;
        object
            .into_iter()
            .try_for_each(|(name, value)| match value {
                Value::Null => Ok(()),
                Value::String(text) => self.set(&name, text.into()),
                other => self.set(&name, other.to_string().into()),
            })
    }
}

impl<'a> Wish<'a> {
    pub fn read(head: &'a Parts, body: &'a [u8]) -> Result<Self, Refusal> {
        let mut fields = Fields::default();
        fields.read_form(head.uri.query().unwrap_or_default().as_bytes())?;
        if !body.is_empty() {
            let kind = head
                .headers
                .get(header::CONTENT_TYPE)
                .and_then(|kind| kind.to_str().ok());
            let kind = kind
                .and_then(|kind| kind.split(';').next())
                .unwrap_or_default();
            match kind.trim().to_ascii_lowercase().as_str() {
                "application/json" => fields.read_json(body)?,
                "application/x-www-form-urlencoded" => fields.read_form(body)?,
                _ => {
                    let cause = "must be application/json or application/x-www-form-urlencoded";
                    return Err(Refusal::field("Content-Type", cause));
                }
            }
        }

        let kill_id = fields
            .kill_id
            .ok_or_else(|| Refusal::field("killId", "missing"))?;
        let num = fields
            .num
            .map_or(Some(1), |num| num.parse().ok().filter(|num| *num > 0));
        Ok(Self {
            kill_id: kill_id
                .parse()
                .map_err(|cause| Refusal::field("killId", cause))?,
            key: fields.key,
            pass: fields.pass,
            num: num.ok_or_else(|| Refusal::field("num", "must be a whole number, 1 or more"))?,
        })
    }
}
