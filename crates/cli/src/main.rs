use std::process::ExitCode;

use clap::{Parser, Subcommand};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Run, load and look after flash sales.
#[derive(Parser)]
#[command(version)]
struct Cli {
    #[command(subcommand)]
    command: Command,

    /// Print JSON, for programs to read
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Serve the demo shop, against services that run already
    Demo(Box<seckill::demo::Args>),
    /// Run private Redis, RabbitMQ and Postgres, and both services on one address
    Up(Box<seckill::up::Args>),
    /// Print buyer tokens, one a line, for wrk, k6 or JMeter
    Token(Box<seckill::token::Args>),
    /// Send a crowd at a fresh test session, then check every win against the ledger
    Load(Box<seckill::load::Args>),
    /// Check every promise across Redis and Postgres; fails if it finds a problem
    Audit(Box<seckill::audit::Args>),
    /// Create sales from a CSV or xlsx file, one row per item
    Import(Box<seckill::import::Args>),
    /// Write a session's orders, or a day's payments, as CSV
    Export(Box<seckill::export::Args>),
    /// Recompute a lottery's draw from what is public
    VerifyDraw(Box<seckill::verify_draw::Args>),
}

#[tokio::main]
async fn main() -> ExitCode {
    let Cli { command, json } = Cli::parse();
    let result = match command {
        Command::Demo(args) => seckill::demo::run(*args).await,
        Command::Up(args) => seckill::up::run(*args, json).await,
        Command::Token(args) => seckill::token::run(*args, json),
        Command::Import(args) => seckill::import::run(*args, json).await,
        Command::Export(args) => seckill::export::run(*args, json).await,
        Command::Load(args) => seckill::load::run(*args, json).await,
        Command::Audit(args) => seckill::audit::run(*args, json).await,
        Command::VerifyDraw(args) => seckill::verify_draw::run(*args, json).await,
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
