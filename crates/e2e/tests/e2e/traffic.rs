//! A session's requests and outcomes per second.

use std::collections::BTreeMap;

use e2e::{Sale, TestApp, eventually_eq};

async fn outcomes(app: &TestApp, sale: &Sale) -> BTreeMap<String, u64> {
    let path = format!("/admin/sessions/{}/traffic?seconds=600", sale.session_id);
    let seconds = app.admin().get(&path).await.expect("ok");
    let mut totals = BTreeMap::new();
    for second in seconds.as_array().unwrap() {
        let counts = second["outcomes"].as_object().unwrap().iter();
        let counts = counts.map(|(reason, count)| (reason.as_str(), count));
        for (reason, count) in counts.chain([("requests", &second["requests"])]) {
            *totals.entry(reason.to_owned()).or_default() += count.as_u64().unwrap();
        }
    }
    totals
}

#[tokio::test]
async fn traffic_is_summed_over_instances_and_kept_apart_by_session() {
    let app = TestApp::builder().instances(2, 1).start().await;
    let (busy, calm) = (app.sale(10).await, app.sale(10).await);
    let crowd = app.crowd(&busy, 100).await;
    crowd.expect(&[("won", 10), ("sold_out", 90)]);
    app.public()
        .get(&calm.kill_path(1))
        .await
        .expect("unauthorized");

    for (sale, expected) in [
        (
            &busy,
            &[("requests", 100), ("won", 10), ("sold_out", 90)][..],
        ),
        (&calm, &[("requests", 1), ("unauthorized", 1)]),
    ] {
        let expected = expected
            .iter()
            .map(|(name, count)| (name.to_string(), *count));
        let expected: BTreeMap<String, u64> = expected.collect();
        eventually_eq("the traffic", expected, async || outcomes(&app, sale).await).await;
    }

    let path = format!("/admin/sessions/{}/traffic", busy.session_id);
    app.public().get(&path).await.expect("unauthorized");
    app.admin()
        .get(&format!("{path}?seconds=601"))
        .await
        .expect("bad_request");
    let earlier = format!("{path}?seconds=3&until={}", busy.start_time);
    let earlier = app.admin().get(&earlier).await.expect("ok");
    let requests: Vec<_> = (earlier.as_array().unwrap().iter())
        .map(|second| &second["requests"])
        .collect();
    assert_eq!(requests, [0, 0, 0]);
}
