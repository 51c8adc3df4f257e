use futures::future::join_all;
use serde_json::json;
use wiremock::matchers::{any, path};
use wiremock::{Mock, MockServer, ResponseTemplate};

use super::*;
use crate::service::{MAX_CALLS, MAX_REPLY_BYTES};

const LONG: Duration = Duration::from_mins(10);
const PATIENT: Timing = Timing {
    timeout: LONG,
    pause: LONG,
    keep_details: LONG,
    keep_miss: LONG,
};
const FORGETFUL: Timing = Timing {
    keep_details: Duration::ZERO,
    keep_miss: Duration::ZERO,
    ..PATIENT
};

fn ok(body: Value) -> ResponseTemplate {
    ResponseTemplate::new(200).set_body_json(body)
}

fn kettle() -> ResponseTemplate {
    ok(json!({"code": 0, "skuInfo": {"skuName": "Kettle"}}))
}

fn unknown() -> ResponseTemplate {
    ok(json!({"code": 0, "skuInfo": null}))
}

async fn answer_with(server: &MockServer, reply: ResponseTemplate) {
    server.reset().await;
    Mock::given(any()).respond_with(reply).mount(server).await;
}

async fn start(reply: ResponseTemplate, timing: Timing) -> (MockServer, ProductClient) {
    let server = MockServer::builder().start().await;
    answer_with(&server, reply).await;
    let client = ProductClient::with_timing(server.uri().parse().unwrap(), timing).unwrap();
    (server, client)
}

async fn calls(server: &MockServer) -> usize {
    server.received_requests().await.unwrap().len()
}

#[tokio::test]
async fn keeps_the_base_path_and_every_digit() {
    let server = MockServer::start().await;
    let body = r#"{"code":0,"skuInfo":{"skuId":9007199254740993,"spuId":123456789012345678901,
        "price":9.90,"saleCount":3,"brandId":null}}"#;
    Mock::given(path("/api/product/skuinfo/info/9007199254740993"))
        .respond_with(ResponseTemplate::new(200).set_body_string(body))
        .mount(&server)
        .await;
    let base = format!("{}/api/", server.uri()).parse().unwrap();
    let client = ProductClient::with_timing(base, PATIENT).unwrap();
    assert_eq!(
        json!(client.sku(9007199254740993).await.unwrap()),
        json!({"skuId": "9007199254740993", "spuId": "123456789012345678901",
            "price": "9.90", "saleCount": 3, "brandId": null})
    );
}

#[tokio::test]
async fn concurrent_and_later_look_ups_share_one_call() {
    let (server, client) = start(kettle(), PATIENT).await;
    for answer in join_all((0..100).map(|_| client.sku(1))).await {
        assert_eq!(answer.unwrap().unwrap()["skuName"], "Kettle");
    }
    client.sku(1).await.unwrap();
    assert_eq!(calls(&server).await, 1);
}

#[tokio::test]
async fn an_unknown_sku_is_remembered() {
    let (server, client) = start(unknown(), PATIENT).await;
    assert_eq!(client.sku(1).await, Ok(None));
    assert_eq!(client.sku(1).await, Ok(None));
    assert_eq!(calls(&server).await, 1);
}

#[test]
fn expiry_is_spread_and_misses_go_first() {
    let keep = |answer| Timing::DEFAULT.expire_after_create(&1, &answer, Instant::now());
    let details = || keep(Ok(Some(SkuInfo::default())));
    assert!((0..10).any(|_| details() != details()));
    assert!(keep(Ok(None)) < details());
}

#[tokio::test]
async fn a_passing_failure_is_retried() {
    let (server, client) = start(kettle(), PATIENT).await;
    Mock::given(any())
        .respond_with(ResponseTemplate::new(503))
        .up_to_n_times(2)
        .with_priority(1)
        .mount(&server)
        .await;
    assert!(client.sku(1).await.unwrap().is_some());
    assert_eq!(calls(&server).await, 3);
}

#[tokio::test]
async fn stale_details_stand_in_until_the_sku_is_gone() {
    let (server, client) = start(kettle(), FORGETFUL).await;
    client.sku(1).await.unwrap();
    answer_with(&server, ResponseTemplate::new(500)).await;
    assert!(client.sku(1).await.is_err());
    assert_eq!(client.last_known(1).await.unwrap()["skuName"], "Kettle");

    answer_with(&server, unknown()).await;
    assert_eq!(client.sku(1).await, Ok(None));
    assert_eq!(client.last_known(1).await, None);
}

#[tokio::test]
async fn failures_say_what_went_wrong() {
    let text = |body: String| ResponseTemplate::new(200).set_body_string(body);
    for (reply, expected) in [
        (ok(json!({"code": 7, "msg": "busy"})), "code 7: busy"),
        (ResponseTemplate::new(404), "HTTP 404"),
        (text("<html>".into()), "cannot be read"),
        (text(" ".repeat(MAX_REPLY_BYTES + 1)), "larger than 64 KiB"),
    ] {
        let (_server, client) = start(reply, PATIENT).await;
        let message = client.sku(1).await.unwrap_err().to_string();
        assert!(message.contains(expected), "{message}");
    }
    let not_http = ProductClient::new("localhost:80".parse().unwrap());
    assert_eq!(not_http.err(), Some(ProductError::BadUrl));
}

#[tokio::test]
async fn a_hung_service_costs_a_crowd_of_look_ups_few_calls() {
    let timeout = Duration::from_millis(50);
    let (server, client) = start(kettle().set_delay(LONG), Timing { timeout, ..PATIENT }).await;
    for answer in join_all((0..10_000).map(|id| client.sku(id))).await {
        assert_eq!(answer, Err(ProductError::Timeout(timeout)));
    }
    assert!(calls(&server).await <= 2 * MAX_CALLS);
}

#[tokio::test]
async fn calls_resume_after_the_pause() {
    let pause = Duration::from_millis(20);
    let (server, client) = start(ResponseTemplate::new(503), Timing { pause, ..PATIENT }).await;
    join_all((0..50).map(|id| client.sku(id))).await;
    answer_with(&server, kettle()).await;
    tokio::time::sleep(pause).await;
    assert!(client.sku(50).await.unwrap().is_some());
}

#[tokio::test]
async fn broken_skus_do_not_shut_out_the_others() {
    let (server, client) = start(ResponseTemplate::new(500), PATIENT).await;
    join_all((0..50).map(|id| client.sku(id))).await;
    answer_with(&server, kettle()).await;
    assert!(client.sku(50).await.unwrap().is_some());
}
