use e2e::{Buyer, JWT_SECRET, SaleSpec, TestApp, now_ms, sign_token};
use serde_json::{Value, json};

use super::edit;

#[tokio::test]
async fn only_eligible_accounts_buy_enter_or_queue() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let rules = json!({"claims": {"phone_number_verified": true}, "minAccountAgeDays": 30,
                       "refusedPhonePrefixes": ["+86170"]});
    let spec = SaleSpec::new(10).session("eligibility", rules);
    let sale = app.sale(spec.clone()).await;
    let queue = app.sale(spec.clone().session("mode", "queue")).await;
    let lottery = app.sale(super::lottery::open(spec)).await;
    let with = |claim: &str, value: Value| {
        let mut claims = json!({"sub": claim, "exp": now_ms() / 1000 + 600, "created_at": "2020-01-01T00:00:00Z",
                                "phone_number": "+8613800000000", "phone_number_verified": true});
        claims[claim] = value;
        Buyer::new(
            claim,
            &sign_token(JWT_SECRET, &claims),
            &app.public(),
            &app.shop(),
        )
    };
    let paths = [
        (sale.kill_path(1), "won"),
        (format!("/queue?killId={}", queue.kill_id), "ok"),
        (format!("/reservations?killId={}", lottery.kill_id), "ok"),
    ];
    for (path, success) in paths {
        for buyer in [
            with("phone_number_verified", Value::Null),
            with("created_at", json!(now_ms() / 1000)),
            with("phone_number", json!("17012345678")),
        ] {
            let refusal = buyer.seckill.post(&path, &Value::Null).await;
            refusal.expect("not_eligible");
            assert!(refusal.msg().starts_with(&buyer.id), "{refusal:?}");
        }
        let eligible = with("name", json!("Ann")).seckill;
        eligible.post(&path, &Value::Null).await.expect(success);
    }

    edit(&app, &sale, json!({"eligibility": null}))
        .await
        .expect("ok");
    app.buyer("anyone").kill(&sale).await.expect("won");
}

#[tokio::test]
async fn a_wrong_rule_is_refused_by_name_and_defaults_are_shown() {
    let app = TestApp::builder().instances(1, 0).start().await;
    let create = async |fields: Value| {
        let mut spec = SaleSpec::new(1)
            .sku(1)
            .session("startTime", "2999-01-01 10:00");
        for (field, value) in fields.as_object().unwrap() {
            spec = spec.session(field, value.clone());
        }
        let body = spec.session("endTime", "2999-01-02").body();
        app.admin().post("/admin/sessions", &body).await
    };
    let lottery =
        |draw_time| json!({"mode": "lottery", "reserveStart": "2999-01-01", "drawTime": draw_time});
    for (field, fields) in [
        ("reserveStart", json!({"mode": "lottery"})),
        ("drawTime", lottery("2999-01-01 10:01")),
        ("drawTime", lottery("2998-01-01")),
        ("drawTime", lottery("soon")),
        (
            "drawTime",
            json!({"mode": "lottery", "reserveStart": "2020-01-01", "drawTime": "2020-01-02"}),
        ),
        ("admitRate", json!({"admitRate": 5})),
        ("admitRate", json!({"mode": "queue", "admitRate": 0})),
        (
            "buyWindowSeconds",
            json!({"mode": "queue", "buyWindowSeconds": 3601}),
        ),
        (
            "eligibility.claims.level",
            json!({"eligibility": {"claims": {"level": {"max": 3}}}}),
        ),
        ("eligibility.minAge", json!({"eligibility": {"minAge": 3}})),
    ] {
        let refusal = create(fields).await;
        refusal.expect("bad_request");
        assert!(refusal.msg().starts_with(field), "{field}: {refusal:?}");
    }

    let session = create(lottery("2999-01-01 10:00")).await.expect("ok");
    assert_eq!(session["drawTime"], session["startTime"]);
    assert_eq!(session["buyWindowSeconds"], 600);
    let path = format!("/admin/sessions/{}", session["id"].as_str().unwrap());
    let clone = async |start: i64| {
        let body = json!({"startTime": start});
        app.admin().post(&format!("{path}/clone"), &body).await
    };
    let a_day_later = |field: &str| session[field].as_i64().unwrap() + 86_400_000;
    let copy = clone(a_day_later("startTime")).await.expect("ok");
    for field in ["reserveStart", "drawTime", "startTime", "endTime"] {
        assert_eq!(copy[field], a_day_later(field), "{field}");
    }
    clone(now_ms() - 1000).await.expect("bad_request");

    let queue = app
        .admin()
        .patch(&path, &json!({"mode": "queue"}))
        .await
        .expect("ok");
    let shown = json!([
        queue["drawTime"],
        queue["buyWindowSeconds"],
        queue["admitRate"]
    ]);
    assert_eq!(shown, json!([null, 60, 100]));
}
