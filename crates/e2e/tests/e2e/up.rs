//! `seckill up`, as its user runs it.

use std::collections::BTreeSet;
use std::fs;
use std::net::SocketAddr;
use std::os::unix::fs::{PermissionsExt, chown};
use std::path::{Path, PathBuf};
use std::process::Stdio;

use e2e::{Api, Buyer, DEADLINE, Sale, binary, eventually, eventually_eq, run, sign_token};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::{Pid, Uid, User};
use serde_json::{Value, json};
use servers::Home;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::{Child, Command};

fn up_command(program: &Path, dir: &Path) -> Command {
    let mut command = Command::new(program);
    let kept = |(name, _): &(String, String)| name == "PATH" || name == "SECKILL_SERVERS_PREFIX";
    command.env_clear().envs(std::env::vars().filter(kept));
    command
        .env("SECKILL_VERDICT_WAIT", "30s")
        .env("SECKILL_LOG", "error");
    command
        .args(["up", "--demo", "--json", "--listen", "127.0.0.1:0", "--dir"])
        .arg(dir);
    // Its own group, as a shell would give it.
    command.process_group(0).kill_on_drop(true);
    command
}

struct Up {
    child: Child,
    banner: Value,
    secrets: Value,
    api: Api,
}

impl Up {
    async fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
        let line = tokio::time::timeout(2 * DEADLINE, lines.next_line()).await;
        let Some(line) = line.expect("up gets ready").unwrap() else {
            panic!(
                "{}",
                String::from_utf8_lossy(&child.wait_with_output().await.unwrap().stderr)
            );
        };
        let banner: Value = serde_json::from_str(&line).unwrap();
        let record = Path::new(banner["dir"].as_str().unwrap()).join("local.json");
        let secrets = serde_json::from_slice(&fs::read(record).unwrap()).unwrap();
        let api = Api::new(banner["url"].as_str().unwrap());
        Self {
            child,
            banner,
            secrets,
            api,
        }
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.child.id().unwrap().cast_signed())
    }

    fn admin(&self) -> Api {
        self.api
            .bearer(self.secrets["admin_token"].as_str().unwrap())
    }

    fn buyer(&self, id: &str) -> Buyer {
        let claims = json!({"sub": id, "exp": e2e::now_ms() / 1000 + 3600});
        let token = sign_token(self.secrets["jwt_secret"].as_str().unwrap(), &claims);
        Buyer::new(id, &token, &self.api, &self.api)
    }

    async fn demo_items(&self) -> Vec<String> {
        let items = self
            .api
            .get("/currentSeckillSkus?skuIds=9001,9002")
            .await
            .expect("ok");
        items
            .as_array()
            .unwrap()
            .iter()
            .map(|item| item["killId"].as_str().unwrap().to_owned())
            .collect()
    }
}

/// A process and all its descendants.
fn family(pid: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{pid}/task"))
        .into_iter()
        .flatten()
        .flatten();
    let children: String = threads
        .flat_map(|thread| fs::read_to_string(thread.path().join("children")))
        .collect();
    let children = children
        .split_whitespace()
        .map(|child| Pid::from_raw(child.parse().unwrap()));
    children.flat_map(family).chain([pid]).collect()
}

/// The name of a process that is alive, and no zombie.
fn living_name(pid: &Pid) -> Option<String> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    let (name, rest) = stat.split_once('(')?.1.rsplit_once(") ")?;
    (!rest.starts_with('Z')).then(|| name.to_owned())
}

async fn expect_all_gone(processes: &[Pid]) {
    let living = async || processes.iter().filter_map(living_name).collect::<Vec<_>>();
    eventually_eq("the list of processes left", Vec::<String>::new(), living).await;
}

/// Every TCP address that these processes listen on.
fn listeners(processes: &[Pid]) -> Vec<SocketAddr> {
    let files = processes
        .iter()
        .flat_map(|pid| fs::read_dir(format!("/proc/{pid}/fd")))
        .flatten()
        .flatten();
    let sockets: BTreeSet<PathBuf> = files.flat_map(|file| fs::read_link(file.path())).collect();
    let tables = ["tcp", "tcp6"]
        .map(|table| fs::read_to_string(format!("/proc/net/{table}")).unwrap_or_default())
        .concat();
    let rows = tables
        .lines()
        .map(|row| row.split_whitespace().collect::<Vec<_>>());
    let ours = rows.filter(|row| {
        row[3] == "0A" && sockets.contains(Path::new(&format!("socket:[{}]", row[9])))
    });
    ours.map(|row| kernel_address(row[1])).collect()
}

/// The kernel prints an address as 32-bit words in the machine's byte order.
fn kernel_address(text: &str) -> SocketAddr {
    let (ip, port) = text.split_once(':').unwrap();
    let word = |at| {
        u32::from_str_radix(&ip[at..at + 8], 16)
            .unwrap()
            .to_ne_bytes()
    };
    let bytes: Vec<u8> = (0..ip.len()).step_by(8).flat_map(word).collect();
    let port = u16::from_str_radix(port, 16).unwrap();
    match <[u8; 4]>::try_from(bytes.as_slice()) {
        Ok(v4) => (v4, port).into(),
        Err(_) => (<[u8; 16]>::try_from(bytes).unwrap(), port).into(),
    }
}

#[tokio::test]
async fn it_sells_on_loopback_and_ctrl_c_leaves_nothing() {
    // Only its owner can enter the folder above, as with /root.
    let scratch = Home::temporary().await.unwrap();
    fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o700)).unwrap();
    let dir = scratch.path().join("shop data");
    let mut up = Up::start(&mut up_command(&binary("seckill"), &dir)).await;

    let sale = Sale::read(&up.admin(), &up.demo_items().await[0]).await;
    up.buyer("ann").kill(&sale).await.expect("won");

    let pasted = up.banner["loadCommand"]
        .as_str()
        .unwrap()
        .replace("--buyers 100000 --stock 1000", "--buyers 300 --stock 20");
    run(Command::new("/bin/sh").env_clear().args(["-c", &pasted]))
        .await
        .success();

    let second = run(&mut up_command(&binary("seckill"), &dir)).await;
    assert!(
        second.failure().contains("in use by another `seckill up`"),
        "{second:?}"
    );

    for secret in [
        "local.json",
        "settings.env",
        "redis.password",
        "rabbitmq.password",
        "postgres.password",
    ] {
        assert_eq!(
            fs::metadata(dir.join(secret)).unwrap().permissions().mode() & 0o777,
            0o600,
            "{secret}"
        );
    }

    let processes = family(up.pid());
    let listeners = listeners(&processes);
    assert!(
        listeners.iter().all(|address| address.ip().is_loopback()),
        "{listeners:?}"
    );
    // Root in a container may not look into Postgres's processes, which are another user's.
    assert!(
        listeners.len() >= 5,
        "HTTP, Redis, AMQP, Erlang's and epmd's: {listeners:?}"
    );

    killpg(up.pid(), Signal::SIGINT).unwrap();
    assert!(up.child.wait().await.unwrap().success());
    expect_all_gone(&processes).await;
    assert!(
        fs::read_to_string(dir.join("postgres.log"))
            .unwrap()
            .contains("database system is shut down")
    );
}

#[tokio::test]
async fn an_ordinary_user_keeps_the_data_through_crashes() {
    let scratch = Home::temporary().await.unwrap();
    let dir = scratch.path().join("data");
    let mut command = up_command(&binary("seckill"), &dir);
    if Uid::effective().is_root() {
        // The checkout may be out of another user's reach.
        let (user, program) = (
            User::from_name("nobody").unwrap().unwrap(),
            scratch.path().join("seckill"),
        );
        run(Command::new("cp").args([&binary("seckill"), &program]))
            .await
            .success();
        chown(scratch.path(), Some(user.uid.as_raw()), None).unwrap();
        command = up_command(&program, &dir);
        command.uid(user.uid.as_raw()).gid(user.gid.as_raw());
    }

    let mut up = Up::start(&mut command).await;
    let items = up.demo_items().await;
    let sale = Sale::read(&up.admin(), &items[0]).await;
    let order = up.buyer("ann").kill(&sale).await.expect("won");
    let (processes, secrets) = (family(up.pid()), up.secrets.clone());
    up.child.kill().await.unwrap();
    expect_all_gone(&processes).await;

    let up = Up::start(&mut command).await;
    assert!(up.api.get("/").await.text.contains("Demo shop"));
    assert_eq!(up.secrets["admin_token"], secrets["admin_token"]);
    eventually_eq("the demo sale", items, async || up.demo_items().await).await;
    up.buyer("ann").get_order(&order).await.expect("ok");
    let repeat = up
        .buyer("ann")
        .kill_until_decided(&sale)
        .await
        .expect("already_bought");
    assert_eq!(repeat["orderSn"], order["orderSn"]);

    let is_redis = |pid: &Pid| {
        living_name(pid).is_some_and(|name| name == "redis-server" || name == "valkey-server")
    };
    let redis = family(up.pid()).into_iter().find(is_redis).unwrap();
    kill(redis, Signal::SIGKILL).unwrap();
    eventually("Redis is started again", async || {
        family(up.pid())
            .iter()
            .any(|pid| *pid != redis && is_redis(pid))
    })
    .await;
    let bought = up.buyer("bob").kill_until_decided(&sale).await;
    assert!(bought.data()["orderSn"].is_string(), "{bought:?}");
}

#[tokio::test]
async fn a_bad_setting_is_named_before_any_server_starts() {
    let scratch = Home::temporary().await.unwrap();
    let dir = scratch.path().join("data");
    for (variable, value) in [
        ("SECKILL_PAY_WINDOW", "soon"),
        ("SECKILL_ADMIN_TOKEN", "hunter2"),
        ("SECKILL_SERVERS_PREFIX", "/no/such/prefix"),
    ] {
        let refused = run(up_command(&binary("seckill"), &dir).env(variable, value)).await;
        assert!(refused.failure().contains(variable), "{refused:?}");
        assert!(!refused.stderr.contains("hunter2"));
    }
    assert!(!dir.join("redis").exists());
}

#[tokio::test]
async fn a_folder_that_rabbitmq_cannot_run_in_is_refused() {
    let scratch = Home::temporary().await.unwrap();
    let dir = scratch.path().join("the shop's data");
    let refused = run(&mut up_command(&binary("seckill"), &dir)).await;
    assert!(refused.failure().contains("choose a folder"), "{refused:?}");
}
