//! Just enough HTTP/1.1 to be a buyer. A full client would cost more per request than the server
//! spends on it, and the run would measure the client.

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use futures::FutureExt;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsConnector;
use tokio_rustls::rustls::{ClientConfig, pki_types::ServerName};
use url::{Position, Url};

const TIMEOUT: Duration = Duration::from_secs(40);
const MAX_REPLY_BYTES: usize = 64 << 10;

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

pub struct Endpoint {
    url: Url,
    host: String,
    addresses: Vec<SocketAddr>,
    tls: Option<(TlsConnector, ServerName<'static>)>,
}

impl Endpoint {
    pub async fn resolve(url: &Url) -> Result<Arc<Self>> {
        let name = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
        let port = url.port_or_known_default().unwrap_or_default();
        let addresses = tokio::net::lookup_host((name, port)).await;
        let addresses = addresses.with_context(|| format!("cannot find {name}"))?;
        let tls = if url.scheme() == "https" {
            let config = Arc::new(ClientConfig::with_platform_verifier()?);
            Some((config.into(), name.to_owned().try_into()?))
        } else {
            None
        };
        Ok(Arc::new(Self {
            url: url.clone(),
            host: url[Position::BeforeHost..Position::AfterPort].to_owned(),
            addresses: addresses.collect(),
            tls,
        }))
    }

    /// `path`, after the URL's own.
    pub fn path(&self, path: &str) -> String {
        format!("{}{path}", self.url.path().trim_end_matches('/'))
    }

    async fn open(&self) -> io::Result<Box<dyn Stream>> {
        let tcp = TcpStream::connect(&*self.addresses).await?;
        tcp.set_nodelay(true)?;
        Ok(match &self.tls {
            Some((connector, name)) => Box::new(connector.connect(name.clone(), tcp).await?),
            None => Box::new(tcp),
        })
    }
}

pub struct Response<'a> {
    pub status: u16,
    pub body: &'a [u8],
}

/// A keep-alive connection that opens again when it has been closed.
pub struct Connection {
    endpoint: Arc<Endpoint>,
    stream: Option<Box<dyn Stream>>,
    buffer: Vec<u8>,
}

impl Connection {
    pub fn new(endpoint: &Arc<Endpoint>) -> Self {
        Self {
            endpoint: endpoint.clone(),
            stream: None,
            buffer: Vec::with_capacity(1024),
        }
    }

    pub async fn opened(endpoint: &Arc<Endpoint>) -> Result<Self> {
        let stream = async { timeout(TIMEOUT, endpoint.open()).await? }.await;
        let stream = stream.with_context(|| format!("cannot connect to {}", endpoint.host))?;
        Ok(Self {
            stream: Some(stream),
            ..Self::new(endpoint)
        })
    }

    /// Sends one request, once. After an error, it may or may not have been carried out.
    pub async fn call(&mut self, method: &str, path: &str, token: &str) -> Result<Response<'_>> {
        self.buffer.clear();
        for part in [
            method,
            " ",
            path,
            " HTTP/1.1\r\nContent-Length: 0\r\nHost: ",
            &self.endpoint.host,
            "\r\nAuthorization: Bearer ",
            token,
            "\r\n\r\n",
        ] {
            self.buffer.extend_from_slice(part.as_bytes());
        }
        let head = timeout(TIMEOUT, self.exchange()).await;
        let head = head.ok().context("no reply within 40 s")??;
        Ok(Response {
            status: head.status,
            body: &self.buffer[head.body..head.end],
        })
    }

    /// Sends the buffer, and fills it with the response.
    async fn exchange(&mut self) -> Result<Head> {
        // A server closes a connection that is left idle, as at a low rate of arrivals.
        self.stream
            .take_if(|idle| idle.read(&mut [0]).now_or_never().is_some());
        // Put back only after a whole response, so that a late one is never taken for the next.
        let mut stream = match self.stream.take() {
            Some(stream) => stream,
            None => self.endpoint.open().await?,
        };
        stream.write_all(&self.buffer).await?;
        stream.flush().await?;
        self.buffer.clear();
        loop {
            let read = stream.read_buf(&mut self.buffer).await?;
            ensure!(read > 0, "the server closed the connection");
            ensure!(self.buffer.len() <= MAX_REPLY_BYTES, "a reply over 64 KiB");
            if let Some(head) = Head::parse(&self.buffer)?
                && head.end <= self.buffer.len()
            {
                self.stream = head.keep_alive.then_some(stream);
                return Ok(head);
            }
        }
    }
}

struct Head {
    status: u16,
    body: usize,
    end: usize,
    keep_alive: bool,
}

impl Head {
    fn parse(bytes: &[u8]) -> Result<Option<Self>> {
        let mut headers = [httparse::EMPTY_HEADER; 48];
        let mut response = httparse::Response::new(&mut headers);
        let httparse::Status::Complete(body) = response.parse(bytes)? else {
            return Ok(None);
        };
        let status = response.code.unwrap_or_default();
        let header = |name| {
            let mut headers = response.headers.iter();
            let found = headers.find(|header| header.name.eq_ignore_ascii_case(name))?;
            str::from_utf8(found.value).ok()
        };
        let Some(Ok(length)) = header("content-length").map(str::parse) else {
            bail!("HTTP {status} without a Content-Length");
        };
        Ok(Some(Self {
            status,
            body,
            end: body.saturating_add(length),
            keep_alive: !header("connection").is_some_and(|v| v.eq_ignore_ascii_case("close")),
        }))
    }
}
