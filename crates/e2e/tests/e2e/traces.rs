//! Traces, as a collector receives them.

use e2e::{Reply, Sale, TestApp, eventually, eventually_some};
use futures::future::join_all;
use reqwest::Method;
use serde_json::Value;
use wiremock::{Mock, MockServer, ResponseTemplate, matchers::path};

const PARENT_SPAN: &str = "00f067aa0ba902b7";

async fn traced_app(ratio: &str) -> (TestApp, MockServer) {
    let collector = MockServer::start().await;
    let accept = Mock::given(path("/v1/traces")).respond_with(ResponseTemplate::new(200));
    accept.mount(&collector).await;
    let app = (TestApp::builder().instances(1, 1))
        .env("OTEL_EXPORTER_OTLP_ENDPOINT", collector.uri())
        .env("OTEL_BSP_SCHEDULE_DELAY", "100")
        .env("SECKILL_TRACE_RATIO", ratio);
    (app.start().await, collector)
}

/// Every span so far, with its service's name added.
async fn spans(collector: &MockServer) -> Vec<Value> {
    let list = |value: &Value| value.as_array().unwrap().clone();
    let mut spans = Vec::new();
    for request in collector.received_requests().await.unwrap() {
        for group in list(&request.body_json::<Value>().unwrap()["resourceSpans"]) {
            for mut span in list(&group["scopeSpans"][0]["spans"]) {
                span["service"] = attribute(&group["resource"], "service.name");
                spans.push(span);
            }
        }
    }
    spans
}

fn attribute(owner: &Value, key: &str) -> Value {
    let mut attributes = owner["attributes"].as_array().unwrap().iter();
    attributes.find(|it| it["key"] == key).unwrap()["value"]["stringValue"].clone()
}

fn trace_id(buyer: usize) -> String {
    format!("{buyer:032x}")
}

async fn buy(app: &TestApp, sale: &Sale, buyer: usize, flags: &str) -> Reply {
    let request = app
        .buyer(buyer)
        .seckill
        .request(Method::POST, &sale.kill_path(1));
    let parent = format!("00-{}-{PARENT_SPAN}-{flags}", trace_id(buyer));
    e2e::send(request.header("traceparent", parent)).await
}

#[tokio::test]
async fn each_purchase_of_a_batch_is_followed_to_the_commit() {
    let (app, collector) = traced_app("0").await;
    let sale = app.sale(100).await;
    app.buyer("no header").kill(&sale).await.expect("won");
    let replies = join_all((1..=20).map(|buyer| buy(&app, &sale, buyer, "01"))).await;

    let spans = eventually_some("all spans arrive", async || {
        Some(spans(&collector).await).filter(|spans| spans.len() >= 80)
    })
    .await;
    assert_eq!(spans.len(), 80);
    for (buyer, reply) in (1..).zip(replies) {
        let child = |parent: &Value, name: &str| {
            let found = spans.iter().find(|span| {
                span["traceId"] == trace_id(buyer)
                    && span["parentSpanId"] == *parent
                    && span["name"] == name
            });
            found.unwrap_or_else(|| panic!("no {name} for buyer {buyer} in {spans:#?}"))
        };
        let kill = child(&PARENT_SPAN.into(), "kill");
        assert_eq!(
            attribute(kill, "seckill.order_sn"),
            reply.expect("won")["orderSn"]
        );
        assert_eq!(child(&kill["spanId"], "grant")["service"], "seckill-svc");
        let publish = child(&kill["spanId"], "publish");
        assert_eq!(child(&publish["spanId"], "commit")["service"], "order-svc");
    }
}

#[tokio::test]
async fn the_ratio_decides_only_without_a_valid_traceparent() {
    let (app, collector) = traced_app("1").await;
    let sale = app.sale(100).await;
    buy(&app, &sale, 1, "00").await.expect("won");
    let traced = buy(&app, &sale, 2, "garbage").await.expect("won");
    (app.public().get(&sale.kill_path(1)).await).expect("unauthorized");
    // Stopping sends what is left.
    for service in app.services() {
        assert!(service.terminate().await.success());
    }

    let spans = spans(&collector).await;
    assert_eq!(spans.len(), 4, "{spans:#?}");
    let kill = spans.iter().find(|span| span["name"] == "kill").unwrap();
    assert_eq!(attribute(kill, "seckill.order_sn"), traced["orderSn"]);
    assert_ne!(kill["traceId"], trace_id(2));
    assert!(spans.iter().all(|span| span["traceId"] == kill["traceId"]));
}

#[tokio::test]
async fn a_failing_collector_is_logged_and_stops_no_sale() {
    let (app, collector) = traced_app("1").await;
    collector.reset().await;
    let sale = app.sale(2).await;
    app.buyer("ann").kill(&sale).await.expect("won");
    let logged = async || app.seckill[0].log().contains("sending traces");
    eventually("the failure is logged", logged).await;
    app.buyer("bob").kill(&sale).await.expect("won");
}
