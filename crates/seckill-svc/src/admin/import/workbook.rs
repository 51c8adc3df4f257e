//! xlsx.

use std::io::{self, Cursor, Read};

use calamine::{DataRef, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};
use chrono::{NaiveTime, SubsecRound};

use super::{
    columns::find_header,
    problems::Problem,
    table::{Kind, Row, Rows, too_large},
};

const MAX_UNPACKED_BYTES: u64 = 128 << 20;

fn unreadable(error: impl std::fmt::Display) -> Problem {
    Problem::of_file(format!("cannot be read as xlsx: {error}"))
}

/// The rows of the one visible sheet that has the header.
pub fn read(file: &[u8]) -> Result<Vec<Row>, Problem> {
    bound_unpacked_size(file)?;
    let mut book = Xlsx::new(Cursor::new(file)).map_err(unreadable)?;
    let mut found: Option<(String, Vec<Row>)> = None;
    let mut gathered = Rows::default();
    for sheet in book.sheets_metadata().to_vec() {
        if sheet.visible != SheetVisible::Visible || sheet.typ != SheetType::WorkSheet {
            continue;
        }
        read_sheet(&mut book, &sheet.name, &mut gathered)?;
        let rows = std::mem::take(&mut gathered.rows);
        if find_header(&rows).is_none() {
            continue;
        }
        if let Some((first, _)) = found {
            return Err(Problem::of_file(format!(
                "has sales on two sheets, \"{first}\" and \"{}\": put all rows on one",
                sheet.name
            )));
        }
        found = Some((sheet.name, rows));
    }
    Ok(found.unwrap_or_default().1)
}

/// The sizes that an archive declares may be false, so this unpacks it.
fn bound_unpacked_size(file: &[u8]) -> Result<(), Problem> {
    let mut archive = zip::ZipArchive::new(Cursor::new(file)).map_err(unreadable)?;
    let mut left = MAX_UNPACKED_BYTES;
    for index in 0..archive.len() {
        let part = archive.by_index(index).map_err(unreadable)?;
        left -= io::copy(&mut part.take(left), &mut io::sink()).map_err(unreadable)?;
        if left == 0 {
            return Err(too_large());
        }
    }
    Ok(())
}

fn read_sheet(book: &mut Xlsx<Cursor<&[u8]>>, name: &str, rows: &mut Rows) -> Result<(), Problem> {
    let mut cells = book.worksheet_cells_reader(name).map_err(unreadable)?;
    while let Some((cell, style)) = cells.next_cell_with_style_id().map_err(unreadable)? {
        let (row, place) = cell.get_position();
        let mut add = |kind, text: &str| rows.add(row as usize + 1, place as usize, kind, text);
        match cell.get_value() {
            DataRef::Empty => {}
            DataRef::SharedString(text) => add(Kind::Text, text)?,
            DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
                add(Kind::Text, text)?
            }
            DataRef::Int(number) => add(Kind::Number, &number.to_string())?,
            DataRef::Float(number) => add(Kind::Number, &as_shown(*number).to_string())?,
            DataRef::Bool(value) => add(Kind::Text, &value.to_string())?,
            DataRef::Error(error) => add(Kind::Error, &error.to_string())?,
            DataRef::DateTime(time) => {
                let style = cells.styles().get(style);
                let format = style.and_then(|style| style.number_format.as_ref());
                let shows_hours = format.is_some_and(|it| it.format_code.contains(['h', 'H']));
                add(Kind::Text, &spell_date(time, shows_hours))?
            }
        }
    }
    Ok(())
}

/// Spreadsheets show 15 digits, which hides the noise of a formula such as 9.9 * 0.8.
fn as_shown(number: f64) -> f64 {
    format!("{number:.14e}").parse().unwrap_or(number)
}

/// Midnight is a bare date unless the cell shows it: as an end, the two are a day apart.
pub fn spell_date(time: &ExcelDateTime, shows_hours: bool) -> String {
    match time.as_datetime().map(|time| time.round_subsecs(0)) {
        Some(time) if time.time() == NaiveTime::MIN && !shows_hours => time.date().to_string(),
        Some(time) => time.to_string(),
        None => time.to_string(),
    }
}
