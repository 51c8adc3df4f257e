//! Direct access to the three servers, past the services and any proxy.

use std::ops::Deref;

use lapin::options::QueueDeclareOptions;
use lapin::types::FieldTable;
use lapin::{Channel, ConnectionProperties};
use redis::aio::MultiplexedConnection;
use reqwest::Url;
use sqlx::postgres::PgPoolOptions;
use sqlx::{AssertSqlSafe, Connection, PgConnection, PgPool};

use crate::{DEADLINE, TestApp, To};

const FLUSH: &str =
    "for _, key in ipairs(redis.call('KEYS', ARGV[1])) do redis.call('DEL', key) end";

/// A channel that keeps its connection open.
pub struct Amqp {
    channel: Channel,
    _connection: lapin::Connection,
}

impl Deref for Amqp {
    type Target = Channel;

    fn deref(&self) -> &Channel {
        &self.channel
    }
}

impl TestApp {
    /// The one number that a query returns, as in `app.count("SELECT count(*) FROM orders")`.
    pub async fn count(&self, sql: &str) -> i64 {
        let number = sqlx::query_scalar(AssertSqlSafe(sql.to_owned()))
            .fetch_one(&self.db)
            .await;
        number.unwrap_or_else(|error| panic!("{sql}: {error}"))
    }

    /// Runs one or more statements.
    pub async fn execute(&self, sql: &str) {
        let done = sqlx::raw_sql(AssertSqlSafe(sql.to_owned()))
            .execute(&self.db)
            .await;
        done.unwrap_or_else(|error| panic!("{sql}: {error}"));
    }

    /// A new connection. Other tests' keys are there too: keep to [`Self::redis_key`].
    pub async fn redis(&self) -> MultiplexedConnection {
        let connection = connect_redis(&self.env[To::Redis.variable()]).await;
        connection.expect("Redis answers")
    }

    /// This app's name for a key such as `seckill:upload:lock`.
    pub fn redis_key(&self, key: &str) -> String {
        format!("{}:{key}", self.namespace)
    }

    /// Deletes all this app's keys at one stroke: to the services, a `FLUSHALL`.
    pub async fn flush_redis(&self) {
        let mut flush = redis::cmd("EVAL");
        flush.arg(FLUSH).arg(0).arg(self.redis_key("*"));
        flush
            .exec_async(&mut self.redis().await)
            .await
            .expect("the keys are deleted");
    }

    /// A channel on a new connection.
    pub async fn amqp(&self) -> Amqp {
        let url = &self.env[To::RabbitMq.variable()];
        let connection = lapin::Connection::connect(url, ConnectionProperties::default())
            .await
            .expect("RabbitMQ answers");
        let channel = connection.create_channel().await.expect("a channel");
        Amqp {
            channel,
            _connection: connection,
        }
    }

    /// This app's name for an exchange or queue such as `order-event-exchange`.
    pub fn amqp_name(&self, name: &str) -> String {
        format!("{}.{name}", self.namespace)
    }

    /// The messages that wait in a queue such as `order.seckill.order.dead`.
    pub async fn queue_depth(&self, queue: &str) -> u32 {
        let look = QueueDeclareOptions {
            passive: true,
            ..Default::default()
        };
        let amqp = self.amqp().await;
        let queue = amqp.queue_declare(self.amqp_name(queue).into(), look, FieldTable::default());
        queue.await.expect("the queue exists").message_count()
    }
}

/// A connection that outwaits a busy machine, which the client's own timeouts do not.
pub async fn connect_redis(url: &str) -> redis::RedisResult<MultiplexedConnection> {
    let patient = redis::AsyncConnectionConfig::new()
        .set_connection_timeout(Some(DEADLINE))
        .set_response_timeout(Some(DEADLINE));
    redis::Client::open(url)?
        .get_multiplexed_async_connection_with_config(&patient)
        .await
}

/// Returns the new database's URL, and a pool on it.
pub(crate) async fn create_database(server_url: &str, name: &str) -> (String, PgPool) {
    let mut server = PgConnection::connect(server_url)
        .await
        .expect("Postgres answers");
    let create = sqlx::raw_sql(AssertSqlSafe(format!(
        "CREATE DATABASE {name} TEMPLATE template0"
    )));
    create.execute(&mut server).await.expect("a database");
    server.close().await.expect("the connection closes");

    let mut url = Url::parse(server_url).expect("a Postgres URL");
    url.set_path(name);
    let pool = PgPoolOptions::new()
        .max_connections(8)
        .acquire_timeout(DEADLINE)
        .connect_lazy(url.as_str());
    (url.into(), pool.expect("a pool"))
}
