//! Programs that stand on the shop's side of the API.

use std::ffi::OsString;

use servers::{Launch, Port, Process};

use crate::{Api, TestApp, binary};

/// A running program, which ends when this is dropped.
pub struct Shop {
    pub api: Api,
    _process: Process,
    _port: Port,
}

impl TestApp {
    /// `seckill demo`, against this app.
    pub async fn demo_shop(&self) -> Shop {
        let urls = [
            ("SECKILL_URL", self.seckill[0].url()),
            ("SECKILL_ORDER_URL", self.order[0].url()),
        ];
        self.shop_program("seckill", &["demo"], &urls).await
    }

    /// A program that takes `--listen`, with this app's settings and `env`.
    pub async fn shop_program(&self, program: &str, args: &[&str], env: &[(&str, &str)]) -> Shop {
        let port = Port::reserve().expect("a port");
        let log = format!("{}-{program}.log", self.namespace);
        let mut launch = Launch::new(&binary(program), self.stack.home.path().join(log))
            .args(args)
            .args([format!("--listen={}", port.address())]);
        let own = (self.env.iter()).map(|(name, value)| (name.as_str(), value.as_str()));
        let env = own.chain(env.iter().copied());
        (launch.env).extend(env.map(|(name, value)| (OsString::from(name), value.into())));

        let process = Process::new(program, launch);
        process.spawn().expect("the program runs");
        let api = Api::new(&format!("http://{}", port.address()));
        let ready = process.wait_until(|| async { api.get("/healthz").await.status != 0 });
        ready.await.expect("the program gets ready");
        Shop {
            api,
            _process: process,
            _port: port,
        }
    }
}
