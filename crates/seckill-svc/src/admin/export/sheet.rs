//! Writing rows so that a spreadsheet shows them as they are.

use std::{fmt::Display, fmt::Write, io};

use axum::{
    body::Body,
    http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS},
    response::{IntoResponse, Response},
};
use chrono::SecondsFormat;
use chrono_tz::Tz;
use common::time::Millis;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use serde::Deserialize;

/// Excel reads a file without it in the system's old code page.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// From here on, Excel shows a number with an exponent.
const LONG_NUMBER: usize = 12;

#[derive(Clone, Copy, Default, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Style {
    /// For programs: no byte-order mark, and no cell is guarded against a spreadsheet.
    #[serde(default)]
    #[param(required = false)]
    plain: bool,
}

/// One batch of rows.
pub struct Sheet {
    csv: csv::Writer<Vec<u8>>,
    style: Style,
    zone: Tz,
    cell: String,
}

impl Sheet {
    pub fn new(style: Style, zone: Tz) -> Self {
        let mut csv = csv::WriterBuilder::new();
        csv.terminator(csv::Terminator::CRLF);
        Self {
            csv: csv.from_writer(Vec::new()),
            style,
            zone,
            cell: String::new(),
        }
    }

    /// A number or word that this program made.
    pub fn value(&mut self, value: impl Display) -> io::Result<()> {
        self.fill(value)?;
        Ok(self.csv.write_field(&self.cell)?)
    }

    /// An id, or anything that a person typed.
    pub fn text(&mut self, text: impl Display) -> io::Result<()> {
        self.fill(text)?;
        if !self.style.plain {
            guard(&mut self.cell);
        }
        Ok(self.csv.write_field(&self.cell)?)
    }

    pub fn optional_text(&mut self, text: Option<impl Display>) -> io::Result<()> {
        match text {
            Some(text) => self.text(text),
            None => self.value(""),
        }
    }

    /// With its offset, since daylight saving repeats local times.
    pub fn time(&mut self, time: Millis) -> io::Result<()> {
        let local = time.to_utc().with_timezone(&self.zone);
        self.value(local.to_rfc3339_opts(SecondsFormat::Millis, false))
    }

    pub fn end_row(&mut self) -> io::Result<()> {
        Ok(self.csv.write_record(None::<&[u8]>)?)
    }

    pub fn finish(self) -> io::Result<Vec<u8>> {
        self.csv.into_inner().map_err(|error| error.into_error())
    }

    fn fill(&mut self, value: impl Display) -> io::Result<()> {
        self.cell.clear();
        write!(self.cell, "{value}").map_err(io::Error::other)
    }
}

/// An apostrophe keeps a formula from running. A closing tab keeps a spreadsheet from rounding a
/// long id, dropping its zeros or taking it for a date.
fn guard(cell: &mut String) {
    const FORMULA: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];
    let is_formula = |text: &str| {
        text.trim_start_matches([' ', '\t', '"'])
            .starts_with(FORMULA)
    };
    // Where Excel splits at semicolons, each one and each line break may begin a cell.
    const BREAKS: [char; 4] = [';', '\t', '\r', '\n'];
    if cell.split(BREAKS).any(is_formula) {
        let quote = |part| [if is_formula(part) { "'" } else { "" }, part];
        *cell = cell.split_inclusive(BREAKS).flat_map(quote).collect();
        return;
    }
    let digits_only = cell.bytes().all(|byte| byte.is_ascii_digit());
    let survives = digits_only && cell.len() < LONG_NUMBER && !cell.starts_with('0') || cell == "0";
    let like_a_number = |c: char| c.is_ascii_digit() || "eE.,:/- %()".contains(c);
    if !survives && cell.chars().all(like_a_number) && cell.contains(char::is_numeric) {
        cell.push('\t');
    }
}

/// An error breaks the connection, so a file that arrives is whole.
pub fn download(
    name: &str,
    columns: &str,
    style: Style,
    batches: impl Stream<Item = anyhow::Result<Vec<u8>>> + Send + 'static,
) -> Response {
    let mark = if style.plain { "" } else { BYTE_ORDER_MARK };
    let head = format!("{mark}{columns}\r\n").into_bytes();
    let batches = batches.inspect_err(|error| tracing::warn!(%error, "an export broke off"));
    let attachment = format!("attachment; filename={name}");
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8"),
        (CONTENT_DISPOSITION, attachment.as_str()),
        (CACHE_CONTROL, "no-store"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let body = Body::from_stream(stream::iter([Ok(head)]).chain(batches));
    (headers, body).into_response()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_that_a_spreadsheet_would_change_are_guarded() {
        for (text, guarded) in [
            ("=1+1", "'=1+1"),
            (" @SUM(A1)", "' @SUM(A1)"),
            ("a;=1+1\n-2", "a;'=1+1\n'-2"),
            ("9007199254740993", "9007199254740993\t"),
            ("007", "007\t"),
            ("12e3", "12e3\t"),
            ("3-4", "3-4\t"),
            ("47", "47"),
            ("0", "0"),
            ("水壶 <b>x</b>", "水壶 <b>x</b>"),
            ("", ""),
        ] {
            let mut cell = text.to_owned();
            guard(&mut cell);
            assert_eq!(cell, guarded);
        }
    }
}
