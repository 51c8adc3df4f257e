//! Acknowledging several batches at once. Each acknowledgement is a write to the queue's log, which
//! costs the broker nearly as much as a message. A decided hold that comes again makes nothing.

use std::{pin::pin, time::Duration};

use lapin::{Acker, message::Delivery, options::BasicAckOptions};
use tokio::time::{Instant, sleep_until};

const MOST_OWED: usize = 16;
const LONGEST_OWED: Duration = Duration::from_millis(100);

#[derive(Default)]
pub struct Acks(Option<Owed>);

struct Owed {
    newest: Acker,
    count: usize,
    due: Instant,
}

impl Acks {
    /// `decided` are the oldest deliveries that have not been added yet.
    pub async fn add(&mut self, mut decided: Vec<Delivery>) -> lapin::Result<()> {
        let (count, due) = match &self.0 {
            Some(owed) => (owed.count + decided.len(), owed.due),
            None => (decided.len(), Instant::now() + LONGEST_OWED),
        };
        if let Some(Delivery { acker: newest, .. }) = decided.pop() {
            self.0 = Some(Owed { newest, count, due });
        }
        if count >= MOST_OWED {
            self.send().await?;
        }
        Ok(())
    }

    /// Does `work`, and sends what falls due in that time.
    pub async fn meanwhile<T>(&mut self, work: impl Future<Output = T>) -> lapin::Result<T> {
        let mut work = pin!(work);
        if let Some(Owed { due, .. }) = self.0 {
            tokio::select! {
                biased;
                () = sleep_until(due) => self.send().await?,
                done = &mut work => return Ok(done),
            }
        }
        Ok(work.await)
    }

    pub async fn send(&mut self) -> lapin::Result<()> {
        if let Some(owed) = self.0.take() {
            owed.newest.ack(BasicAckOptions { multiple: true }).await?;
        }
        Ok(())
    }
}
