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

use crate::{hosts::url_per_host, settings::Shared};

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
        let name = |name: &str| match &settings.namespace {
            Some(namespace) => format!("{namespace}.{name}").into(),
            None => name.into(),
        };
        Ok(Self {
            nodes: read_nodes(settings.amqp_url.expose())?,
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

/// Reads a cluster as several hosts in one URL, or as whole URLs with commas between.
fn read_nodes(setting: &str) -> anyhow::Result<Arc<[AMQPUri]>> {
    let mut urls: Vec<String> = Vec::new();
    for piece in setting.split(',') {
        match urls.last_mut() {
            Some(url) if !piece.contains("://") => url.extend([",", piece]),
            _ => urls.push(piece.trim().to_owned()),
        }
    }
    let node = |url: String| {
        // The parser's own message might quote the password.
        let mut node: AMQPUri = url.parse().map_err(|_| {
            anyhow!(
                "SECKILL_AMQP_URL must look like amqp://user:password@host1,host2, \
                 with any / ? # or % in the password percent-encoded"
            )
        })?;
        // A bare slash names the virtual host "", which nobody means.
        if node.vhost.is_empty() {
            node.vhost = "/".into();
        }
        node.query.heartbeat.get_or_insert(HEARTBEAT_SECONDS);
        Ok(node)
    };
    let urls = urls.iter().map(|url| url.trim_end_matches(','));
    urls.flat_map(url_per_host).map(node).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cluster_is_a_list_of_hosts_or_of_urls() {
        for setting in [
            "amqp://me:a,b@one,two:5673",
            "amqp://me:a,b@one/, amqp://me:a%2Cb@two:5673/%2f,",
        ] {
            let nodes = read_nodes(setting).unwrap();
            let addresses = nodes
                .iter()
                .map(|node| (&*node.authority.host, node.authority.port));
            assert_eq!(Vec::from_iter(addresses), [("one", 5672), ("two", 5673)]);
            for node in &*nodes {
                assert_eq!(
                    (&*node.authority.userinfo.password, &*node.vhost),
                    ("a,b", "/")
                );
            }
        }
    }

    #[test]
    fn a_bad_url_is_not_quoted() {
        let message = read_nodes("amqp://me:hunter2/@host")
            .unwrap_err()
            .to_string();
        assert!(message.contains("SECKILL_AMQP_URL") && !message.contains("hunter2"));
    }
}
