//! Acknowledging several batches at once. Each acknowledgement is a write to the queue's log, which
//! costs the broker nearly as much as a message. A decided hold that comes again makes nothing.

use std::time::Duration;

use lapin::{Acker, message::Delivery, options::BasicAckOptions};

const MOST_OWED: usize = 16;
const QUIET: Duration = Duration::from_millis(20);

#[derive(Default)]
pub struct Acks {
    newest: Option<Acker>,
    owed: usize,
}

impl Acks {
    /// `decided` are the oldest deliveries that have not been added yet.
    pub async fn add(&mut self, mut decided: Vec<Delivery>) -> lapin::Result<()> {
        self.owed += decided.len();
        if let Some(last) = decided.pop() {
            self.newest = Some(last.acker);
        }
        if self.owed >= MOST_OWED {
            self.send().await?;
        }
        Ok(())
    }

    /// Resolves after a short wait if anything is owed, and otherwise never.
    pub async fn overdue(&self) {
        match self.newest {
            Some(_) => tokio::time::sleep(QUIET).await,
            None => std::future::pending().await,
        }
    }

    pub async fn send(&mut self) -> lapin::Result<()> {
        if let Some(newest) = std::mem::take(self).newest {
            newest.ack(BasicAckOptions { multiple: true }).await?;
        }
        Ok(())
    }
}
