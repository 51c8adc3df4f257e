use std::process::ExitCode;

use clap::Parser;
use order_svc::Settings;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[tokio::main]
async fn main() -> ExitCode {
    let settings = Settings::parse();
    common::service::run(&settings.shared, async |life| {
        order_svc::start(&settings, life).await
    })
    .await
}
