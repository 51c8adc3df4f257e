//! The part of `scripts/test-compose` that needs the fault run's checker.

use std::path::Path;

use e2e::chaos::{Site, Trial};
use e2e::{ADMIN_TOKEN, Api, JWT_SECRET, PAYMENT_SECRET};
use tokio::process::Command;

const PASSWORD: &str = "password-of-the-compose-test";

async fn shell(folder: &Path, line: &str) -> String {
    let mut bash = Command::new("bash");
    let output = bash.args(["-ec", line]).current_dir(folder).output();
    let output = output.await.unwrap();
    assert!(output.status.success(), "{line}: {output:?}");
    String::from_utf8(output.stdout).unwrap().trim().to_owned()
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
#[ignore = "needs the containers of scripts/test-compose"]
async fn a_rolling_restart_fails_no_request() {
    let folder = std::env::var("COMPOSE_FOLDER").expect("run by scripts/test-compose");
    let run = async |line: &str| shell(folder.as_ref(), line).await;
    let settings = format!(
        "POSTGRES_PASSWORD={PASSWORD}\n\
         SECKILL_ADMIN_TOKEN={ADMIN_TOKEN}\n\
         SECKILL_JWT_SECRET={JWT_SECRET}\n\
         SECKILL_PAYMENT_SECRET={PAYMENT_SECRET}\n\
         SECKILL_PAY_WINDOW=3s\n\
         SECKILL_PAY_GRACE=1s\n\
         SECKILL_VERDICT_WAIT=10s\n"
    );
    std::fs::write(Path::new(&folder).join(".env"), settings).unwrap();
    run("docker compose up --wait --wait-timeout 300").await;

    let port = async |port: u16| {
        let address = run(&format!("docker compose port nginx {port}")).await;
        Api::new(&format!("http://{address}"))
    };
    let (public, admin) = (port(8080).await, port(8081).await.bearer(ADMIN_TOKEN));
    let postgres = run("docker compose exec -T postgres hostname -i").await;
    let database = format!("postgres://seckill:{PASSWORD}@{postgres}/seckill");
    let site = Site {
        seckill: vec![public.clone()],
        order: vec![public],
        shop: admin.clone(),
        admin,
        db: sqlx::PgPool::connect(&database).await.unwrap(),
    };

    let containers = "docker compose ps --quiet seckill-svc order-svc";
    let before = run(containers).await;
    let trial = Trial::start(site, 1).await;
    trial.wait_for_wins(20).await;
    run("deploy/rolling-restart").await;
    trial.wait_for_wins(20).await;
    let history = trial.history();
    trial.finish().await.assert_promises_kept();

    let after = run(containers).await;
    assert_eq!(after.lines().count(), 3);
    assert!(before.lines().all(|old| !after.contains(old)));
    println!("{} calls: {:?}", history.0.len(), history.tally());
    for failure in ["no_reply", "unavailable"] {
        assert_eq!(history.count(failure), 0, "{failure}");
    }
    // From `/kill/result` it is no failure: a buyer who hung up may ask before the verdict.
    assert_eq!(history.tally()["kill"].get("pending"), None);
}
