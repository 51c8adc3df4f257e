//! Who may buy in a session, judged by the claims of the buyer's token.

use std::{borrow::Cow, collections::BTreeMap, time::Duration};

use chrono::DateTime;
use common::{reply::Refusal, time::Millis};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{phone::Phone, rules::require};

const MOST_CLAIMS: usize = 32;
const LONGEST_LIST: usize = 1000;
const LONGEST_TEXT: usize = 256;
/// As seconds this is the year 5138, and as milliseconds 1973.
const SECONDS_OR_MILLIS: f64 = 1e11;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Eligibility {
    /// Each claim must equal a value, equal one of a list, or with `{"min": 3}` be at least that.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    claims: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    min_account_age_days: Option<u32>,
    /// The claim that says when the account was made; `created_at` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    created_claim: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    #[schema(value_type = Vec<String>)]
    refused_phone_prefixes: Vec<Phone>,
    /// The claim that holds the phone number; `phone_number` by default.
    #[serde(skip_serializing_if = "Option::is_none")]
    phone_claim: Option<String>,
}

impl Eligibility {
    /// Checks the rules themselves.
    pub(super) fn check(&self) -> Result<(), Refusal> {
        let is_plain =
            |text: &str| (1..=LONGEST_TEXT).contains(&text.len()) && !text.contains('\0');
        let is_value = |value: &Value| text(value).is_some_and(|text| is_plain(&text));
        let names = (self.claims.keys())
            .chain(&self.created_claim)
            .chain(&self.phone_claim);
        for name in names {
            let cause = format!("a claim's name must be 1 to {LONGEST_TEXT} bytes of text");
            require(is_plain(name), "eligibility", cause)?;
        }
        let cause = format!("at most {MOST_CLAIMS}");
        require(
            self.claims.len() <= MOST_CLAIMS,
            "eligibility.claims",
            cause,
        )?;
        for (name, wanted) in &self.claims {
            let readable = match wanted {
                Value::Object(bound) => bound.len() == 1 && wanted["min"].is_number(),
                Value::Array(list) => {
                    (1..=LONGEST_LIST).contains(&list.len()) && list.iter().all(is_value)
                }
                value => is_value(value),
            };
            let cause = r#"must be a short text, a number, true or false, a list of these, or like {"min": 3}"#;
            require(readable, format!("eligibility.claims.{name}"), cause)?;
        }
        let prefixes = &self.refused_phone_prefixes;
        require(
            prefixes.len() <= LONGEST_LIST && prefixes.iter().all(Phone::is_plausible),
            "eligibility.refusedPhonePrefixes",
            format!("must be at most {LONGEST_LIST} beginnings of numbers, such as +86170"),
        )
    }

    /// A token that lacks a claim fails the rule that needs it.
    pub fn admit(&self, claims: &Map<String, Value>, now: Millis) -> Result<(), Refusal> {
        let refuse = |why: String| Err(Refusal::NotEligible(why.into()));
        for (name, wanted) in &self.claims {
            let found = claims.get(name).map_or(&[][..], elements);
            if !found.iter().any(|found| meets(found, wanted)) {
                return refuse(format!("{name}: this account does not qualify"));
            }
        }
        if let Some(days) = self.min_account_age_days.filter(|days| *days > 0) {
            let name = self.created_claim.as_deref().unwrap_or("created_at");
            let Some(created) = claims.get(name).and_then(moment) else {
                return refuse(format!("{name}: the token must tell the account's age"));
            };
            if now.since(created) < Duration::from_secs(u64::from(days) * 86_400) {
                return refuse(format!("{name}: the account must be {days} days old"));
            }
        }
        if !self.refused_phone_prefixes.is_empty() {
            let name = self.phone_claim.as_deref().unwrap_or("phone_number");
            let phone = claims.get(name).and_then(text);
            let phone = phone.map(|text| Phone::from(text.into_owned()));
            let Some(phone) = phone.filter(Phone::is_plausible) else {
                return refuse(format!("{name}: the account needs a phone number"));
            };
            if (self.refused_phone_prefixes.iter()).any(|prefix| phone.starts_with(prefix)) {
                return refuse(format!("{name}: this kind of number is not accepted"));
            }
        }
        Ok(())
    }
}

fn elements(value: &Value) -> &[Value] {
    (value.as_array()).map_or(std::slice::from_ref(value), Vec::as_slice)
}

/// Login services differ in whether they quote numbers and booleans.
fn text(value: &Value) -> Option<Cow<'_, str>> {
    match value {
        Value::String(text) => Some(text.into()),
        Value::Bool(_) | Value::Number(_) => Some(value.to_string().into()),
        _ => None,
    }
}

fn number(value: &Value) -> Option<f64> {
    let number: f64 = text(value)?.parse().ok()?;
    number.is_finite().then_some(number)
}

fn meets(found: &Value, wanted: &Value) -> bool {
    match wanted.get("min").and_then(number) {
        Some(min) => number(found).is_some_and(|found| found >= min),
        None => elements(wanted).iter().any(|one| text(one) == text(found)),
    }
}

fn moment(value: &Value) -> Option<Millis> {
    Some(Millis(match number(value) {
        Some(seconds) if seconds < SECONDS_OR_MILLIS => (seconds * 1000.0) as i64,
        Some(millis) => millis as i64,
        None => (DateTime::parse_from_rfc3339(value.as_str()?).ok()?).timestamp_millis(),
    }))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// 2027-01-15T08:00:00Z
    const NOW: Millis = Millis(1_800_000_000_000);

    fn admits(rules: &Value, claims: Value) -> bool {
        let rules: Eligibility = serde_json::from_value(rules.clone()).unwrap();
        rules.check().unwrap();
        rules.admit(claims.as_object().unwrap(), NOW).is_ok()
    }

    #[test]
    fn claims_match_however_they_are_quoted() {
        let rules = json!({"claims": {"ok": true, "tier": ["gold", 7], "level": {"min": 3}}});
        let admits =
            |ok, tier, level| admits(&rules, json!({"ok": ok, "tier": tier, "level": level}));
        assert!(admits(json!(true), json!("gold"), json!(3)));
        assert!(admits(json!("true"), json!(["staff", "7"]), json!("10")));
        assert!(!admits(json!(false), json!("gold"), json!(3)));
        assert!(!admits(json!(true), json!(null), json!(3)));
        assert!(!admits(json!(true), json!("gold"), json!(2.9)));
        assert!(!admits(json!(true), json!("gold"), json!("inf")));
    }

    #[test]
    fn an_age_is_read_in_any_usual_spelling() {
        let rules = json!({"minAccountAgeDays": 2, "createdClaim": "since"});
        let (old, young) = (1_799_827_200_i64, 1_799_827_201_i64);
        for since in [
            json!(old),
            json!(old * 1000),
            json!("2027-01-13T16:00:00+08:00"),
        ] {
            assert!(admits(&rules, json!({"since": since})), "{since}");
        }
        for since in [
            json!(young),
            json!(young * 1000),
            json!("soon"),
            json!(null),
        ] {
            assert!(!admits(&rules, json!({"since": since})), "{since}");
        }
    }

    #[test]
    fn a_refused_prefix_is_found_with_or_without_the_country() {
        for (prefix, phone, admitted) in [
            ("+86170", json!("+86 170-1234-5678"), false),
            ("+86170", json!(17012345678_i64), false),
            ("+86170", json!("8617012345678"), false),
            ("+86170", json!("8613812345678"), true),
            ("170", json!("008617012345678"), false),
            ("+86170", json!("+8613812345678"), true),
            ("+86170", json!("+49 170 1234567"), true),
            ("170", json!("+1 702 555 0100"), true),
            ("070", json!("+44 70 1234 5678"), false),
            ("+882", json!("+882 1234 5678"), false),
            ("+882", json!("13812345678"), true),
            ("170", json!("none"), false),
        ] {
            let rules = json!({"refusedPhonePrefixes": [prefix]});
            let claims = json!({"phone_number": phone});
            assert_eq!(admits(&rules, claims), admitted, "{prefix} {phone}");
        }
    }
}
