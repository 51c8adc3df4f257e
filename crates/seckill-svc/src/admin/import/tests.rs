use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

const HEADER: &str = "name;start_time;end_time;sku_id;seckill_price;seckill_count\n";

fn read_as(file: &[u8], order: Option<DateOrder>) -> Result<Value, String> {
    let currency = "CNY".parse().unwrap();
    let drafts = read(file, Tz::UTC, currency, order).map_err(|it| it.to_string())?;
    let bodies = drafts.iter().map(|it| store::body(&it.session, currency));
    Ok(bodies.collect())
}

fn rows(rows: &str) -> Result<Value, String> {
    read_as(format!("{HEADER}{rows}").as_bytes(), None)
}

#[track_caller]
fn assert_refused(result: Result<Value, String>, words: &str) {
    let message = result.unwrap_err();
    assert!(message.contains(words), "{message}");
}

#[test]
fn files_as_people_save_them_read_like_a_clean_one() {
    let clean = "A;2030-03-15 22:00;2030-03-16;47;9.90;1000\n\
                 A;2030-03-15 22:00;2030-03-16;48;1299;5";
    let clean = rows(clean).unwrap();
    assert_eq!(clean[0]["items"][1]["seckillPrice"], "1299.00");
    let utf16 = "\u{feff}name\tstartTime\tendTime\tskuId\tseckillPrice\tseckillCount\r\n\
                 A\t3/15/2030 10:00 PM\t3/16/2030\t47\t¥9.90\t1,000\r\n\
                 A\t3/15/2030 10:00 PM\t3/16/2030\t48\t¥1,299.00\t5\r\n";
    let utf16: Vec<u8> = utf16.encode_utf16().flat_map(u16::to_le_bytes).collect();
    for file in [
        "\u{feff}March, final;;;;;\r\n\r\nName;Start Time;END_TIME;SKU ID;Seckill Price;Seckill Count\r\n\
         A;15.03.2030 22:00;16.03.2030;47;9,9;1.000\r\n;;;;;\r\n;;;48;1.299,00;5\r\n"
            .as_bytes(),
        "notes,sku_id,name,start_time,end_time,seckill_price,seckill_count\r\
         x,47.0, A ,2030年3月15日 22：00,2030/3/16,9.9元,1000\r\
         ,=\"48\",A,47557.916667,47558,1 299,5"
            .as_bytes(),
        &utf16,
    ] {
        assert_eq!(read_as(file, None).as_ref(), Ok(&clean));
    }
}

#[test]
fn what_could_mean_two_things_gets_a_message() {
    let row = "A;01/03/2030 10:00;2030-04-01;47;1;1";
    let both =
        "row 2, column start_time: \"01/03/2030 10:00\" could be 1 March 2030 or 3 January 2030";
    assert_refused(rows(row), both);
    let chosen = read_as(format!("{HEADER}{row}").as_bytes(), Some(DateOrder::Dmy));
    assert_eq!(chosen, rows("A;2030-03-01 10:00;2030-04-01;47;1;1"));
    let evident = rows("A;01/03/2030 10:00;31/03/2030;47;1;1").unwrap();
    assert_eq!(evident[0]["startTime"], chosen.unwrap()[0]["startTime"]);
    assert_refused(rows("A;30/03/01;2030-04-01;47;1;1"), "two digits");

    let item = |cells: &str| rows(&format!("A;2030-03-01;2030-03-01;{cells}"));
    assert_refused(item("47;1.500;1"), "could mean 1500 or 1.5");
    assert_refused(item("47;9.90;1.000"), "could mean 1000 or 1:");
    assert_refused(item("47;$9.90;1"), "column seckill_price");
    assert_refused(item("47;1.30E+03;1"), "exponent");
    assert_refused(item("9.0072E+15;1;1"), "rounded");
    assert_refused(item("9007199254740990;1;1"), "rounded");
    for exact in ["9007199254740993", "'9007199254740990"] {
        let read = item(&format!("{exact};1;1")).unwrap();
        assert_eq!(read[0]["items"][0]["skuId"], exact.trim_matches('\''));
    }
}

#[test]
fn every_fault_is_named_by_its_row_and_column() {
    let message = rows(
        "\r\nA;2030-03-01;2030-03-01;47;x;1.5\r\n\r\n\r\n\"B\nC\";2030-03-02;2030-03-01;;1;1\r\n\
         A;2030-03-01;2030-03-01;48;1;1\r\nA;2030-03-01;2030-03-01;48;1;1\r\n\
         A;2030-03-01;2030-03-01;49;1;1;extra",
    );
    let message = message.unwrap_err();
    let places: Vec<_> = message
        .lines()
        .filter_map(|it| it.split_once(':'))
        .collect();
    let places: Vec<_> = places.into_iter().map(|(place, _)| place).collect();
    let expected = [
        "row 3, column seckill_price",
        "row 3, column seckill_count",
        "row 6, column end_time",
        "row 6, column sku_id",
        "row 8, column sku_id",
        "row 9",
    ];
    assert_eq!(places, expected, "{message}");
}

#[test]
fn names_that_look_alike_are_one_session() {
    let item = |name: &str, sku: u8| format!("{name};2030-03-01;2030-03-01;{sku};1;1\n");
    let pasted = rows(&(item("Big\u{a0}sale", 1) + &item("Big  sale", 2)));
    assert_eq!(pasted.unwrap()[0]["items"][1]["skuId"], "2");
}

#[test]
fn nothing_is_dropped_in_silence() {
    let file = |last: &str, rows: &str| format!("{};{last}\n{rows}", HEADER.trim());
    let row = "A;2030-03-01;2030-03-01;47;1;1;";
    let typo = file("seckill_limt", &format!("{row}2"));
    assert_refused(read_as(typo.as_bytes(), None), "column seckill_limt");
    let shifted = "name,start_time,end_time,sku_id,seckill_price,seckill_count,seckill_limit\n\
                   A,2030-03-01,2030-03-01,47,1,299.00,20,";
    assert_refused(read_as(shifted.as_bytes(), None), "row 2: has more cells");
    let open_quote = file("sku_name", &format!("{row}\"Kettle\n{row}Cup"));
    assert_refused(read_as(open_quote.as_bytes(), None), "row 2: a quotation");
    assert_refused(read_as(b"name;\xcb\xae\xba\xf8", None), "CSV UTF-8");
    assert_refused(read_as(b"", None), "no header row");
    assert_refused(read_as(b"PK\x03\x04 cut short", None), "xlsx");
}

/// A title row, merged cells, real dates, a price with a formula's noise, and a long id as text.
#[test]
fn a_workbook_reads_as_it_shows() {
    let read = read_as(include_bytes!("sample.xlsx"), None).unwrap();
    let expected = rows(
        "早场;2030-03-15 10:00;2030-03-16;47;7.92;100\n;;;'9007199254740990;5;2\n\
         晚场;2030-03-15 20:00;2030-03-16 00:00;47;5;1",
    );
    assert_eq!(read, expected.unwrap());
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]
    #[test]
    fn a_price_reads_the_same_in_every_locale(
        units in 0..1_000_000_000_u64,
        cents in 0..100,
        (group, mark) in prop::sample::select(&[("", "."), ("", ","), (",", "."), (".", ","), ("\u{a0}", ","), ("'", ".")][..]),
    ) {
        let digits = units.to_string();
        let groups = digits.as_bytes().rchunks(3).rev().map(|it| str::from_utf8(it).unwrap());
        let typed = format!("{}{mark}{cents:02}", groups.collect::<Vec<_>>().join(group));
        let read = rows(&format!("A;2030-03-01;2030-03-01;47;{typed};1")).unwrap();
        prop_assert_eq!(&read[0]["items"][0]["seckillPrice"], &json!(format!("{units}.{cents:02}")));
    }

    #[test]
    fn no_cell_causes_a_panic(cells in prop::collection::vec("[-0-9.,/: eE'\"年T]{0,20}", 5)) {
        rows(&format!("A;{}", cells.join(";"))).ok();
    }
}
