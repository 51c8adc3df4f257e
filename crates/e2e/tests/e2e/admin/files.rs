//! `seckill import` and `seckill export`.

use std::collections::HashSet;

use e2e::{SaleSpec, TestApp};
use serde_json::json;

use super::small_app;

const SAMPLE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/sale.csv");

#[tokio::test]
async fn a_file_is_imported_whole_and_once() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let sessions = async || app.count("SELECT count(*) FROM sessions").await;
    let (folder, sample) = (
        tempfile::tempdir().unwrap(),
        std::fs::read_to_string(SAMPLE).unwrap(),
    );
    let import = async |text: String| {
        let path = folder.path().join("sale.csv");
        std::fs::write(&path, text).unwrap();
        app.cli(&["import", path.to_str().unwrap()]).await
    };

    let faulty = import(sample.replace("59.00", "free")).await;
    assert!(faulty.failure().contains("row 5, column seckill_price"));
    let bodies = app
        .cli(&["import", SAMPLE, "--dry-run", "--json"])
        .await
        .json();
    assert_eq!(bodies[0]["startTime"], 1_899_799_200_000_i64);
    assert_eq!(bodies[1]["items"][0]["skuInfo"]["skuName"], "电饭煲");
    assert_eq!(sessions().await, 0);

    let run = async || app.cli(&["import", SAMPLE, "--json"]).await.json();
    let (one, other) = tokio::join!(run(), run());
    let statuses = HashSet::from([&one, &other].map(|run| run[0]["status"].as_str().unwrap()));
    assert_eq!(statuses, HashSet::from(["created", "exists"]));
    let resaved = import(sample.replace("9.90", "9.9").replace('\n', "\r\n")).await;
    assert!(resaved.success().contains("Imported before, as session 1"));
    // The first session is new, but the second differs from the one of its name.
    let changed = import(sample.replace("Morning", "Early").replace("59.00", "49.00")).await;
    assert!(changed.failure().contains("row 5, column name: session 2"));
    assert_eq!(sessions().await, 2);

    let imported = app.admin().get("/admin/sessions/1").await.expect("ok");
    let posted = app
        .admin()
        .post("/admin/sessions", &bodies[0])
        .await
        .expect("ok");
    for field in [
        "skuId",
        "seckillPrice",
        "seckillCount",
        "seckillLimit",
        "skuInfo",
        "endTime",
    ] {
        assert_eq!(imported["items"][2][field], posted["items"][2][field]);
    }
}

#[tokio::test]
async fn an_export_keeps_text_as_text() {
    let app = small_app().await;
    let spec = SaleSpec::new(5).sku(9_007_199_254_740_993_u64);
    let sale = app
        .sale(spec.item("skuInfo", json!({"skuName": "=1+1"})))
        .await;
    let order = app.buyer("<b>王</b>").kill(&sale).await.expect("won");
    app.pay("4200001234202701051234567890", &order)
        .await
        .expect("ok");

    let export = app.cli(&["export", &sale.session_id]).await;
    let lines: Vec<&str> = export.success().lines().collect();
    assert!(lines[0].starts_with("\u{feff}order_sn,status,member_id,"));
    let cells = ",paid,<b>王</b>,1,9007199254740993\t,'=1+1,1,9.90,9.90,CNY,";
    assert!(lines.len() == 2 && lines[1].contains(cells), "{lines:?}");
    let json = app
        .cli(&["export", &sale.session_id, "--json"])
        .await
        .json();
    assert_eq!(json[0]["sku_name"], "=1+1");
    assert_eq!(json[0]["order_sn"], order["orderSn"]);

    let day = sqlx::query_scalar("SELECT (received_at AT TIME ZONE 'UTC')::date FROM payments");
    let day: chrono::NaiveDate = day.fetch_one(&app.db).await.unwrap();
    let of_day = async |day: chrono::NaiveDate| {
        let export = app.cli(&["export", "--payments", &day.to_string()]).await;
        export.success().to_owned()
    };
    assert!(
        of_day(day)
            .await
            .contains("\n4200001234202701051234567890\t,")
    );
    assert_eq!(of_day(day.pred_opt().unwrap()).await.lines().count(), 1);
    assert!(
        app.cli(&["export", "99"])
            .await
            .failure()
            .contains("no session 99")
    );
}

#[tokio::test]
async fn an_export_of_many_batches_has_every_order_once() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let far = std::time::Duration::from_hours(720);
    let sale = app.sale(SaleSpec::new(5000).starts_in(far)).await;
    // Seven holds of 700 orders, spread over more entries than one step looks at.
    app.execute(
        "INSERT INTO entries (session_id, seq, hold, body)
         SELECT 1, n, CASE WHEN n % 3000 = 1 THEN (lpad(to_hex(n), 28, '0') || '0000')::uuid END, '{}'
         FROM generate_series(2, 21001) n;
         UPDATE sessions SET log_head = 21001;
         INSERT INTO orders (order_sn, price, created_at, pay_by, item_id, shelf, num, buyer)
         SELECT (left(hold::text, 32) || lpad(to_hex(place), 4, '0'))::uuid, 990, now(), now(), 1, 0, 1,
                seq || 'b' || place
         FROM entries, generate_series(0, 699) place WHERE hold IS NOT NULL",
    )
    .await;

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("orders.csv");
    let arguments = [
        "export",
        &sale.session_id,
        "--plain",
        "-o",
        path.to_str().unwrap(),
    ];
    app.cli(&arguments).await.success();
    let file = std::fs::read_to_string(path).unwrap();
    let numbers: Vec<&str> = file.lines().skip(1).map(|line| &line[..32]).collect();
    assert_eq!(numbers.len(), 4900);
    assert!(numbers.is_sorted_by(|one, next| one < next));
}
