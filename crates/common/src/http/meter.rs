//! Metrics of the routed requests. `/kill` has its own, and pays for none of this.

use std::{collections::BTreeMap, sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{MatchedPath, Request},
    middleware::{self, Next},
};
use parking_lot::RwLock;

use crate::telemetry::metrics::{self, Histogram};

const CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];

/// By the route's pattern, then by the class of the status.
type Times = RwLock<BTreeMap<String, [Histogram; CLASSES.len()]>>;

pub(super) fn meter(routes: Router, except: Option<&'static str>) -> Router {
    let times = Arc::new(Times::default());
    let read = times.clone();
    metrics::report(move |page| {
        let help = "Time until the reply's head, for all but /kill.";
        let mut metric = page.histogram("seckill_http_request_seconds", help)?;
        for (route, classes) in read.read().iter() {
            for (status, times) in CLASSES.into_iter().zip(classes) {
                // Errors are shown from 0, or a rate would miss the first ones.
                if status == "5xx" || !times.is_empty() {
                    let labels = [("route", route.as_str()), ("status", status)];
                    metric.with(&labels)?.of(times)?;
                }
            }
        }
        Ok(())
    });
    routes.layer(middleware::from_fn(move |request, next| {
        time(times.clone(), except, request, next)
    }))
}

async fn time(
    times: Arc<Times>,
    except: Option<&str>,
    request: Request,
    next: Next,
) -> axum::response::Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let Some(route) = route.filter(|route| Some(route.as_str()) != except) else {
        return next.run(request).await;
    };
    let began = Instant::now();
    let response = next.run(request).await;
    let class = usize::from(response.status().as_u16() / 100).clamp(1, CLASSES.len()) - 1;
    let add = |classes: &[Histogram; CLASSES.len()]| classes[class].time(began.elapsed());
    if times.read().get(route.as_str()).map(add).is_none() {
        let mut times = times.write();
        let classes = times.entry(route.as_str().to_owned());
        add(classes.or_insert([const { Histogram::of_times() }; _]));
    }
    response
}
