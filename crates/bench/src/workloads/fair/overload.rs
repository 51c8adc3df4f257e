//! Three times as many buyers as an instance can serve.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, bail};
use crowd::{Crowd, Endpoint, Observer, Visit};
use hdrhistogram::Histogram;

use crate::contenders::{Product, Seller};
use crate::rig::Rig;
use crate::sample::{Sample, percentiles};
use crate::workloads::wins;

#[derive(Clone, Copy)]
pub struct Instance {
    settings: &'static [(&'static str, &'static str)],
    /// Enough to keep it busy, and too few to be shed.
    peak_connections: u32,
    /// More than it keeps waiting.
    flood_connections: u32,
}

pub const DEFAULT: Instance = Instance {
    settings: &[],
    peak_connections: 2048,
    flood_connections: 12_000,
};

/// On one machine the generator may be unable to send three times what the defaults can serve.
pub const SLOWED: Instance = Instance {
    settings: &[
        ("SECKILL_BATCH_LIMIT", "1"),
        ("SECKILL_WAITING_LIMIT", "256"),
    ],
    peak_connections: 200,
    flood_connections: 1024,
};

pub async fn peak(rig: &Rig, instance: Instance) -> Result<Sample> {
    let product = Product::start_with(rig, instance.settings).await?;
    wins::one_item(rig, product, instance.peak_connections).await
}

/// Finds the peak first. Counts committed orders; the latency is that of the winners.
pub async fn flood(rig: &Rig, instance: Instance) -> Result<Sample> {
    let peak = peak(rig, instance).await?.per_second;
    rig.clear().await?;
    let product = Product::start_with(rig, instance.settings).await?;
    let (buyers, rate) = (rig.buyers.clone(), (peak * 3.0) as u32);
    let crowd = Crowd {
        size: rate * rig.args.seconds,
        connections: instance.flood_connections,
        rate: Some(rate),
        path: product.open(rate * rig.args.seconds).await?,
        token: Box::new(move |number| buyers.token(number)),
    };
    let tally = Tally {
        limit: Duration::from_secs(rig.args.seconds.into()),
        served: Histogram::new(3)?,
        shed: Histogram::new(3)?,
        elapsed: Duration::ZERO,
        complaint: None,
    };
    let (endpoint, meter) = (Endpoint::resolve(product.url()).await?, product.meter()?);
    let tally = crowd.send(&endpoint, tally).await?;
    if let Some(complaint) = tally.complaint {
        bail!("a buyer heard {complaint}");
    }
    let (served, shed, seconds) = (
        tally.served.len(),
        tally.shed.len(),
        tally.elapsed.as_secs_f64(),
    );
    let sample = Sample::new(&meter, served, seconds, percentiles(&tally.served));
    let sent = (served + shed) as f64;
    Ok(sample
        .of_which(product.orders().await?.min(served), served)
        .note(
            "sent, in % of the peak",
            100.0 * sent / f64::from(rig.args.seconds) / peak,
        )
        .note("% shed", 100.0 * shed as f64 / sent)
        .note("p50 ms to be shed", percentiles(&tally.shed)[0]))
}

struct Tally {
    limit: Duration,
    served: Histogram<u64>,
    shed: Histogram<u64>,
    elapsed: Duration,
    complaint: Option<String>,
}

impl Observer for Tally {
    fn observe(&mut self, visit: Visit) -> ControlFlow<()> {
        let micros = visit.latency().as_micros() as u64;
        self.elapsed = visit.answered;
        // The histograms grow to fit, so no value is out of their range.
        match visit.response {
            Ok(response) if response.status < 300 => _ = self.served.record(micros),
            Ok(response) if response.status == 503 => _ = self.shed.record(micros),
            Ok(response) => self.complaint = Some(String::from_utf8_lossy(response.body).into()),
            Err(error) => self.complaint = Some(format!("nothing: {error:#}")),
        }
        if self.complaint.is_some() || self.elapsed > self.limit {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}
