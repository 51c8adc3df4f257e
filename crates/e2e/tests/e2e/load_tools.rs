//! `seckill token` and `seckill load`.

use std::collections::HashSet;

use e2e::{SaleSpec, TestApp, run};

const SMALL_CROWD: [&str; 4] = ["load", "--buyers=300", "--stock=20", "--connections=16"];

async fn one_of_each() -> TestApp {
    TestApp::builder().instances(1, 1).start().await
}

async fn orders(app: &TestApp) -> i64 {
    app.count("SELECT count(*) FROM orders").await
}

#[tokio::test]
async fn tokens_buy_as_fresh_buyers_and_test_tokens_only_in_rehearsals() {
    let app = one_of_each().await;
    let sale = app.sale(10).await;
    let rehearsal = app.sale(SaleSpec::new(10).session("test", true)).await;
    let buy = async |token: &str, path: String| app.public().bearer(token.trim()).get(&path).await;

    let mut buyers = HashSet::new();
    for _ in 0..2 {
        for token in app.cli(&["token", "--count=3"]).await.success().lines() {
            let order = buy(token, sale.kill_path(1)).await.expect("won");
            buyers.insert(order["memberId"].to_string());
        }
    }
    assert_eq!(buyers.len(), 6);

    let named = app.cli(&["token", "--buyer=ann", "--json"]).await.json();
    let order = buy(named[0].as_str().unwrap(), sale.kill_path(1)).await;
    assert_eq!(order.expect("won")["memberId"], "ann");

    let test = app.cli(&["token", "--test"]).await;
    let refused = buy(test.success(), sale.kill_path(1)).await;
    refused.expect("unauthorized");
    buy(test.success(), rehearsal.kill_path(1))
        .await
        .expect("won");
    assert_eq!(orders(&app).await, 8);
}

#[tokio::test]
async fn load_sells_exactly_the_stock_on_every_run() {
    let app = one_of_each().await;
    let printed = app.cli(&SMALL_CROWD).await;
    let printed = printed.success();
    assert!(printed.contains("20 of 20 wins"), "{printed}");

    let at_a_rate = [&SMALL_CROWD[..], &["--rate=1000", "--json"]].concat();
    let output = app.cli(&at_a_rate).await;
    output.success();
    let report = output.json();
    assert_eq!(report["outcomes"]["won"]["count"], 20);
    assert_eq!(report["outcomes"]["sold_out"]["count"], 280);
    assert!(report["seconds"].as_f64().unwrap() >= 0.299, "{report}");
    assert_eq!(orders(&app).await, 40);
}

#[tokio::test]
async fn load_fails_when_a_win_has_no_order() {
    let app = one_of_each().await;
    // A ledger that files every order under somebody else's name.
    app.execute(
        "CREATE FUNCTION misfile() RETURNS trigger LANGUAGE plpgsql AS
             $$ BEGIN NEW.buyer := 'not-' || NEW.buyer; RETURN NEW; END $$;
         CREATE TRIGGER misfile BEFORE INSERT ON orders FOR EACH ROW EXECUTE FUNCTION misfile()",
    )
    .await;

    let output = app.cli(&[&SMALL_CROWD[..], &["--json"]].concat()).await;
    let complaint = output.failure();
    assert!(complaint.contains("20 wins have no order"), "{complaint}");
    assert!(output.json()["speed"].is_null());
}

#[tokio::test]
async fn load_does_not_take_a_run_of_errors_for_speed() {
    let app = one_of_each().await;
    let mut load = app.cli_command();
    load.env(
        "SECKILL_TEST_JWT_SECRET",
        "a-key-that-the-services-do-not-have",
    );
    let output = run(load.args(SMALL_CROWD)).await;
    let complaint = output.failure();
    assert!(complaint.contains("300 of 300 requests"), "{complaint}");
    assert!(output.stdout.contains("unauthorized"), "{output:?}");
    assert!(!output.stdout.contains("a second"), "{output:?}");
}
