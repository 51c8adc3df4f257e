//! `/metrics`. Each part of a service keeps its own figures, and writes them out when asked.
//!
//! A label's values are always a fixed set: never a session, an item or a buyer.

use std::{fmt, sync::LazyLock};

use axum::{
    http::header,
    response::{IntoResponse, Response},
};
use parking_lot::RwLock;
use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, MetricEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

pub use super::histogram::Histogram;
use crate::reply::Refusal;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

static REGISTRY: LazyLock<RwLock<Registry>> = LazyLock::new(RwLock::default);

/// Has `write` called on every scrape. It must not wait for a server.
pub fn report(write: impl Fn(&mut Page) -> fmt::Result + Send + Sync + 'static) {
    REGISTRY.write().register_collector(Box::new(Writer(write)));
}

pub(crate) async fn scrape() -> Result<Response, Refusal> {
    let mut page = String::new();
    text::encode(&mut page, &REGISTRY.read())
        .map_err(|_| Refusal::Unavailable("cannot write the metrics".into()))?;
    let headers = [
        (header::CONTENT_TYPE, OPEN_METRICS),
        (header::CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, page).into_response())
}

struct Writer<F>(F);

impl<F> fmt::Debug for Writer<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Writer")
    }
}

impl<F: Fn(&mut Page) -> fmt::Result + Send + Sync + 'static> Collector for Writer<F> {
    fn encode(&self, encoder: DescriptorEncoder) -> fmt::Result {
        self.0(&mut Page(encoder))
    }
}

/// One scrape's reply.
pub struct Page<'a>(DescriptorEncoder<'a>);

/// The series of one metric.
pub struct Metric<'a>(MetricEncoder<'a>, MetricType);

impl Page<'_> {
    /// `name` is without `_total`.
    pub fn counter<'a>(&'a mut self, name: &'a str, help: &str) -> Result<Metric<'a>, fmt::Error> {
        self.metric(name, help, MetricType::Counter)
    }

    pub fn gauge<'a>(&'a mut self, name: &'a str, help: &str) -> Result<Metric<'a>, fmt::Error> {
        self.metric(name, help, MetricType::Gauge)
    }

    pub fn histogram<'a>(
        &'a mut self,
        name: &'a str,
        help: &str,
    ) -> Result<Metric<'a>, fmt::Error> {
        self.metric(name, help, MetricType::Histogram)
    }

    fn metric<'a>(
        &'a mut self,
        name: &'a str,
        help: &str,
        kind: MetricType,
    ) -> Result<Metric<'a>, fmt::Error> {
        let encoder = self.0.encode_descriptor(name, help, None, kind)?;
        Ok(Metric(encoder, kind))
    }
}

impl Metric<'_> {
    /// The series with these labels.
    pub fn with<'a, const N: usize>(
        &'a mut self,
        labels: &'a [(&'a str, &'a str); N],
    ) -> Result<Metric<'a>, fmt::Error> {
        Ok(Metric(self.0.encode_family(labels)?, self.1))
    }

    /// A figure that is not known is left out, rather than shown as 0.
    pub fn is(mut self, value: impl Into<Option<f64>>) -> fmt::Result {
        match (value.into(), self.1) {
            (None, _) => Ok(()),
            (Some(value), MetricType::Counter) => {
                self.0.encode_counter::<NoLabelSet, _, f64>(&value, None)
            }
            (Some(value), _) => self.0.encode_gauge(&value),
        }
    }

    pub fn of(mut self, histogram: &Histogram) -> fmt::Result {
        let buckets = histogram.buckets();
        let count = buckets.iter().map(|(_, count)| count).sum();
        self.0
            .encode_histogram::<NoLabelSet>(histogram.sum(), count, &buckets, None)
    }
}
