//! The fault run. `scripts/chaos` runs it long.

use e2e::TestApp;
use e2e::chaos::{Act, Evidence, Faults, Promise, Site, Status, Trial};

use crate::outages::wait_for_clean_audit;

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

#[tokio::test]
async fn the_checker_finds_each_kind_of_damage() {
    let app = TestApp::builder().instances(1, 1).start().await;
    let trial = Trial::start(Site::of(&app), 1).await;
    trial.wait_for_wins(10).await;
    let sound = trial.finish().await;
    sound.assert_promises_kept();

    let paid = |order: &e2e::chaos::Order| order.status == Status::Paid;
    let place = sound.ledger.orders.iter().rposition(paid).unwrap();
    let order = &sound.ledger.orders[place];
    let finds = |promise: Promise, damage: &dyn Fn(&mut Evidence)| {
        let mut evidence = sound.clone();
        damage(&mut evidence);
        let found = evidence.violations();
        let named = found.iter().any(|violation| violation.promise == promise);
        assert!(named, "{promise:?} is not among {found:?}");
    };
    finds(Promise::NeverOversold, &|it| {
        it.ledger.items.get_mut(&order.kill_id).unwrap().total -= 1;
    });
    finds(Promise::AWinIsAnOrder, &|it| {
        it.ledger.orders.remove(place);
    });
    finds(Promise::AWinIsAnOrder, &|it| {
        it.ledger.orders[place].status = Status::Cancelled;
    });
    finds(Promise::OneOrderOnTheTermsShown, &|it| {
        it.ledger.orders.push(order.clone());
    });
    finds(Promise::OneOrderOnTheTermsShown, &|it| {
        it.ledger.orders[place].price += 1;
    });
    finds(Promise::RefusalsAreFinal, &|it| {
        for call in &mut it.history.0 {
            if call.buyer == order.buyer && matches!(call.act, Act::Kill { .. }) {
                call.reason = "unavailable".to_owned();
            }
        }
    });
    finds(Promise::MoneyIsNeverDropped, &|it| {
        (it.ledger.payments).retain(|_, payment| payment.order_sn != order.order_sn);
    });
    finds(Promise::MoneyIsNeverDropped, &|it| {
        it.ledger.orders[place].status = Status::Expired;
    });
}
