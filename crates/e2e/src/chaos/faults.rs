//! Faults drawn at random. They come from a shuffled deck, so a long run has every kind.

use std::collections::HashMap;
use std::time::Duration;

use futures::future::join_all;
use rand::rngs::StdRng;
use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use servers::{Backup, Process, Server};
use tokio::time::sleep;

use super::Trial;
use crate::{Link, Service, TestApp, To};

const MOST_AT_ONCE: usize = 4;

/// An instance is named by its place in [`TestApp::services`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
enum Target {
    Instance(usize),
    Server(To),
}

#[derive(Clone, Copy, Debug)]
enum Fault {
    Kill(Target),
    Pause(Target),
    Terminate(usize),
    FlushRedis,
    /// Redis restarts from the files that it had when this fault began.
    RewindRedis,
    /// The same, with the files that it had when the trial began.
    RewindRedisFar,
    /// The link of one instance, or of all.
    Link(Option<usize>, To, Harm),
}

#[derive(Clone, Copy, Debug)]
enum Harm {
    Cut,
    Hold,
    HoldReplies,
    /// The server acts, and its replies never arrive.
    LoseReplies,
    Delay(Duration),
    Forget,
}

impl Fault {
    /// Faults with the same subject take turns.
    fn subject(self) -> (Target, bool) {
        match self {
            Self::Kill(target) | Self::Pause(target) => (target, false),
            Self::Terminate(instance) => (Target::Instance(instance), false),
            Self::Link(_, to, _) => (Target::Server(to), true),
            _ => (Target::Server(To::Redis), false),
        }
    }
}

#[derive(Debug)]
struct Blow {
    fault: Fault,
    after: Duration,
    lasts: Duration,
}

/// Needs an app with `own_servers()` and `proxied()`.
pub struct Faults<'a> {
    app: &'a TestApp,
    dice: StdRng,
    deck: Vec<Fault>,
}

impl<'a> Faults<'a> {
    pub fn new(app: &'a TestApp, seed: u64) -> Self {
        Self {
            app,
            dice: StdRng::seed_from_u64(seed),
            deck: Vec::new(),
        }
    }

    /// Inflicts `count` faults, a few at a time, and prints each. All are mended on return.
    pub async fn inflict(&mut self, count: usize, trial: &Trial) {
        let backup = &self.server(To::Redis).backup().await.expect("a backup");
        let mut left = count;
        while left > 0 {
            // Each burst meets a sale in full swing, and shows that the last one was overcome.
            trial.wait_for_wins(3).await;
            let mut lanes = HashMap::<_, Vec<Blow>>::new();
            for _ in 0..self.dice.random_range(1..=MOST_AT_ONCE).min(left) {
                let blow = self.draw();
                println!("  {blow:?}");
                lanes.entry(blow.fault.subject()).or_default().push(blow);
                left -= 1;
            }
            let this = &*self;
            let lanes = lanes.into_values().map(|blows| async move {
                for blow in blows {
                    sleep(blow.after).await;
                    this.strike(&blow, backup).await;
                }
            });
            join_all(lanes).await;
        }
        trial.wait_for_wins(3).await;
    }

    fn draw(&mut self) -> Blow {
        if self.deck.is_empty() {
            self.shuffle();
        }
        // Some outlast the services' timeouts, which are two or three seconds.
        let lasts = if self.dice.random_ratio(1, 4) {
            2000..4000
        } else {
            20..800
        };
        Blow {
            fault: self.deck.pop().expect("a card"),
            after: Duration::from_millis(self.dice.random_range(0..400)),
            lasts: Duration::from_millis(self.dice.random_range(lasts)),
        }
    }

    fn shuffle(&mut self) {
        let (deck, dice) = (&mut self.deck, &mut self.dice);
        let (fronts, instances) = (self.app.seckill.len(), self.app.services().count());
        let targets = (0..instances).map(Target::Instance);
        for target in targets.chain(To::ALL.map(Target::Server)) {
            deck.extend([Fault::Kill(target), Fault::Pause(target)]);
        }
        deck.push(Fault::Terminate(dice.random_range(0..fronts)));
        deck.push(Fault::Terminate(dice.random_range(fronts..instances)));
        deck.extend([Fault::FlushRedis, Fault::RewindRedis].repeat(3));
        deck.push(Fault::RewindRedisFar);
        for to in To::ALL {
            let users = if to == To::Redis { fronts } else { instances };
            for harm in [
                Harm::Cut,
                Harm::Hold,
                Harm::HoldReplies,
                Harm::LoseReplies,
                Harm::Delay(Duration::from_millis(dice.random_range(10..400))),
                Harm::Forget,
            ] {
                let instance = dice.random_bool(0.5).then(|| dice.random_range(0..users));
                deck.push(Fault::Link(instance, to, harm));
            }
        }
        deck.shuffle(dice);
    }

    async fn strike(&self, &Blow { fault, lasts, .. }: &Blow, oldest: &Backup) {
        let redis = self.server(To::Redis);
        match fault {
            Fault::Kill(target) => {
                self.process(target).kill().await;
                sleep(lasts).await;
                match target {
                    Target::Instance(place) => self.instance(place).start().await,
                    Target::Server(to) => self.server(to).start().await.expect("it starts"),
                }
            }
            Fault::Pause(target) => {
                self.process(target).pause();
                sleep(lasts).await;
                self.process(target).resume();
            }
            Fault::Terminate(place) => {
                let status = self.instance(place).terminate().await;
                assert!(status.success(), "SIGTERM ended it with {status}");
                self.instance(place).start().await;
            }
            Fault::FlushRedis => self.app.flush_redis().await,
            Fault::RewindRedis => {
                let backup = redis.backup().await.expect("a backup");
                sleep(lasts).await;
                redis.restart_from(&backup).await.expect("Redis starts");
            }
            Fault::RewindRedisFar => redis.restart_from(oldest).await.expect("Redis starts"),
            Fault::Link(None, to, harm) => harm.befall(&self.app.link(to), lasts).await,
            Fault::Link(Some(place), to, harm) => {
                harm.befall(&self.instance(place).link(to), lasts).await;
            }
        }
    }

    fn instance(&self, place: usize) -> &'a Service {
        self.app.services().nth(place).expect("an instance")
    }

    fn server(&self, to: To) -> &'a Server {
        let servers = self.app.servers();
        match to {
            To::Redis => &servers.redis,
            To::RabbitMq => &servers.rabbitmq,
            To::Postgres => &servers.postgres,
        }
    }

    fn process(&self, target: Target) -> &'a Process {
        match target {
            Target::Instance(place) => self.instance(place),
            Target::Server(to) => self.server(to),
        }
    }
}

impl Harm {
    async fn befall(self, link: &Link, lasts: Duration) {
        match self {
            Self::Cut => link.cut(),
            Self::Hold => link.hold(),
            Self::HoldReplies | Self::LoseReplies => link.hold_replies(),
            Self::Delay(delay) => link.delay(delay),
            Self::Forget => return link.forget_connections(),
        }
        sleep(lasts).await;
        if matches!(self, Self::LoseReplies) {
            link.drop_connections();
        }
        link.restore();
    }
}
