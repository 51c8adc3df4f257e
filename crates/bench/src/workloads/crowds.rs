//! Crowds that wrk cannot send: one that arrives on a schedule, and one without end.

use std::ops::ControlFlow;
use std::time::Duration;

use anyhow::{Result, ensure};
use crowd::{Crowd, Endpoint, Observer, Visit};
use hdrhistogram::Histogram;

use crate::contenders::{Heard, Product, Seller};
use crate::meter::resident_megabytes;
use crate::rig::Rig;
use crate::sample::{Sample, percentiles};

const CONNECTIONS: u32 = 2048;
const DROP_BUYERS: u32 = 100_000;
const DROP_STOCK: u32 = 1000;
const DROP_SECONDS: u32 = 2;
const MEMORY_STOCK: u32 = 1_000_000;
const MEMORY_SECONDS: u32 = 600;
const STRANGERS: u32 = 10_000_000;
const MEMORY_READINGS: u32 = 10;

/// Latency counts from each buyer's arrival, so it includes the wait for a free connection.
pub async fn drop(rig: &Rig, seller: impl Seller) -> Result<Sample> {
    let (size, stock) = (rig.shrunk(DROP_BUYERS), rig.shrunk(DROP_STOCK));
    let crowd = Crowd {
        rate: Some(size / DROP_SECONDS),
        ..crowd(rig, size, seller.open(stock).await?)
    };
    let (tally, sample) = send(crowd, &seller, Duration::MAX).await?;
    let (wins, orders) = (tally.wins, seller.orders().await?);
    ensure!(
        wins == u64::from(stock) && orders == wins,
        "{wins} wins and {orders} orders for {stock} units"
    );
    Ok(sample.note("ms to the last order", tally.last_win.as_secs_f64() * 1e3))
}

/// Watches `seckill-svc` while a million units sell out, expire unpaid and sell again, and ever new
/// buyers are refused.
pub async fn memory(rig: &Rig) -> Result<Sample> {
    let product = Product::start(rig).await?;
    let path = product.open(rig.shrunk(MEMORY_STOCK)).await?;
    let length = Duration::from_secs(rig.shrunk(MEMORY_SECONDS).into());
    let watch = async {
        let mut readings = Vec::new();
        for reading in 1..=MEMORY_READINGS {
            let step = length / MEMORY_READINGS;
            tokio::time::sleep(step).await;
            let name = format!("MB at {:03} s", (step * reading).as_secs());
            readings.push((name, resident_megabytes(&product.seckill_svc)?));
        }
        Ok(readings)
    };
    let endless = crowd(rig, u32::MAX / 2, path);
    let ((_, mut sample), readings) = tokio::try_join!(send(endless, &product, length), watch)?;
    sample.notes.extend(readings);
    Ok(sample)
}

/// Every buyer calls once and is refused, in ten waves of new ones.
pub async fn strangers(rig: &Rig) -> Result<Sample> {
    let product = Product::start(rig).await?;
    let path = product.open(rig.shrunk(DROP_STOCK)).await?;
    let (size, mut sample) = (rig.shrunk(STRANGERS) / MEMORY_READINGS, Sample::default());
    for wave in 0..MEMORY_READINGS {
        let buyers = rig.buyers.clone();
        let crowd = Crowd {
            token: Box::new(move |number| buyers.token(wave * size + number)),
            ..crowd(rig, size, path.clone())
        };
        let (_, latest) = send(crowd, &product, Duration::MAX).await?;
        let name = format!("seckill-svc MB after {:8}", (wave + 1) * size);
        let notes = sample.notes;
        sample = Sample { notes, ..latest }.note(&name, resident_megabytes(&product.seckill_svc)?);
    }
    Ok(sample)
}

fn crowd(rig: &Rig, size: u32, path: String) -> Crowd {
    let buyers = rig.buyers.clone();
    Crowd {
        size,
        connections: rig.shrunk(CONNECTIONS),
        rate: None,
        path,
        token: Box::new(move |number| buyers.token(number)),
    }
}

/// Counts the buyers who heard `won` or `sold_out`.
async fn send(crowd: Crowd, seller: &impl Seller, limit: Duration) -> Result<(Tally, Sample)> {
    let tally = Tally {
        limit,
        latency: Histogram::new(3)?,
        wins: 0,
        pending: 0,
        elapsed: Duration::ZERO,
        last_win: Duration::ZERO,
        complaint: None,
    };
    let (endpoint, meter) = (Endpoint::resolve(seller.url()).await?, seller.meter()?);
    let tally = crowd.send(&endpoint, tally).await?;
    if let Some(complaint) = tally.complaint {
        anyhow::bail!("a buyer heard {complaint}");
    }
    let (answers, seconds) = (tally.latency.len() - tally.pending, tally.elapsed);
    let latency = percentiles(&tally.latency);
    let sample = Sample::new(&meter, answers, seconds.as_secs_f64(), latency);
    Ok((tally, sample))
}

struct Tally {
    limit: Duration,
    latency: Histogram<u64>,
    wins: u64,
    pending: u64,
    elapsed: Duration,
    last_win: Duration,
    complaint: Option<String>,
}

impl Observer for Tally {
    fn observe(&mut self, visit: Visit) -> ControlFlow<()> {
        // The histogram grows to fit, so no value is out of its range.
        let _ = self.latency.record(visit.latency().as_micros() as u64);
        self.elapsed = visit.answered;
        match visit.response {
            Ok(response) => match Heard::from(response.body) {
                Heard::Won => (self.wins, self.last_win) = (self.wins + 1, visit.answered),
                Heard::Pending => self.pending += 1,
                Heard::SoldOut => {}
                Heard::Other => {
                    self.complaint = Some(String::from_utf8_lossy(response.body).into())
                }
            },
            Err(error) => self.complaint = Some(format!("nothing: {error:#}")),
        }
        if self.complaint.is_some() || self.elapsed > self.limit {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }
}
