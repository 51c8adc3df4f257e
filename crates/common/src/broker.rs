//! RabbitMQ: how to reach it, and the exchange and queues that both services declare.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::Duration,
};

use anyhow::{Context, anyhow};
use lapin::{
    Channel, Connection, ConnectionProperties, ExchangeKind,
    options::{ExchangeDeclareOptions, QueueBindOptions, QueueDeclareOptions},
    types::{AMQPValue, FieldTable, ShortString},
    uri::AMQPUri,
};

use crate::settings::Shared;

pub const ROUTING_KEY: &str = "order.seckill.order";
/// How long a service pauses before it connects again.
pub const RECONNECT_PAUSE: Duration = Duration::from_millis(200);
const CONNECT_WAIT: Duration = Duration::from_secs(5);
const HEARTBEAT_SECONDS: u16 = 5;

#[derive(Clone)]
pub struct Broker {
    nodes: Arc<[AMQPUri]>,
    next_node: Arc<AtomicUsize>,
    pub exchange: ShortString,
    pub queue: ShortString,
    pub dead_queue: ShortString,
}

impl Broker {
    pub fn new(settings: &Shared) -> anyhow::Result<Self> {
        let nodes = settings.amqp_url.expose().split(',').map(|url| {
            // The parser's own message would quote the password.
            let mut node: AMQPUri = (url.trim().parse()).map_err(|_| {
                anyhow!("SECKILL_AMQP_URL must look like amqp://user:password@host")
            })?;
            node.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
            Ok(node)
        });
        let name = |name: &str| match &settings.namespace {
            Some(namespace) => format!("{namespace}.{name}").into(),
            None => name.into(),
        };
        Ok(Self {
            nodes: nodes.collect::<anyhow::Result<_>>()?,
            next_node: Arc::new(usize::from(rand::random::<u16>()).into()),
            exchange: name("order-event-exchange"),
            queue: name("order.seckill.order.queue"),
            dead_queue: name("order.seckill.order.dead"),
        })
    }

    /// Connects to the next node in turn, and makes sure that the queues exist.
    pub async fn connect(&self, purpose: &str) -> anyhow::Result<(Connection, Channel)> {
        self.next_node.fetch_add(1, Ordering::Relaxed);
        self.connect_again(purpose).await
    }

    /// Opens another connection to the node that was tried last.
    pub async fn connect_again(&self, purpose: &str) -> anyhow::Result<(Connection, Channel)> {
        let node = &self.nodes[self.next_node.load(Ordering::Relaxed) % self.nodes.len()];
        let properties = ConnectionProperties::default().with_connection_name(purpose.into());
        let connect = async {
            let connection = Connection::connect_uri(node.clone(), properties).await?;
            let channel = connection.create_channel().await?;
            self.declare(&channel).await?;
            anyhow::Ok((connection, channel))
        };
        (tokio::time::timeout(CONNECT_WAIT, connect).await).context("RabbitMQ did not answer")?
    }

    async fn declare(&self, channel: &Channel) -> lapin::Result<()> {
        let durable = ExchangeDeclareOptions {
            durable: true,
            ..Default::default()
        };
        let none = FieldTable::default;
        channel
            .exchange_declare(self.exchange.clone(), ExchangeKind::Topic, durable, none())
            .await?;

        let text = |text: &str| AMQPValue::LongString(text.into());
        let dead = [
            ("x-queue-type", text("quorum")),
            ("x-max-length-bytes", AMQPValue::LongLongInt(1 << 30)),
        ];
        let orders = [
            ("x-queue-type", text("quorum")),
            // Far more than any run of crashes, which count as deliveries too.
            ("x-delivery-limit", AMQPValue::LongLongInt(100_000)),
            ("x-dead-letter-exchange", text("")),
            ("x-dead-letter-routing-key", text(self.dead_queue.as_str())),
            ("x-dead-letter-strategy", text("at-least-once")),
            ("x-overflow", text("reject-publish")),
        ];
        for (queue, arguments) in [(&self.dead_queue, &dead[..]), (&self.queue, &orders[..])] {
            let mut table = none();
            for (name, value) in arguments {
                table.insert((*name).into(), value.clone());
            }
            channel
                .queue_declare(queue.clone(), QueueDeclareOptions::durable(), table)
                .await?;
        }
        let (queue, exchange) = (self.queue.clone(), self.exchange.clone());
        let options = QueueBindOptions::default();
        channel
            .queue_bind(queue, exchange, ROUTING_KEY.into(), options, none())
            .await
    }
}
