//! Taking holds from the queue in batches, and acknowledging them once they are decided.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context;
use common::{
    broker::{Broker, RECONNECT_PAUSE},
    messages::Hold,
    service::Life,
    telemetry::{
        Trouble,
        traces::{SpanKind, parents_of},
    },
    time::Millis,
};
use futures::{FutureExt, StreamExt};
use lapin::{Consumer, message::Delivery, options::BasicRejectOptions};

use super::{
    Progress,
    acks::Acks,
    decider::Decider,
    message,
    reply::{self, Outbox},
    store::Verdicts,
};
use crate::telemetry::{DECIDE_BATCH, DECIDE_TIME, TRACER};

const PREFETCH: u16 = 512;
/// A batch takes no further message once it has this many grants.
const FULL_BATCH: usize = 8000;
/// A hold this old has waited in a backlog.
const STALE: Duration = Duration::from_secs(2);
const SUBSCRIBE_WAIT: Duration = Duration::from_secs(5);

/// Connects again after every failure, until the process stops.
pub async fn run(broker: Broker, mut decider: Decider, progress: Arc<Progress>, life: Life) {
    let mut trouble = Trouble::of("consuming orders");
    loop {
        let connect = async {
            // Messages are better left to other instances until this one can decide them.
            decider.wait_for_postgres().await;
            Subscription::open(&broker).await
        };
        let subscription = tokio::select! {
            subscription = connect => trouble.note(subscription),
            () = life.stopping() => return,
        };
        if let Some(subscription) = subscription {
            progress.catching_up();
            let served = subscription.serve(&mut decider, &progress, &life).await;
            progress.disconnected();
            if trouble.note(served).is_some() {
                return;
            }
        }
        tokio::time::sleep(RECONNECT_PAUSE).await;
    }
}

/// Two connections, because a broker short of memory or disk stops reading one that publishes,
/// and acknowledgements are what relieves it.
struct Subscription {
    consumer: Consumer,
    replies: lapin::Channel,
    connections: [lapin::Connection; 2],
}

impl Subscription {
    async fn open(broker: &Broker) -> anyhow::Result<Self> {
        let (consuming, channel) = broker.connect("order-svc holds").await?;
        let (replying, replies) = broker.connect_again("order-svc verdicts").await?;
        let subscribe = async {
            channel.basic_qos(PREFETCH, Default::default()).await?;
            let (queue, tag) = (broker.queue.clone(), "order-svc".into());
            (channel.basic_consume(queue, tag, Default::default(), Default::default())).await
        };
        let subscribed = tokio::time::timeout(SUBSCRIBE_WAIT, subscribe).await;
        Ok(Self {
            consumer: subscribed.context("RabbitMQ did not answer")??,
            replies,
            connections: [consuming, replying],
        })
    }

    /// Returns `Ok` when the process stops. Either way the broker takes back what was not
    /// acknowledged.
    async fn serve(
        mut self,
        decider: &mut Decider,
        progress: &Progress,
        life: &Life,
    ) -> anyhow::Result<()> {
        let (outbox, sending) = reply::through(&self.replies);
        let deciding = decide_batches(&mut self.consumer, decider, outbox, progress, life);
        tokio::try_join!(deciding, sending)?;
        for connection in &self.connections {
            // Only so that the last acknowledgements are not lost with the process.
            connection.close(200, "stopping".into()).await.ok();
        }
        Ok(())
    }
}

async fn decide_batches(
    consumer: &mut Consumer,
    decider: &mut Decider,
    outbox: Outbox,
    progress: &Progress,
    life: &Life,
) -> anyhow::Result<()> {
    let mut acks = Acks::default();
    loop {
        let arrival = async {
            tokio::select! {
                biased;
                () = life.stopping() => None,
                first = consumer.next() => Some(first),
            }
        };
        let Some(first) = acks.meanwhile(arrival).await? else {
            return Ok(acks.send().await?);
        };
        let first = first.context("RabbitMQ ended the subscription")??;
        let (deliveries, holds) = gather(first, consumer).await?;
        if deliveries.is_empty() {
            continue;
        }
        let now = Millis::now();
        if holds.iter().any(|hold| now.since(hold.id.time()) > STALE) {
            progress.catching_up();
        }
        let deciding = decide(decider, &deliveries, &holds, progress);
        let verdicts = acks.meanwhile(deciding).await??;
        for (delivery, hold) in deliveries.iter().zip(&holds) {
            if let Some(verdict) = verdicts.get(&hold.id) {
                outbox.send(&delivery.properties, verdict);
            }
        }
        acks.add(deliveries).await?;
    }
}

/// Decides a batch, and shows that in the metrics and in its purchases' traces.
async fn decide(
    decider: &mut Decider,
    deliveries: &[Delivery],
    holds: &[Hold],
    progress: &Progress,
) -> anyhow::Result<Verdicts> {
    let grants: usize = holds.iter().map(|hold| hold.grants.len()).sum();
    let parents = deliveries.iter().flat_map(|it| parents_of(&it.properties));
    let mut spans = TRACER.spans("commit", SpanKind::Consumer, parents);
    spans.note("seckill.batch_size", || grants as i64);
    let began = Instant::now();
    let verdicts = decider.decide(holds, progress).await;
    let verdicts = verdicts.inspect_err(|_| spans.fail("handed back to the queue"))?;
    DECIDE_TIME.time(began.elapsed());
    DECIDE_BATCH.size(grants);
    Ok(verdicts)
}

/// Takes what is waiting behind `first`, without waiting for more.
async fn gather(
    first: Delivery,
    consumer: &mut Consumer,
) -> lapin::Result<(Vec<Delivery>, Vec<Hold>)> {
    let (mut deliveries, mut holds, mut grants) = (Vec::new(), Vec::new(), 0);
    let mut next = Some(first);
    while let Some(delivery) = next.take() {
        match message::read(&delivery.data) {
            Ok(hold) => {
                grants += hold.grants.len();
                holds.push(hold);
                deliveries.push(delivery);
            }
            Err(error) => {
                tracing::error!(%error, "moved an unreadable message to the dead-letter queue");
                delivery
                    .reject(BasicRejectOptions { requeue: false })
                    .await?;
                // A flood of these must not keep the good ones in hand waiting.
                break;
            }
        }
        if grants < FULL_BATCH {
            next = consumer.next().now_or_never().flatten().transpose()?;
        }
    }
    Ok((deliveries, holds))
}
