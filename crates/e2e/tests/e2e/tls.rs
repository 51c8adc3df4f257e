//! TLS and passwords to all three servers, in every form of URL.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};

use e2e::topology::{Certificates, ask};
use e2e::{Service, TestApp, To, eventually};
use reqwest::Url;
use servers::{Config, Home, Port, Server, redis};

fn redis_settings(tls: &Certificates, port: &Port) -> String {
    format!(
        "tls-port {}\ntls-cert-file {:?}\ntls-key-file {:?}\ntls-ca-cert-file {:?}\n\
         tls-auth-clients no\ntls-replication yes",
        port.number(),
        tls.certificate,
        tls.key,
        tls.authority,
    )
}

fn rabbitmq_settings(tls: &Certificates, port: &Port) -> String {
    format!(
        "listeners.ssl.1 = {}\nssl_options.certfile = {}\nssl_options.keyfile = {}\n\
         ssl_options.verify = verify_none\nssl_options.fail_if_no_peer_cert = false",
        port.address(),
        tls.certificate.display(),
        tls.key.display(),
    )
}

/// Postgres takes only a key that its own user owns, so this comes after its start.
async fn turn_on_postgres_tls(app: &TestApp, tls: &Certificates) {
    let data = app.servers().postgres.data();
    for (file, name) in [(&tls.certificate, "server.crt"), (&tls.key, "server.key")] {
        fs::copy(file, data.join(name)).unwrap();
        chown(
            data.join(name),
            Some(fs::metadata(data).unwrap().uid()),
            None,
        )
        .unwrap();
    }
    app.execute("ALTER SYSTEM SET ssl = on").await;
    app.execute("SELECT pg_reload_conf()").await;
    let on = "SELECT count(*) FROM pg_settings WHERE name = 'ssl' AND setting = 'on'";
    eventually("Postgres offers TLS", async || app.count(on).await == 1).await;
}

fn password(server: &Server) -> String {
    Url::parse(server.url())
        .unwrap()
        .password()
        .unwrap()
        .to_owned()
}

/// Runs a service with one wrong setting until it has logged `cause`.
async fn expect_complaint(service: &Service, cause: &str) {
    let before = service.log().len();
    service.spawn().unwrap();
    eventually(&format!("the log says {cause}"), async || {
        service.log()[before..].contains(cause)
    })
    .await;
    service.kill().await;
}

#[tokio::test]
async fn a_sale_runs_over_tls_and_a_wrong_certificate_or_password_is_named() {
    let tls = Certificates::new().await;
    let [single, sentinel, cluster, bus, amqps, nobody] =
        [(); 6].map(|()| Port::reserve().unwrap());
    let config = Config {
        redis: vec![redis_settings(&tls, &single)],
        rabbitmq: vec![rabbitmq_settings(&tls, &amqps)],
    };
    let app = TestApp::builder()
        .instances(1, 1)
        .own_servers_with(config)
        .prepare()
        .await;
    turn_on_postgres_tls(&app, &tls).await;
    let [redis_password, amqp_password, postgres_password] = app.servers().all().map(password);

    let home = Home::temporary().await.unwrap();
    let own_password = home.password("redis").unwrap();
    let watch = format!(
        "sentinel monitor sale 127.0.0.1 {} 1\nsentinel auth-pass sale {redis_password}",
        single.number()
    );
    let _sentinel =
        redis::start_sentinel(&home, "sentinel", &[redis_settings(&tls, &sentinel), watch])
            .await
            .unwrap();
    let alone = format!(
        "cluster-enabled yes\ntls-cluster yes\ncluster-announce-ip 127.0.0.1\ncluster-port {}",
        bus.number()
    );
    let node = redis::start(&home, "node", &[redis_settings(&tls, &cluster), alone])
        .await
        .unwrap();
    ask::<()>(&node, ("CLUSTER", "ADDSLOTSRANGE", 0, 16_383)).await;
    eventually("the cluster is up", async || {
        let info: String = ask(&node, ("CLUSTER", "INFO")).await;
        info.contains("cluster_state:ok")
    })
    .await;

    // In each list, the first host is down.
    let [single, sentinel, cluster, amqps, nobody] =
        [&single, &sentinel, &cluster, &amqps, &nobody].map(Port::address);
    let redis_urls = [
        format!("rediss+cluster://:{own_password}@{nobody},{cluster}"),
        format!(
            "rediss+sentinel://:{redis_password}@{nobody},{sentinel}/sale?sentinel_password={own_password}"
        ),
        format!("rediss://:{redis_password}@{single}"),
    ];
    let amqp_url = format!("amqps://seckill:{amqp_password}@{nobody},{amqps}");
    let authority = tls.authority.to_str().unwrap();
    let verified = format!("sslmode=verify-full&sslrootcert={authority}");
    let database_url = app.env[To::Postgres.variable()].replace("sslmode=disable", &verified);
    for service in app.services() {
        service.set_env("SSL_CERT_FILE", authority);
        service.set_env(To::RabbitMq.variable(), &amqp_url);
        service.set_env(To::Postgres.variable(), &database_url);
    }
    let front = &app.seckill[0];
    app.order[0].start().await;
    for url in &redis_urls {
        front.set_env(To::Redis.variable(), url);
        front.start().await;
        let sale = app.sale(3).await;
        app.crowd(&sale, 8)
            .await
            .expect(&[("won", 3), ("sold_out", 5)]);
        front.kill().await;
    }

    let [_, _, redis_url] = &redis_urls;
    let amqp_url = amqp_url.replace(&format!("{nobody},"), "");
    let other = Certificates::new().await;
    let other = other.authority.to_str().unwrap();
    let wrong = "not-the-password";
    // The certificate names 127.0.0.1 alone.
    let misnamed = |url: &str| url.replace("127.0.0.1", "localhost");
    for (to, url, wrong_url, cause) in [
        (
            To::Redis,
            redis_url,
            misnamed(redis_url),
            "invalid peer certificate",
        ),
        (
            To::Redis,
            redis_url,
            redis_url.replace(&redis_password, wrong),
            "WRONGPASS",
        ),
        (
            To::RabbitMq,
            &amqp_url,
            misnamed(&amqp_url),
            "invalid peer certificate",
        ),
        (
            To::RabbitMq,
            &amqp_url,
            amqp_url.replace(&amqp_password, wrong),
            "ACCESS_REFUSED",
        ),
        (
            To::Postgres,
            &database_url,
            database_url.replace(authority, other),
            "invalid peer certificate",
        ),
        (
            To::Postgres,
            &database_url,
            database_url.replace(&postgres_password, wrong),
            "authentication failed",
        ),
    ] {
        front.set_env(to.variable(), &wrong_url);
        expect_complaint(front, cause).await;
        front.set_env(to.variable(), url);
    }
    let log = front.log();
    for secret in [
        wrong,
        &redis_password,
        &amqp_password,
        &postgres_password,
        &own_password,
    ] {
        assert!(!log.contains(secret), "{log}");
    }
}
