//! One test's own deployment.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::future::join_all;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use servers::{Config, Home, Servers};
use sqlx::PgPool;
use tokio::sync::OnceCell;

use crate::{Api, Link, Service, To, stores};

pub const ADMIN_TOKEN: &str = "admin-token-of-the-end-to-end-tests";
pub const JWT_SECRET: &str = "buyer-token-key-of-the-end-to-end-tests";
pub const TEST_JWT_SECRET: &str = "rehearsal-token-key-of-the-end-to-end-tests";
pub const PAYMENT_SECRET: &str = "whsec_cGF5bWVudC1rZXktb2YtdGhlLWVuZC10by1lbmQtdGVzdHM=";

pub(crate) type Env = BTreeMap<String, String>;

/// Both services, with a database, Redis keys and queues that no other test sees.
pub struct TestApp {
    pub seckill: Vec<Service>,
    pub order: Vec<Service>,
    /// A pool on this app's database.
    pub db: PgPool,
    /// The prefix of this app's Redis keys and AMQP names.
    pub namespace: String,
    /// The services' settings, with the servers' URLs as they are without a proxy.
    pub env: BTreeMap<String, String>,
    pub(crate) stack: Arc<Stack>,
    owns_servers: bool,
    turn: AtomicUsize,
}

pub(crate) struct Stack {
    pub(crate) servers: Servers,
    pub(crate) home: Home,
}

pub struct Builder {
    seckill: usize,
    order: usize,
    env: Env,
    own_servers: Option<Config>,
    proxied: bool,
}

impl TestApp {
    /// Two `seckill-svc` and two `order-svc`, on the servers that all tests share.
    pub async fn start() -> Self {
        Self::builder().start().await
    }

    pub fn builder() -> Builder {
        let env = [
            ("SECKILL_ADMIN_TOKEN", ADMIN_TOKEN),
            ("SECKILL_JWT_SECRET", JWT_SECRET),
            ("SECKILL_TEST_JWT_SECRET", TEST_JWT_SECRET),
            ("SECKILL_PAYMENT_SECRET", PAYMENT_SECRET),
            // So that a busy machine does not turn a `won` into a `pending`.
            ("SECKILL_VERDICT_WAIT", "30s"),
            // Tests poll and repeat as no person does. `with_default_limits` undoes these two.
            ("SECKILL_BUYER_BURST", "1000000"),
            ("SECKILL_LAPSE_LIMIT", "1000000"),
        ];
        let env = env
            .map(|(name, value)| (name.to_owned(), value.to_owned()))
            .into();
        Builder {
            seckill: 2,
            order: 2,
            env,
            own_servers: None,
            proxied: false,
        }
    }

    /// The first `seckill-svc`, with no token.
    pub fn public(&self) -> Api {
        self.seckill[0].api()
    }

    /// The first `seckill-svc`, with the admin token.
    pub fn admin(&self) -> Api {
        self.seckill[0].admin()
    }

    /// The first `order-svc`, with the admin token.
    pub fn shop(&self) -> Api {
        self.order[0].admin()
    }

    pub fn services(&self) -> impl Iterator<Item = &Service> {
        self.seckill.iter().chain(&self.order)
    }

    /// The servers, to kill, pause or restart. Needs [`Builder::own_servers`].
    pub fn servers(&self) -> &Servers {
        assert!(
            self.owns_servers,
            "other tests use these servers: ask for `own_servers()`"
        );
        &self.stack.servers
    }

    /// Every service's link to one server. Needs [`Builder::proxied`].
    pub fn link(&self, to: To) -> Link {
        Link::all(self.services().map(|service| service.link(to)))
    }

    /// Counts up, to spread buyers over instances and to give each sale its own SKU.
    pub(crate) fn next(&self) -> usize {
        self.turn.fetch_add(1, Ordering::Relaxed)
    }
}

impl Drop for TestApp {
    fn drop(&mut self) {
        if self.owns_servers && std::thread::panicking() {
            for server in self.stack.servers.all() {
                eprintln!("{}", server.log_tail());
            }
        }
    }
}

impl Builder {
    /// How many of each service. Either may be 0.
    pub fn instances(self, seckill: usize, order: usize) -> Self {
        Self {
            seckill,
            order,
            ..self
        }
    }

    /// A setting of every service. It may replace one of the harness's own, a server's URL too.
    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.env.insert(name.to_owned(), value.to_string());
        self
    }

    /// Leaves out a setting that the harness would give.
    pub fn without_env(mut self, name: &str) -> Self {
        self.env.remove(name);
        self
    }

    /// The limits on a buyer that a shop gets: a bucket, bans and the cap on lapses.
    pub fn with_default_limits(self) -> Self {
        self.without_env("SECKILL_BUYER_BURST")
            .without_env("SECKILL_LAPSE_LIMIT")
    }

    /// Servers that this test may kill. They take seconds to start: a [`Link`] is cheaper.
    pub fn own_servers(self) -> Self {
        self.own_servers_with(Config::default())
    }

    pub fn own_servers_with(self, config: Config) -> Self {
        Self {
            own_servers: Some(config),
            ..self
        }
    }

    /// Puts a proxy between each service and each server: see [`Link`].
    pub fn proxied(self) -> Self {
        Self {
            proxied: true,
            ..self
        }
    }

    /// Starts the services, and waits until all are ready.
    pub async fn start(self) -> TestApp {
        let app = self.prepare().await;
        join_all(app.services().map(Service::start)).await;
        if app.owns_servers {
            servers::rabbitmq::wait_until_queues_are_saved(&app.servers().rabbitmq).await;
        }
        app
    }

    /// All but starting the services, for tests of the start itself.
    pub async fn prepare(self) -> TestApp {
        static SHARED: OnceCell<Arc<Stack>> = OnceCell::const_new();
        allow_many_connections();
        let stack = match &self.own_servers {
            Some(config) => Stack::start(config).await,
            None => SHARED
                .get_or_init(async || Stack::start(&Config::default()).await)
                .await
                .clone(),
        };
        let namespace = format!("t{:012x}", rand::random::<u64>() >> 16);
        let (database_url, db) =
            stores::create_database(stack.servers.postgres.url(), &namespace).await;

        let mut env = Env::from([
            ("SECKILL_NAMESPACE".to_owned(), namespace.clone()),
            (To::Postgres.variable().to_owned(), database_url),
            (
                To::Redis.variable().to_owned(),
                stack.servers.redis.url().to_owned(),
            ),
            (
                To::RabbitMq.variable().to_owned(),
                stack.servers.rabbitmq.url().to_owned(),
            ),
        ]);
        env.extend(self.env);

        let services = |program: &str, count: usize| {
            let service = |index| {
                let log = stack
                    .home
                    .path()
                    .join(format!("{namespace}-{program}-{index}.log"));
                Service::new(program, log, env.clone(), self.proxied)
            };
            (0..count).map(service).collect()
        };
        TestApp {
            seckill: services("seckill-svc", self.seckill),
            order: services("order-svc", self.order),
            db,
            namespace,
            env,
            stack,
            owns_servers: self.own_servers.is_some(),
            turn: AtomicUsize::new(0),
        }
    }
}

impl Stack {
    async fn start(config: &Config) -> Arc<Self> {
        let home = Home::temporary().await.expect("a folder for the servers");
        let servers = Servers::start(&home, config)
            .await
            .expect("the servers start");
        Arc::new(Self { servers, home })
    }
}

/// A crowd needs more descriptors than the usual soft limit.
fn allow_many_connections() {
    let (_, hard) = getrlimit(Resource::RLIMIT_NOFILE).expect("the limit of open files");
    setrlimit(Resource::RLIMIT_NOFILE, hard, hard).expect("a higher limit of open files");
}
