//! Carries holds to `order-svc` through RabbitMQ, and their verdicts back.

use std::{collections::HashMap, sync::Arc, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use arc_swap::ArcSwapOption;
use common::{
    broker::{Broker, RECONNECT_PAUSE, ROUTING_KEY},
    ids::HoldId,
    messages::Verdict,
    service::Life,
    settings::Shared,
    telemetry::{Trouble, traces::Spans},
};
use futures::StreamExt;
use lapin::{
    BasicProperties, Channel, Confirmation, Connection, Consumer,
    options::{
        BasicConsumeOptions, BasicPublishOptions, ConfirmSelectOptions, QueueDeclareOptions,
    },
    types::{FieldTable, ShortString},
};
use parking_lot::Mutex;
use tokio::{sync::oneshot, time::timeout};
use tokio_util::sync::CancellationToken;

const PERSISTENT: u8 = 2;
const ANSWER_WAIT: Duration = Duration::from_secs(3);
const CONFIRM_WAIT: Duration = Duration::from_secs(10);
const PROBE_EVERY: Duration = Duration::from_millis(500);

pub struct Relay {
    broker: Broker,
    link: ArcSwapOption<Link>,
    awaited: Mutex<HashMap<HoldId, oneshot::Sender<Verdict>>>,
}

struct Link {
    connection: Connection,
    channel: Channel,
    reply_queue: ShortString,
    queue: Mutex<QueueState>,
    /// Cancelled when a hold does not get through. A node that has lost the binding, or its way to
    /// the queue's leader, still answers the probe; connecting again declares all anew.
    turned_down: CancellationToken,
}

/// The order queue, as last seen.
#[derive(Debug, Clone, Copy, Default)]
pub struct QueueState {
    pub waiting: u32,
    pub consumers: u32,
}

impl Relay {
    pub fn start(settings: &Shared, life: &Life) -> anyhow::Result<Arc<Self>> {
        let relay = Arc::new(Self {
            broker: Broker::new(settings)?,
            link: ArcSwapOption::empty(),
            awaited: Mutex::default(),
        });
        let checked = relay.clone();
        life.ready_when("RabbitMQ is not connected", move || checked.is_up());
        tokio::spawn(relay.clone().run(life.clone()));
        Ok(relay)
    }

    pub fn is_up(&self) -> bool {
        self.link.load().is_some()
    }

    /// `None` while the broker is away.
    pub fn queue(&self) -> Option<QueueState> {
        self.link.load().as_ref().map(|link| *link.queue.lock())
    }

    /// How many messages `order-svc` could not read. `None` while the broker is away.
    pub async fn dead_letters(&self) -> Option<u32> {
        let link = self.link.load_full()?;
        let name = self.broker.dead_queue.clone();
        let passive = QueueDeclareOptions::durable().passive();
        let queue = (link.channel).queue_declare(name, passive, FieldTable::default());
        let queue = timeout(ANSWER_WAIT, queue).await.ok()?.ok()?;
        Some(queue.message_count())
    }

    /// Publishes a hold and waits up to `wait` for its verdict; with no wait, only for the
    /// broker's confirm. A hold that does not get through is published again by the follower.
    pub async fn decide(
        &self,
        hold: HoldId,
        message: Vec<u8>,
        spans: &Spans,
        wait: Duration,
    ) -> Option<Verdict> {
        if wait.is_zero() {
            timeout(ANSWER_WAIT, self.publish(message, spans))
                .await
                .ok();
            return None;
        }
        let (sender, verdict) = oneshot::channel();
        self.awaited.lock().insert(hold, sender);
        let confirmed = self.publish(message, spans);
        let verdict = tokio::select! {
            verdict = timeout(wait, verdict) => verdict.ok().and_then(Result::ok),
            false = confirmed => None,
        };
        self.awaited.lock().remove(&hold);
        verdict
    }

    /// Resolves to whether the broker confirmed the message. Dropping the future cancels nothing.
    pub fn publish(&self, message: Vec<u8>, spans: &Spans) -> impl Future<Output = bool> + use<> {
        let (link, exchange) = (self.link.load_full(), self.broker.exchange.clone());
        let properties = spans.write_into(BasicProperties::default());
        // The library keeps a confirm that nobody awaits, so it gets a task of its own.
        let confirm = tokio::spawn(async move {
            let link = link?;
            let properties = properties
                .with_delivery_mode(PERSISTENT)
                .with_content_type("application/json".into())
                .with_reply_to(link.reply_queue.clone());
            let options = BasicPublishOptions {
                mandatory: true,
                ..Default::default()
            };
            let sent = (link.channel).basic_publish(
                exchange,
                ROUTING_KEY.into(),
                options,
                &message,
                properties,
            );
            let confirm = sent.await.ok()?;
            let turned_down = link.turned_down.clone();
            drop(link);
            let confirm = timeout(CONFIRM_WAIT, confirm).await;
            let confirmed = matches!(confirm, Ok(Ok(Confirmation::Ack(None))));
            if !confirmed {
                turned_down.cancel();
            }
            Some(confirmed)
        });
        async { matches!(confirm.await, Ok(Some(true))) }
    }

    async fn run(self: Arc<Self>, life: Life) {
        tokio::select! {
            () = self.keep_connected() => {}
            () = life.settled() => {}
        }
        if let Some(link) = self.link.swap(None) {
            link.connection.close(200, "stopping".into()).await.ok();
        }
    }

    async fn keep_connected(&self) {
        let mut trouble = Trouble::of("connecting to RabbitMQ");
        loop {
            if let Some((link, verdicts)) = trouble.note(self.connect().await) {
                self.link.store(Some(link.clone()));
                let lost = tokio::select! {
                    lost = self.receive(verdicts) => lost,
                    lost = self.probe(&link) => lost,
                    () = link.turned_down.cancelled() => Err(anyhow!("a hold was not taken")),
                };
                self.link.store(None);
                trouble.note(lost);
            }
            tokio::time::sleep(RECONNECT_PAUSE).await;
        }
    }

    async fn connect(&self) -> anyhow::Result<(Arc<Link>, Consumer)> {
        let (connection, channel) = self.broker.connect("seckill-svc").await?;
        let prepare = async {
            channel
                .confirm_select(ConfirmSelectOptions::default())
                .await?;
            // A channel of their own, so verdicts never wait behind publishing.
            let replies = connection.create_channel().await?;
            let none = FieldTable::default;
            let queue = replies
                .queue_declare("".into(), QueueDeclareOptions::exclusive(), none())
                .await?;
            let options = BasicConsumeOptions {
                no_ack: true,
                ..Default::default()
            };
            let verdicts = replies
                .basic_consume(queue.name().clone(), "".into(), options, none())
                .await?;
            anyhow::Ok((queue.name().clone(), verdicts))
        };
        let (reply_queue, verdicts) =
            timeout(ANSWER_WAIT, prepare).await.context("no answer")??;
        let queue = Mutex::default();
        Ok((
            Arc::new(Link {
                connection,
                channel,
                reply_queue,
                queue,
                turned_down: CancellationToken::new(),
            }),
            verdicts,
        ))
    }

    async fn receive(&self, mut verdicts: Consumer) -> anyhow::Result<()> {
        while let Some(delivery) = verdicts.next().await {
            match serde_json::from_slice::<Verdict>(&delivery?.data) {
                Ok(verdict) => {
                    if let Some(batch) = self.awaited.lock().remove(&verdict.hold) {
                        batch.send(verdict).ok();
                    }
                }
                Err(error) => tracing::warn!(%error, "an unreadable verdict"),
            }
        }
        bail!("the reply queue is gone")
    }

    /// Notices a frozen or blocking broker sooner than heartbeats do, and reads the queue's length.
    async fn probe(&self, link: &Link) -> anyhow::Result<()> {
        loop {
            ensure!(
                !link.connection.status().blocked(),
                "the broker is short of memory or disk"
            );
            let passive = QueueDeclareOptions::durable().passive();
            let queue = (link.channel).queue_declare(
                self.broker.queue.clone(),
                passive,
                FieldTable::default(),
            );
            let queue = timeout(ANSWER_WAIT, queue).await.context("no answer")??;
            *link.queue.lock() = QueueState {
                waiting: queue.message_count(),
                consumers: queue.consumer_count(),
            };
            tokio::time::sleep(PROBE_EVERY).await;
        }
    }
}
