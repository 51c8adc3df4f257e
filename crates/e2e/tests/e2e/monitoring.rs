//! Metrics and logs, and the alert rules and dashboard that read them.

use std::path::{Path, PathBuf};

use e2e::{Api, Service, TestApp, To, eventually, eventually_eq};
use serde_json::{Value, json};
use servers::{Launch, Port, Process};

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .join("../..")
        .join(path)
}

fn read(path: &str) -> String {
    std::fs::read_to_string(checkout(path)).unwrap()
}

async fn scrape(service: &Service) -> String {
    let reply = service.api().get("/metrics").await;
    assert_eq!(reply.status, 200, "{reply:?}");
    reply.text
}

/// The value of one series, written as the page writes it.
async fn figure(service: &Service, series: &str) -> Option<f64> {
    let page = scrape(service).await;
    let value = |line: &str| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
    page.lines().find_map(value)
}

#[tokio::test]
async fn a_sale_shows_in_the_metrics_and_not_in_the_log() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let (seckill, order) = (&app.seckill[0], &app.order[0]);
    let sale = app.sale(5).await;
    let crowd = app.crowd(&sale, 200).await;
    crowd.expect(&[("won", 5), ("sold_out", 195)]);
    (app.public().get(&sale.kill_path(1)).await).expect("unauthorized");

    for (reason, count) in [
        ("won", 5),
        ("sold_out", 195),
        ("unauthorized", 1),
        ("ended", 0),
    ] {
        let series = format!("seckill_kill_total{{reason=\"{reason}\"}}");
        assert_eq!(
            figure(seckill, &series).await,
            Some(count.into()),
            "{reason}"
        );
    }
    let timed = figure(seckill, "seckill_purchase_seconds_count").await;
    assert!((5.0..=200.0).contains(&timed.unwrap()));
    assert_eq!(figure(seckill, "seckill_grant_batch_size_sum").await, timed);
    let orders = figure(order, "seckill_verdicts_total{verdict=\"accepted\"}").await;
    assert_eq!(orders, Some(5.0));

    // What a client sends never becomes a label.
    for path in ["/sku/seckill/987654321", "/no/such/987654321"] {
        app.public().get(path).await;
    }
    let page = scrape(seckill).await;
    let labelled = |line: &str| line.split(' ').next().unwrap().contains("987654321");
    assert!(page.contains("route=\"/sku/seckill/{skuId}\"") && !page.lines().any(labelled));

    let manual = read("docs/monitoring.md");
    for service in app.services() {
        let page = scrape(service).await;
        for line in page.lines().filter_map(|it| it.strip_prefix("# TYPE ")) {
            let name = line.split(' ').next().unwrap();
            assert!(manual.contains(name), "{name} is not documented");
        }
        let log = service.log();
        assert!(log.lines().count() < 40, "{log}");
        for line in log.lines() {
            let line: Value = serde_json::from_str(line).expect(line);
            assert!(line["level"].is_string() && line["message"].is_string());
        }
    }
}

#[tokio::test]
async fn trouble_shows_in_the_gauges_and_clears() {
    let app = TestApp::builder().instances(1, 1).proxied();
    let app = app.env("SECKILL_VERDICT_WAIT", "0s").start().await;
    let seckill = &app.seckill[0];
    let sale = app.sale(5).await;
    let rises = async |series: &str, least: f64| {
        eventually(series, async || {
            figure(seckill, series).await >= Some(least)
        })
        .await;
    };
    let becomes = async |series: &str, value: f64| {
        eventually_eq(series, Some(value), async || figure(seckill, series).await).await;
    };

    app.order[0].terminate().await;
    app.buyer("ann").kill(&sale).await.expect("pending");
    becomes("seckill_queue_consumers", 0.0).await;
    becomes("seckill_queue_messages", 1.0).await;
    rises("seckill_oldest_hold_age_seconds", 0.5).await;

    let (amqp, exchange) = (app.amqp().await, app.amqp_name("order-event-exchange"));
    let (key, (options, properties)) = ("order.seckill.order".into(), Default::default());
    let garbage = amqp.basic_publish(exchange.into(), key, options, b"?", properties);
    garbage.await.unwrap();
    app.order[0].start().await;
    becomes("seckill_oldest_hold_age_seconds", 0.0).await;
    becomes("seckill_dead_letters", 1.0).await;

    let following = "seckill_task_failing{task=\"following a session\"}";
    seckill.link(To::Redis).cut();
    becomes(following, 1.0).await;
    rises("seckill_follower_lag_seconds", 1.5).await;
    seckill.link(To::Redis).restore();
    becomes(following, 0.0).await;
    let lag = async || figure(seckill, "seckill_follower_lag_seconds").await;
    let is_gone = async || lag().await.is_some_and(|seconds| seconds < 1.0);
    eventually("the lag is gone", is_gone).await;
}

#[test]
fn every_alert_is_tested_and_explained() {
    let tests = "deploy/prometheus/alerts.test.yml";
    let mut promtool = std::process::Command::new("promtool");
    let outcome = promtool
        .args(["test", "rules"])
        .arg(checkout(tests))
        .output();
    let outcome = outcome.expect("promtool is installed");
    assert!(outcome.status.success(), "{outcome:?}");

    let (rules, manual) = (
        read("deploy/prometheus/alerts.yml"),
        read("docs/monitoring.md"),
    );
    let alerts = rules
        .lines()
        .filter_map(|line| line.split_once("- alert: "));
    let alerts: Vec<&str> = alerts.map(|(_, name)| name).collect();
    let explained = manual.lines().filter_map(|line| line.strip_prefix("### "));
    assert_eq!(alerts, explained.collect::<Vec<_>>());
    for alert in alerts {
        assert!(read(tests).contains(alert), "{alert} has no test");
    }
}

#[tokio::test]
async fn the_dashboard_and_the_alerts_find_their_series_in_prometheus() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let sale = app.sale(100_000).await;
    let prometheus = Prometheus::scraping(&app).await;

    let dashboard = read("deploy/grafana/dashboards/seckill.json");
    let dashboard: Value = serde_json::from_str(&dashboard).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let mut queries: Vec<String> = panels
        .flat_map(|panel| panel["targets"].as_array().unwrap())
        .map(|target| target["expr"].as_str().unwrap())
        .map(|query| {
            query
                .replace("$__rate_interval", "1m")
                .replace("$__range", "5m")
        })
        .collect();
    assert!(queries.len() > 15);
    // A rule is silent both when all is well and when it misspells a series.
    let rules = read("deploy/prometheus/alerts.yml");
    let words = rules.split(|c: char| c.is_whitespace() || "()[]{}".contains(c));
    let selectors = words.filter(|it| it.starts_with("seckill_") || it.starts_with("process_"));
    queries.extend(selectors.map(str::to_owned));

    let mut buyer = 0;
    eventually_eq("the queries without data", [""; 0], async || {
        buyer += 1;
        let order = app.buyer(buyer).kill(&sale).await.expect("won");
        app.pay(&format!("p-{buyer}"), &order).await.expect("ok");
        for query in std::mem::take(&mut queries) {
            if !prometheus.has_data(&query).await {
                queries.push(query);
            }
        }
        queries.clone()
    })
    .await;
}

struct Prometheus {
    api: Api,
    _process: Process,
    _port: Port,
    _dir: tempfile::TempDir,
}

impl Prometheus {
    async fn scraping(app: &TestApp) -> Self {
        let (dir, port) = (tempfile::tempdir().unwrap(), Port::reserve().unwrap());
        let job = |name: &str, service: &Service| json!({"job_name": name, "static_configs": [{"targets": [service.address()]}]});
        let config = json!({
            "global": {"scrape_interval": "1s"},
            "scrape_configs": [job("seckill-svc", &app.seckill[0]), job("order-svc", &app.order[0])],
        });
        let config_file = dir.path().join("prometheus.yml");
        std::fs::write(&config_file, config.to_string()).unwrap();
        let launch = Launch::new(Path::new("prometheus"), dir.path().join("log")).args([
            format!("--config.file={}", config_file.display()),
            format!("--storage.tsdb.path={}/data", dir.path().display()),
            format!("--web.listen-address={}", port.address()),
        ]);
        let process = Process::new("prometheus", launch);
        let api = Api::new(&format!("http://{}", port.address()));
        process.spawn().expect("Prometheus is installed");
        let ready = process.wait_until(|| async { api.get("/-/ready").await.status == 200 });
        ready.await.unwrap();
        Self {
            api,
            _process: process,
            _port: port,
            _dir: dir,
        }
    }

    async fn has_data(&self, query: &str) -> bool {
        let request = self.api.request(reqwest::Method::GET, "/api/v1/query");
        let reply = e2e::send(request.query(&[("query", query)])).await;
        assert_eq!(reply.status, 200, "{query}: {}", reply.text);
        let value = &reply.data()["result"][0]["value"][1];
        value.is_string() && value != "NaN"
    }
}
