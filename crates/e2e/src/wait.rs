//! Waiting on conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Only a failing test waits this long, so it can be generous enough for a busy machine.
pub const DEADLINE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(50);

/// `eventually("the order expires", async || ...).await`
pub async fn eventually(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let mut patience = Patience::new();
    while !holds().await {
        patience.wait(what).await;
    }
}

/// Waits for a value, and returns it.
pub async fn eventually_some<T>(what: &str, mut look: impl AsyncFnMut() -> Option<T>) -> T {
    let mut patience = Patience::new();
    loop {
        match look().await {
            Some(value) => return value,
            None => patience.wait(what).await,
        }
    }
}

/// Like [`eventually`], but a failure shows the last value seen.
pub async fn eventually_eq<T, E>(what: &str, expected: E, mut look: impl AsyncFnMut() -> T)
where
    T: PartialEq<E> + Debug,
    E: Debug,
{
    let mut patience = Patience::new();
    loop {
        let seen = look().await;
        if seen == expected {
            return;
        }
        patience
            .wait(&format!("{what} is {expected:?} (last seen: {seen:?})"))
            .await;
    }
}

/// The pause between two looks. Loops that must be `Send` use it in place of an async closure.
pub(crate) struct Patience(Instant);

impl Patience {
    pub(crate) fn new() -> Self {
        Self(Instant::now())
    }

    pub(crate) async fn wait(&mut self, what: &str) {
        assert!(
            self.0.elapsed() < DEADLINE,
            "gave up after {DEADLINE:?} waiting until {what}"
        );
        tokio::time::sleep(POLL).await;
    }
}
