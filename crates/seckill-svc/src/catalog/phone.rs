//! Phone numbers, just far enough to compare their beginnings.

use serde::{Deserialize, Serialize};

/// Country codes are prefix-free: 1 and 7 have one digit, these have two, and all others three.
const TWO_DIGIT_COUNTRIES: [u8; 44] = [
    20, 27, 30, 31, 32, 33, 34, 36, 39, 40, 41, 43, 44, 45, 46, 47, 48, 49, 51, 52, 53, 54, 55, 56,
    57, 58, 60, 61, 62, 63, 64, 65, 66, 81, 82, 84, 86, 90, 91, 92, 93, 94, 95, 98,
];

/// A number, or the beginning of one.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(from = "String", into = "String")]
pub struct Phone {
    typed: String,
    /// Empty if it was written without one.
    country: String,
    /// Without the 0 that is dialled first at home.
    national: String,
}

impl From<String> for Phone {
    fn from(typed: String) -> Self {
        let dialled: String = typed
            .matches(|c: char| c.is_ascii_digit() || c == '+')
            .collect();
        let international = dialled.starts_with('+') || dialled.starts_with("00");
        let digits = dialled.replace('+', "");
        let digits = digits.trim_start_matches('0');
        let first_two = digits.get(..2).and_then(|two| two.parse().ok());
        let country_digits = match first_two {
            _ if !international => 0,
            _ if digits.starts_with(['1', '7']) => 1,
            Some(two) if TWO_DIGIT_COUNTRIES.contains(&two) => 2,
            _ => 3,
        };
        let (country, national) = digits.split_at(country_digits.min(digits.len()));
        Self {
            country: country.to_owned(),
            national: national.trim_start_matches('0').to_owned(),
            typed,
        }
    }
}

impl From<Phone> for String {
    fn from(phone: Phone) -> Self {
        phone.typed
    }
}

impl Phone {
    pub fn is_plausible(&self) -> bool {
        let has_digits = !(self.country.is_empty() && self.national.is_empty());
        has_digits && self.typed.len() <= 40 && !self.typed.contains('\0')
    }

    pub fn starts_with(&self, prefix: &Self) -> bool {
        let either_lacks_country = self.country.is_empty() || prefix.country.is_empty();
        let countries_agree =
            self.country == prefix.country || either_lacks_country && !prefix.national.is_empty();
        // Some login services write the country code without its plus.
        let after_country = self.national.strip_prefix(&prefix.country);
        let lacks_only_the_plus = self.country.is_empty()
            && !prefix.national.is_empty()
            && after_country.is_some_and(|rest| rest.starts_with(&prefix.national));
        lacks_only_the_plus || countries_agree && self.national.starts_with(&prefix.national)
    }
}
