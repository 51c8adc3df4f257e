//! CSV, with any of the separators that spreadsheets save.

use super::{
    columns::{HEADER_WITHIN, header_score},
    problems::Problem,
    table::{Kind, Row, Rows},
};

const SEPARATORS: [u8; 4] = *b"|\t;,";
/// A line with this many separators is a row of the table.
const SEPARATORS_IN_A_ROW: usize = 5;

pub fn read(file: &[u8]) -> Result<Vec<Row>, Problem> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(file);
    if malformed {
        let cause = "is neither UTF-8 text nor xlsx: save it as \"CSV UTF-8\" or as .xlsx";
        return Err(Problem::of_file(cause));
    }
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let score = |separator: &u8| {
        let top = split(&text, *separator, HEADER_WITHIN).unwrap_or_default();
        top.iter().map(header_score).max()
    };
    let separator = SEPARATORS.into_iter().max_by_key(score).unwrap_or(b',');
    let rows = split(&text, separator, usize::MAX)?;

    let is_row = |line: &str| line.matches(char::from(separator)).count() >= SEPARATORS_IN_A_ROW;
    let swallows_rows =
        |row: &&Row| (row.cells.iter()).any(|it| it.text.lines().skip(1).any(is_row));
    if let Some(row) = rows.iter().find(swallows_rows) {
        let cause =
            "a quotation mark is not closed, so the rows below are read as part of this one";
        return Err(Problem::of_row(row.number, cause));
    }
    Ok(rows)
}

fn split(text: &str, separator: u8, most_rows: usize) -> Result<Vec<Row>, Problem> {
    let mut reader = csv::ReaderBuilder::new();
    reader
        .delimiter(separator)
        .has_headers(false)
        .flexible(true);
    let mut reader = reader.from_reader(text.as_bytes());
    let (mut rows, mut record, mut number) = (Rows::default(), csv::StringRecord::new(), 0);
    while rows.rows.len() < most_rows {
        // The reader skips empty lines, but a spreadsheet numbers them.
        let unread = text.bytes().skip(reader.position().byte() as usize);
        number += 1 + unread.take_while(|byte| *byte == b'\n').count();
        if !reader.read_record(&mut record).map_err(Problem::of_file)? {
            break;
        }
        for (place, cell) in record.iter().enumerate() {
            // How exports keep a spreadsheet's hands off a long id.
            match cell.strip_prefix("=\"").and_then(|it| it.strip_suffix('"')) {
                Some(text) => rows.add(number, place, Kind::Text, text)?,
                None => rows.add(number, place, Kind::Loose, cell)?,
            }
        }
        if let Some(row) = rows.rows.last_mut().filter(|row| row.number == number) {
            row.fields = record.len();
        }
    }
    Ok(rows.rows)
}
