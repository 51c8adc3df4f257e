//! OpenTelemetry traces of single purchases.
//!
//! A batch serves many purchases, so each of its steps gets a span in every sampled purchase's
//! trace: [`Spans`]. With none sampled that is an empty list, which costs nothing.

use std::{
    collections::HashMap,
    sync::OnceLock,
    time::{Duration, Instant},
};

use anyhow::{Context as _, ensure};
use axum::http::HeaderMap;
use lapin::{
    BasicProperties,
    types::{AMQPValue, FieldTable},
};
pub use opentelemetry::trace::{SpanContext, SpanKind};
use opentelemetry::{
    Context, KeyValue, Value,
    propagation::TextMapPropagator,
    trace::{Span as _, Status, TraceContextExt, Tracer as _, TracerProvider},
};
use opentelemetry_otlp::WithExportConfig;
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkResult,
    propagation::TraceContextPropagator,
    trace::{SdkTracer, SdkTracerProvider, Span, SpanData, SpanExporter},
};
use parking_lot::Mutex;

use super::Trouble;
use crate::{service::Life, settings::SecretUrl};

/// Buyers write their own `traceparent`, so it cannot be the only limit.
const MOST_A_SECOND: u32 = 100;
/// Keeps a message's headers far below the size of an AMQP frame.
const MOST_A_MESSAGE: usize = 100;
const FLUSH_WAIT: Duration = Duration::from_secs(2);
const PARENT: &str = "traceparent";

#[derive(Debug, Clone, clap::Args)]
pub struct TraceSettings {
    /// OTLP/HTTP collector of traces, as http://collector:4318; unset, nothing is traced
    #[arg(long, env = "OTEL_EXPORTER_OTLP_ENDPOINT", hide_env_values = true)]
    pub otlp_endpoint: Option<SecretUrl>,

    /// Share of purchases to trace, from 0 to 1, where no traceparent header decides
    #[arg(long, env = "SECKILL_TRACE_RATIO", default_value = "0.1", value_parser = ratio)]
    pub trace_ratio: f64,
}

fn ratio(text: &str) -> anyhow::Result<f64> {
    let ratio = text.parse()?;
    ensure!((0.0..=1.0).contains(&ratio), "must be from 0 to 1");
    Ok(ratio)
}

/// One service's tracer. It is off until it is started with a collector.
pub struct Tracer {
    service: &'static str,
    on: OnceLock<On>,
}

struct On {
    tracer: SdkTracer,
    ratio: f64,
    /// When the current second began, and how many traces it has started.
    second: Mutex<(Instant, u32)>,
}

impl Tracer {
    pub const fn of(service: &'static str) -> Self {
        Self {
            service,
            on: OnceLock::new(),
        }
    }

    pub fn start(&self, settings: &TraceSettings, life: &Life) -> anyhow::Result<()> {
        let Some(endpoint) = &settings.otlp_endpoint else {
            return Ok(());
        };
        let url = format!("{}/v1/traces", endpoint.expose().trim_end_matches('/'));
        let is_http = url.starts_with("http://") || url.starts_with("https://");
        // The library's own message would quote the URL, which may hold a password.
        let exporter = opentelemetry_otlp::SpanExporter::builder().with_http();
        let exporter = (exporter.with_endpoint(url).build().ok())
            .filter(|_| is_http)
            .context("OTEL_EXPORTER_OTLP_ENDPOINT must look like http://collector:4318")?;
        let trouble = Mutex::new(Trouble::of("sending traces"));
        let provider = SdkTracerProvider::builder()
            .with_resource(Resource::builder().with_service_name(self.service).build())
            .with_batch_exporter(Watched { exporter, trouble })
            .build();
        self.on.get_or_init(|| On {
            tracer: provider.tracer("seckill"),
            ratio: settings.trace_ratio,
            second: Mutex::new((Instant::now(), 0)),
        });
        let stopping = life.clone();
        life.spawn_to_finish(async move {
            stopping.stopping().await;
            let flush = move || provider.shutdown_with_timeout(FLUSH_WAIT);
            tokio::task::spawn_blocking(flush).await.ok();
        });
        Ok(())
    }

    pub fn is_on(&self) -> bool {
        self.on.get().is_some()
    }

    /// A request's span, if it is sampled: by its `traceparent`, else by chance.
    pub fn request(&self, name: &'static str, headers: &HeaderMap) -> Spans {
        let Some(on) = self.on.get() else {
            return Spans::default();
        };
        let parent = read_parent(|name| headers.get(name)?.to_str().ok());
        let sampled = if parent.is_valid() {
            parent.is_sampled()
        } else {
            rand::random_bool(on.ratio)
        };
        let parent = (sampled && on.has_room()).then_some(parent);
        self.spans(name, SpanKind::Server, parent)
    }

    /// Starts a span under each parent.
    pub fn spans(
        &self,
        name: &'static str,
        kind: SpanKind,
        parents: impl IntoIterator<Item = SpanContext>,
    ) -> Spans {
        let Some(On { tracer, .. }) = self.on.get() else {
            return Spans::default();
        };
        let start = |parent: SpanContext| {
            let mut context = Context::new();
            if parent.is_valid() {
                context = context.with_remote_span_context(parent);
            }
            let span = tracer.span_builder(name).with_kind(kind.clone());
            span.start_with_context(tracer, &context)
        };
        Spans(parents.into_iter().map(start).collect())
    }
}

impl On {
    fn has_room(&self) -> bool {
        let (began, count) = &mut *self.second.lock();
        if began.elapsed() >= Duration::from_secs(1) {
            (*began, *count) = (Instant::now(), 0);
        }
        *count = count.saturating_add(1);
        *count <= MOST_A_SECOND
    }
}

/// One step, as a span in each trace that it serves. Dropping ends them.
#[derive(Default)]
pub struct Spans(Vec<Span>);

impl Spans {
    pub fn contexts(&self) -> impl Iterator<Item = SpanContext> {
        self.0.iter().map(|span| span.span_context().clone())
    }

    pub fn note<V: Into<Value>>(&mut self, key: &'static str, value: impl Fn() -> V) {
        for span in &mut self.0 {
            span.set_attribute(KeyValue::new(key, value()));
        }
    }

    pub fn fail(&mut self, why: &'static str) {
        for span in &mut self.0 {
            span.set_status(Status::error(why));
        }
    }

    /// Names these spans in a message's headers: `traceparent`, `traceparent-1` and so on.
    pub fn write_into(&self, message: BasicProperties) -> BasicProperties {
        if self.0.is_empty() {
            return message;
        }
        let mut headers = FieldTable::default();
        for (number, span) in (0..MOST_A_MESSAGE).zip(self.contexts()) {
            let mut fields = HashMap::new();
            let context = Context::new().with_remote_span_context(span);
            TraceContextPropagator::new().inject_context(&context, &mut fields);
            if let Some(parent) = fields.remove(PARENT) {
                let parent = AMQPValue::LongString(parent.into());
                headers.insert(numbered(number).into(), parent);
            }
        }
        message.with_headers(headers)
    }
}

/// The spans that [`Spans::write_into`] named.
pub fn parents_of(message: &BasicProperties) -> impl Iterator<Item = SpanContext> {
    (0..MOST_A_MESSAGE).map_while(|number| {
        let headers = message.headers().as_ref()?.inner();
        let text = headers.get(numbered(number).as_str())?.as_long_string()?;
        let text = str::from_utf8(text.as_bytes()).ok()?;
        let parent = read_parent(|name| (name == PARENT).then_some(text));
        parent.is_valid().then_some(parent)
    })
}

fn numbered(number: usize) -> String {
    match number {
        0 => PARENT.to_owned(),
        _ => format!("{PARENT}-{number}"),
    }
}

/// The result is not valid if `traceparent` is missing or malformed.
fn read_parent<'a>(header: impl Fn(&str) -> Option<&'a str>) -> SpanContext {
    let fields: HashMap<String, String> = [PARENT, "tracestate"]
        .into_iter()
        .filter_map(|name| Some((name.to_owned(), header(name)?.to_owned())))
        .collect();
    let context = TraceContextPropagator::new().extract_with_context(&Context::new(), &fields);
    context.span().span_context().clone()
}

/// The library keeps quiet about a collector that it cannot reach.
#[derive(Debug)]
struct Watched {
    exporter: opentelemetry_otlp::SpanExporter,
    trouble: Mutex<Trouble>,
}

impl SpanExporter for Watched {
    async fn export(&self, batch: Vec<SpanData>) -> OTelSdkResult {
        let sent = self.exporter.export(batch).await;
        let noted = sent.as_ref().or(Err("the collector did not take them"));
        self.trouble.lock().note(noted);
        sent
    }

    fn set_resource(&mut self, resource: &Resource) {
        self.exporter.set_resource(resource);
    }
}
