//! The fault run. `scripts/chaos` runs it long.

use e2e::TestApp;
use e2e::chaos::{Faults, Site, Trial};

use crate::fragile::wait_for_clean_audit;

/// The promises are checked, and new sales made, after this many faults.
const FAULTS_A_TRIAL: u64 = 40;

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| {
        text.parse()
            .unwrap_or_else(|_| panic!("{name} must be a whole number"))
    })
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn the_promises_hold_through_random_faults() {
    let (seed, count) = (setting("CHAOS_SEED", 1), setting("CHAOS_FAULTS", 16));
    println!("seed {seed}, {count} faults");
    let app = TestApp::builder()
        .own_servers()
        .proxied()
        .without_env("SECKILL_VERDICT_WAIT")
        .env("SECKILL_PAY_WINDOW", "2s")
        .env("SECKILL_PAY_GRACE", "300ms")
        .start()
        .await;
    let mut faults = Faults::new(&app, seed);
    let mut done = 0;
    while done < count {
        let share = FAULTS_A_TRIAL.min(count - done);
        let trial = Trial::start_in_all_modes(Site::of(&app), seed.wrapping_add(done)).await;
        faults.inflict(share as usize, &trial).await;
        let evidence = trial.finish().await;
        println!("{:?}", evidence.history.tally());
        evidence.assert_promises_kept();
        wait_for_clean_audit(&app).await;
        done += share;
        println!(
            "{done} faults and no violation; this trial had {} calls and {} orders",
            evidence.history.0.len(),
            evidence.ledger.orders.len()
        );
    }
}
