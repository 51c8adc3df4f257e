use std::process::ExitCode;

use clap::Parser;
use seckill_svc::Settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Settings::parse();
    common::service::run(&settings.shared, async |life| {
        seckill_svc::start(&settings, life).await
    })
    .await
}
