//! Prices, counts and ids as spreadsheets write them.

use common::{
    ids::SkuId,
    money::{Currency, Money},
};

use super::{
    columns::{Column, Table},
    table::{Cell, Kind},
};
use crate::admin::checks;

/// Spreadsheets turn every later digit of a number into 0.
const EXACT_DIGITS: usize = 15;
const MARKS: [char; 2] = ['.', ','];

/// What the file as a whole says about its numbers.
pub struct Numbers {
    currency: Currency,
    /// The decimal mark, if every price that leaves no doubt has the same one.
    decimal_mark: Option<char>,
    /// Some id has more digits than a spreadsheet keeps, so none was rounded.
    long_ids_survived: bool,
}

impl Numbers {
    pub fn new(table: &Table, currency: Currency) -> Self {
        let typed = table
            .column(Column::Price)
            .filter(|it| it.kind != Kind::Number);
        let mut marks = typed.filter_map(|cell| sure_decimal_mark(&bare_amount(cell, currency)));
        let decimal_mark = marks
            .next()
            .filter(|first| marks.all(|mark| mark == *first));
        let survived = |id: &Cell| {
            id.kind == Kind::Loose
                && id.text.parse::<SkuId>().is_ok()
                && id.text.trim_matches('0').len() > EXACT_DIGITS
        };
        Self {
            currency,
            decimal_mark,
            long_ids_survived: table.column(Column::SkuId).any(survived),
        }
    }

    pub fn price(&self, cell: &Cell) -> Result<Money, String> {
        let text = bare_amount(cell, self.currency);
        let text = self.with_point(&text, cell.kind, self.currency.decimals())?;
        checks::price(&text, self.currency).map_err(|cause| cause.to_string())
    }

    pub fn whole(&self, cell: &Cell) -> Result<i64, String> {
        let text = self.with_point(&cell.ascii(), cell.kind, 0)?;
        (without_zero_decimals(&text).parse()).map_err(|_| "must be a whole number".to_owned())
    }

    pub fn sku(&self, cell: &Cell) -> Result<SkuId, String> {
        let text = cell.ascii();
        let (text, kind) =
            (text.strip_prefix('\'')).map_or((&*text, cell.kind), |it| (it, Kind::Text));
        let digits = without_zero_decimals(text);
        let long = digits.len() > EXACT_DIGITS;
        let rounded = match kind {
            _ if has_exponent(text) => true,
            Kind::Number => long,
            Kind::Loose => long && !self.long_ids_survived,
            Kind::Text | Kind::Error => false,
        };
        if rounded {
            return Err(
                "looks like a long id that a spreadsheet has rounded: format the column as \
                        text and enter the id again. If it is right, put an apostrophe before it"
                    .to_owned(),
            );
        }
        digits.parse().map_err(|cause| format!("{cause}"))
    }

    /// Drops the thousands separators, and writes the decimal mark as a point. The value may have
    /// up to `decimals` decimals.
    fn with_point(&self, text: &str, kind: Kind, decimals: u32) -> Result<String, String> {
        if kind == Kind::Number {
            return Ok(text.to_owned());
        }
        if has_exponent(text) {
            return Err(
                "has an exponent, so may have been rounded: write it out in full".to_owned(),
            );
        }
        let mark = match (sure_decimal_mark(text), doubtful_mark(text)) {
            (Some(mark), _) => Some(mark),
            (None, None) => None,
            (None, Some(mark)) => match self.decimal_mark {
                Some(known) if known != mark => None,
                Some(_) if decimals >= 3 => Some(mark),
                None if decimals >= 3 && mark == '.' => Some(mark),
                None if decimals == 0 && mark == ',' => None,
                _ => {
                    let (thousands, fraction) = (text.replace(mark, ""), text.replace(mark, "."));
                    let fraction = fraction.trim_end_matches('0').trim_end_matches('.');
                    return Err(format!(
                        "could mean {thousands} or {fraction}: write it without a thousands \
                         separator, and with no more decimals than it may have"
                    ));
                }
            },
        };
        let split = mark.and_then(|mark| text.rsplit_once(mark));
        let (whole, fraction) = split.unwrap_or((text, "0"));
        let groups: Vec<&str> = whole.split(['.', ',', ' ', '\'', '’']).collect();
        // Indian numbers group by two until the last three digits.
        if let [first, middle @ .., last] = &groups[..]
            && (first.is_empty() || last.len() != 3 || middle.iter().any(|it| it.len() < 2))
        {
            return Err("must be a number".to_owned());
        }
        Ok(format!("{}.{fraction}", groups.concat()))
    }
}

/// Only the shop's own currency is dropped: a price in another is an error.
fn bare_amount(cell: &Cell, currency: Currency) -> String {
    let mut text = cell.ascii().replace('￥', "¥");
    let yuan = if currency.code() == "CNY" { "元" } else { "" };
    for sign in [currency.code(), &currency.symbol(), yuan] {
        let bare = text.strip_prefix(sign).or(text.strip_suffix(sign));
        text = bare.unwrap_or(&text).trim().to_owned();
    }
    text
}

fn has_exponent(text: &str) -> bool {
    text.contains(['e', 'E']) && text.replace(',', ".").parse::<f64>().is_ok()
}

/// The one mark in a number such as 1,500 or 1.500.
fn doubtful_mark(text: &str) -> Option<char> {
    let (before, after) = text.trim_start_matches('-').split_once(MARKS)?;
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let could_group = (1..=3).contains(&before.len()) && !before.starts_with('0');
    let mark = text.chars().find(|c| MARKS.contains(c));
    mark.filter(|_| could_group && after.len() == 3 && digits(before) && digits(after))
}

/// The last mark, unless it may separate thousands.
fn sure_decimal_mark(text: &str) -> Option<char> {
    let mark = text.chars().rfind(|c| MARKS.contains(c))?;
    (text.matches(mark).count() == 1 && doubtful_mark(text).is_none()).then_some(mark)
}

/// 47.0 is 47, but 47.000 may be 47,000.
fn without_zero_decimals(text: &str) -> &str {
    match text.split_once(MARKS) {
        Some((whole, "0" | "00")) => whole,
        _ => text,
    }
}
