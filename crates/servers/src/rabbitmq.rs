//! A private RabbitMQ node, and the Erlang port mapper that it needs.

use std::fs::{self, File};
use std::net::SocketAddr;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use crate::process::POLL;
use crate::server::Kind;
use crate::{Home, Port, Process, Server, programs, write_private};

/// Holds for every Erlang VM that the node starts, too. An epmd that Erlang started would be a
/// daemon, and outlive us.
const ERLANG_FLAGS: &str = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}";
/// RabbitMQ 3.10 pastes its folder's path into a shell command, and an open quote hangs its boot.
const SHELL_SIGNS: &str = "'\"`$\\;&|<>()\n";
const SAVE_WAIT: Duration = Duration::from_secs(10);

/// Starts a port mapper apart from the machine's own. The nodes of one cluster share one.
pub async fn start_epmd(home: &Home) -> Result<Arc<Server>> {
    let port = Port::reserve()?;
    let launch = home.launch("epmd", &programs::EPMD.find()?).args([
        "-address",
        "127.0.0.1",
        "-port",
        &port.number().to_string(),
    ]);
    let server = Server {
        process: Process::new("epmd", launch),
        kind: Kind::Epmd,
        url: format!("tcp://{}", port.address()),
        port,
        data: home.path().join("epmd"),
        home: home.clone(),
    };
    server.started().await.map(Arc::new)
}

/// Starts the node `{name}@localhost`, with `extra` lines of `rabbitmq.conf`.
pub async fn start(
    home: &Home,
    name: &str,
    epmd: &Arc<Server>,
    extra: &[String],
) -> Result<Server> {
    let (port, distribution) = (Port::reserve()?, Port::reserve()?);
    let password = home.password("rabbitmq")?;
    let room = home.room(name)?;
    ensure!(
        !room
            .to_string_lossy()
            .contains(|it| SHELL_SIGNS.contains(it)),
        "RabbitMQ cannot run in {}: choose a folder whose path has none of {}",
        home.path().display(),
        SHELL_SIGNS.trim_end()
    );
    let data = room.join("data");
    // A node killed in its first boot may leave tables that it cannot start from, and nothing else.
    let first_boot = room.join("first-boot");
    if !data.exists() {
        File::create(&first_boot)?;
    } else if first_boot.exists() {
        fs::remove_dir_all(&data)?;
    }
    let settings = format!(
        "listeners.tcp.1 = {}\n\
         distribution.listener.interface = 127.0.0.1\n\
         default_user = seckill\n\
         default_pass = {password}\n\
         log.console = true\n\
         log.console.use_colors = off\n\
         log.file = false\n\
         {}\n",
        port.address(),
        extra.join("\n"),
    );
    write_private(&room.join("rabbitmq.conf"), &settings)?;
    write_private(&room.join(".erlang.cookie"), &home.password("erlang")?)?;

    // Every file is named, so that nothing in /etc/rabbitmq applies.
    let launch = home
        .launch(name, &programs::RABBITMQ.find()?)
        .env("HOME", &room)
        .env("RABBITMQ_CONFIG_FILE", room.join("rabbitmq.conf"))
        .env("RABBITMQ_CONFIG_FILES", room.join("conf.d"))
        .env(
            "RABBITMQ_ADVANCED_CONFIG_FILE",
            room.join("advanced.config"),
        )
        .env("RABBITMQ_CONF_ENV_FILE", room.join("rabbitmq-env.conf"))
        .env(
            "RABBITMQ_ENABLED_PLUGINS_FILE",
            room.join("enabled_plugins"),
        )
        .env("RABBITMQ_MNESIA_BASE", &data)
        .env("RABBITMQ_LOG_BASE", &room)
        .env("RABBITMQ_NODENAME", format!("{name}@localhost"))
        .env("RABBITMQ_DIST_PORT", distribution.number().to_string())
        // It shares the machine: its schedulers neither spin nor pin themselves to cores.
        .env("RABBITMQ_SCHEDULER_BUSY_WAIT_THRESHOLD", "none")
        .env("RABBITMQ_SCHEDULER_BIND_TYPE", "u")
        .env("ERL_CRASH_DUMP", room.join("erl_crash.dump"))
        .env("ERL_EPMD_ADDRESS", "127.0.0.1")
        .env("ERL_EPMD_PORT", epmd.address().port().to_string())
        .env("ERL_AFLAGS", ERLANG_FLAGS);
    let server = Server {
        process: Process::new(name, launch),
        kind: Kind::RabbitMq {
            _distribution: distribution,
            _epmd: epmd.clone(),
        },
        url: format!("amqp://seckill:{password}@{}/%2f", port.address()),
        port,
        data,
        home: home.clone(),
    };
    server.start().await?;
    if first_boot.exists() {
        fs::remove_file(first_boot)?;
        File::open(room)?.sync_all()?;
    }
    Ok(server)
}

/// Waits until the node's quorum queues would survive `kill -9`. Older releases write a new queue's
/// name to disk half a second late, and a queue that lost it never elects a leader again.
pub async fn wait_until_queues_are_saved(server: &Server) {
    let deadline = Instant::now() + SAVE_WAIT;
    while !queues_are_saved(server.data()) && Instant::now() < deadline {
        tokio::time::sleep(POLL).await;
    }
}

/// Each queue has a folder in `NODE/quorum/NODE`, which `names.dets` must name.
fn queues_are_saved(data: &Path) -> bool {
    let folders = |of: &Path| {
        let entries = fs::read_dir(of).into_iter().flatten().flatten();
        entries.filter(|entry| entry.path().is_dir())
    };
    folders(data).all(|node| {
        let quorum = node.path().join("quorum").join(node.file_name());
        let names = fs::read(quorum.join("names.dets")).unwrap_or_default();
        let names = String::from_utf8_lossy(&names);
        folders(&quorum).all(|queue| names.contains(&*queue.file_name().to_string_lossy()))
    })
}

/// RabbitMQ opens its port as the last step of its boot. A connection alone proves nothing, though:
/// the socket of a node that was just killed still accepts one.
pub(crate) async fn answers(address: SocketAddr) -> bool {
    let greet = async {
        let mut stream = TcpStream::connect(address).await?;
        stream.write_all(b"AMQP\x00\x00\x09\x01").await?;
        stream.read_u8().await
    };
    greet.await.is_ok()
}
