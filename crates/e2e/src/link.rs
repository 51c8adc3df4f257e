//! TCP proxies that a test breaks and mends.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use reqwest::Url;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{ReadHalf, WriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::AbortHandle;
use tokio::time::Instant;

const CHUNK_BYTES: usize = 16 * 1024;
/// Past this many chunks in one direction, the sender is made to wait.
const CHUNKS_IN_FLIGHT: usize = 4096;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum To {
    Redis,
    RabbitMq,
    Postgres,
}

impl To {
    pub const ALL: [Self; 3] = [Self::Redis, Self::RabbitMq, Self::Postgres];

    /// The setting that holds this server's URL.
    pub fn variable(self) -> &'static str {
        match self {
            Self::Redis => "SECKILL_REDIS_URL",
            Self::RabbitMq => "SECKILL_AMQP_URL",
            Self::Postgres => "SECKILL_DATABASE_URL",
        }
    }
}

/// The way to a server, through one proxy or several. Each fault lasts until [`Link::restore`].
#[derive(Clone)]
pub struct Link(Vec<Arc<Proxy>>);

impl Link {
    /// A new proxy before the server at `url`, and the URL that goes through it.
    pub fn before(url: &str) -> (Self, String) {
        let mut url = Url::parse(url).expect("a URL");
        let server = url.socket_addrs(|| None).expect("a URL with a port")[0];
        let (proxy, address) = Proxy::start(server);
        url.set_port(Some(address.port()))
            .expect("a URL with a host");
        (Self(vec![Arc::new(proxy)]), url.into())
    }

    pub fn all(links: impl IntoIterator<Item = Self>) -> Self {
        Self(links.into_iter().flat_map(|link| link.0).collect())
    }

    /// Closes every connection, and each new one at once. Bytes that were held are lost.
    pub fn cut(&self) {
        self.change(|state| {
            state.cut = true;
            state.drops += 1;
        });
    }

    /// Silence both ways. What is sent meanwhile arrives on `restore`, even if its sender has gone.
    pub fn hold(&self) {
        self.change(|state| state.held = [true; 2]);
    }

    /// The server gets the requests and acts on them, but its replies are held.
    pub fn hold_replies(&self) {
        self.change(|state| state.held[Way::Replies as usize] = true);
    }

    /// Adds this much latency each way.
    pub fn delay(&self, delay: Duration) {
        self.change(|state| state.delay = delay);
    }

    /// Closes the connections that are open, as a server does with idle ones. New ones work.
    pub fn drop_connections(&self) {
        self.change(|state| state.drops += 1);
    }

    /// The open connections go silent for good, as when a firewall forgets them. New ones work.
    pub fn forget_connections(&self) {
        self.change(|state| state.forgets += 1);
    }

    /// Ends a cut, a hold or a delay.
    pub fn restore(&self) {
        self.change(|state| {
            *state = State {
                drops: state.drops,
                forgets: state.forgets,
                ..State::default()
            }
        });
    }

    /// How many connections have been let through so far.
    pub fn connections_made(&self) -> usize {
        self.0
            .iter()
            .map(|proxy| proxy.traffic.connections.load(Ordering::Relaxed))
            .sum()
    }

    /// Copies what clients send from now on.
    pub fn tap(&self) -> Arc<Tap> {
        let tap = Arc::default();
        for proxy in &self.0 {
            *proxy.traffic.tap.lock().expect("the tap") = Arc::downgrade(&tap);
        }
        tap
    }

    fn change(&self, change: impl Fn(&mut State)) {
        for proxy in &self.0 {
            proxy.state.send_modify(&change);
        }
    }
}

#[derive(Default)]
pub struct Tap(Mutex<Vec<Vec<u8>>>);

impl Tap {
    /// As they were read, from any connection.
    pub fn chunks(&self) -> Vec<Vec<u8>> {
        self.0.lock().expect("the chunks").clone()
    }
}

#[derive(Default)]
struct Traffic {
    connections: AtomicUsize,
    tap: Mutex<Weak<Tap>>,
}

impl Traffic {
    fn note(&self, request: &[u8]) {
        if let Some(tap) = self.tap.lock().expect("the tap").upgrade() {
            tap.0.lock().expect("the chunks").push(request.to_vec());
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Requests,
    Replies,
}

#[derive(Clone, Copy, Default)]
struct State {
    cut: bool,
    held: [bool; 2],
    delay: Duration,
    /// A connection is dropped, or forgotten, once the count differs from that at its start.
    drops: u64,
    forgets: u64,
}

struct Proxy {
    state: watch::Sender<State>,
    traffic: Arc<Traffic>,
    accepting: AbortHandle,
}

impl Proxy {
    fn start(server: SocketAddr) -> (Self, SocketAddr) {
        let listener = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).expect("a port");
        listener
            .set_nonblocking(true)
            .expect("a non-blocking listener");
        let address = listener.local_addr().expect("an address");
        let listener = TcpListener::from_std(listener).expect("a listener");
        let (state, watched) = watch::channel(State::default());
        let traffic = Arc::<Traffic>::default();
        let counter = traffic.clone();
        let accepting = tokio::spawn(async move {
            while let Ok((client, _)) = listener.accept().await {
                let at_start = *watched.borrow();
                if !at_start.cut {
                    counter.connections.fetch_add(1, Ordering::Relaxed);
                    let relay = Relay {
                        state: watched.clone(),
                        at_start,
                        traffic: counter.clone(),
                    };
                    tokio::spawn(relay.run(client, server));
                }
            }
        });
        (
            Self {
                state,
                traffic,
                accepting: accepting.abort_handle(),
            },
            address,
        )
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.accepting.abort();
    }
}

/// One connection through a proxy.
struct Relay {
    state: watch::Receiver<State>,
    at_start: State,
    traffic: Arc<Traffic>,
}

impl Relay {
    async fn run(self, mut client: TcpStream, server: SocketAddr) -> std::io::Result<()> {
        let mut server = TcpStream::connect(server).await?;
        client.set_nodelay(true)?;
        server.set_nodelay(true)?;
        let (from_client, to_client) = client.split();
        let (from_server, to_server) = server.split();
        let both_ways = async {
            tokio::join!(
                self.carry(Way::Requests, from_client, to_server),
                self.carry(Way::Replies, from_server, to_client),
            )
        };
        // A drop comes first, so that nothing held slips through when a restore follows at once.
        tokio::select! {
            biased;
            () = self.until(|state| state.drops != self.at_start.drops) => {}
            _ = both_ways => {}
        }
        Ok(())
    }

    async fn carry(&self, way: Way, mut from: ReadHalf<'_>, mut to: WriteHalf<'_>) {
        let (queue, mut queued) = mpsc::channel::<(Instant, Vec<u8>)>(CHUNKS_IN_FLIGHT);
        let read = async move {
            let mut buffer = vec![0; CHUNK_BYTES];
            while let Ok(length @ 1..) = from.read(&mut buffer).await {
                if way == Way::Requests {
                    self.traffic.note(&buffer[..length]);
                }
                if queue
                    .send((Instant::now(), buffer[..length].to_vec()))
                    .await
                    .is_err()
                {
                    break;
                }
            }
        };
        let open =
            |state: &State| !state.held[way as usize] && state.forgets == self.at_start.forgets;
        let write = async move {
            while let Some((read_at, chunk)) = queued.recv().await {
                let delay = self.state.borrow().delay;
                if !delay.is_zero() {
                    tokio::time::sleep_until(read_at + delay).await;
                }
                self.until(open).await;
                if to.write_all(&chunk).await.is_err() {
                    return;
                }
            }
            self.until(open).await;
            let _ = to.shutdown().await;
        };
        tokio::join!(read, write);
    }

    /// Also returns once the proxy is gone.
    async fn until(&self, holds: impl Fn(&State) -> bool) {
        let _ = self.state.clone().wait_for(holds).await;
    }
}
