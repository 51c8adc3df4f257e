//! Sending verdicts to the publishers. A lost one costs only time, since they also follow the log.

use std::time::Duration;

use anyhow::ensure;
use common::messages::Verdict;
use futures::future::try_join_all;
use lapin::{BasicProperties, Channel, types::ShortString};
use tokio::sync::mpsc;

const MOST_WAITING: usize = 2048;
/// A connection that broke while idle is noticed this soon, not by losing the next verdict.
const CHECK_EVERY: Duration = Duration::from_millis(250);

struct Letter {
    queue: ShortString,
    body: Vec<u8>,
}

pub struct Outbox(mpsc::Sender<Letter>);

impl Outbox {
    /// Never waits: when the broker is not taking verdicts, they are dropped.
    pub fn send(&self, request: &BasicProperties, verdict: &Verdict) {
        if let Some(queue) = request.reply_to().clone()
            && let Ok(room) = self.0.try_reserve()
            && let Ok(body) = serde_json::to_vec(verdict)
        {
            room.send(Letter { queue, body });
        }
    }
}

/// An outbox, and the work of emptying it, which ends once the outbox is dropped and empty.
pub fn through(channel: &Channel) -> (Outbox, impl Future<Output = anyhow::Result<()>>) {
    let (outbox, mut waiting) = mpsc::channel::<Letter>(MOST_WAITING);
    let sending = async move {
        loop {
            let mut letters = Vec::new();
            let arrival = waiting.recv_many(&mut letters, MOST_WAITING);
            if tokio::time::timeout(CHECK_EVERY, arrival).await == Ok(0) {
                return Ok(());
            }
            ensure!(
                channel.status().connected(),
                "lost the connection for verdicts"
            );
            try_join_all(letters.iter().map(|Letter { queue, body }| {
                let (options, transient) = Default::default();
                channel.basic_publish("".into(), queue.clone(), options, body, transient)
            }))
            .await?;
        }
    };
    (Outbox(outbox), sending)
}
