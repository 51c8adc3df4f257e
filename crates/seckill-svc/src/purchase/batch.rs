//! Steps 3 to 6 for a whole batch: grant, publish, await the verdict, answer.
//!
//! Whatever arrives while one batch is out goes together in the next. There is no timer, so a lone
//! buyer does not wait. Batches run in tasks of their own: a client that hangs up changes nothing.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use common::{
    ids::{HoldId, ItemId, OrderSn},
    messages::{Cause, Verdict},
    reply::Refusal,
    telemetry::traces::SpanKind,
};
use tokio::sync::oneshot;

use super::{lapses, line::Answer, watch::sampled};
use crate::{
    App,
    catalog::{Live, Mode},
    gate::{Ask, Granting, Outcome},
    telemetry::{GRANT_BATCH, GRANT_TIME, TRACER},
};

/// How long the next batch waits for this one's verdict. One batch in flight makes the largest
/// batches, and so the least work; but the sale must go on while the ledger is away.
const PATIENCE: Duration = Duration::from_millis(100);

pub(super) fn unavailable() -> Refusal {
    Refusal::Unavailable("the sale cannot take this request now; try again".into())
}

pub(super) async fn join(app: &Arc<App>, live: &Arc<Live>, ask: Ask) -> Answer {
    let most_waiting = app.settings.shared.limits.waiting_limit as usize;
    let Some(place) = live.line.join(ask, most_waiting) else {
        return Answer::Refused(unavailable());
    };
    if place.needs_runner {
        app.life.spawn_to_finish(run(app.clone(), live.clone()));
    }
    place.answer.await.unwrap_or(Answer::Pending)
}

async fn run(app: Arc<App>, live: Arc<Live>) {
    let limit = usize::from(app.settings.batch_limit);
    while let Some(asks) = live.line.take(limit) {
        let mode = app.catalog.mode(live.session);
        let Granting { outcomes, hold } = grant(&app, &live, mode, &asks).await;
        let granted = answer_the_rest(&live, mode, asks, &outcomes);
        let Some((hold, message)) = hold else {
            continue;
        };
        let (done, answered) = oneshot::channel::<()>();
        let settle = settle(app.clone(), live.clone(), hold, message, granted);
        app.life.spawn_to_finish(async move {
            settle.await;
            drop(done);
        });
        if live.line.unsent() < limit {
            tokio::time::timeout(PATIENCE, answered).await.ok();
        }
    }
}

async fn grant(app: &App, live: &Live, mode: Mode, asks: &[Ask]) -> Granting {
    let mut spans = TRACER.spans("grant", SpanKind::Client, sampled(asks));
    spans.note("seckill.batch_size", || asks.len() as i64);
    let began = Instant::now();
    let (lapse_limit, now) = (lapses::limit(app, mode), live.redis_now());
    let granting = app.gate.grant(live.session, asks, lapse_limit, now).await;
    GRANT_TIME.time(began.elapsed());
    GRANT_BATCH.size(asks.len());
    granting
}

/// Answers those who were granted nothing, and returns the others.
fn answer_the_rest(
    live: &Live,
    mode: Mode,
    asks: Vec<Ask>,
    outcomes: &[Outcome],
) -> Vec<(Ask, OrderSn)> {
    let (mut granted, mut answers) = (Vec::with_capacity(asks.len()), Vec::new());
    let mut follower_is_needed = false;
    for (ask, outcome) in asks.into_iter().zip(outcomes) {
        follower_is_needed |= matches!(
            outcome,
            Outcome::Held | Outcome::Closed | Outcome::TooFew { remaining: ..=0 }
        );
        let answer = match *outcome {
            Outcome::Granted(order_sn) => {
                granted.push((ask, order_sn));
                continue;
            }
            Outcome::Bought(order) => Answer::Refused(Refusal::AlreadyBought(order)),
            Outcome::Held => Answer::Held,
            Outcome::TooFew { remaining } => Answer::Refused(too_few(live, ask.item, remaining)),
            Outcome::NothingFound => Answer::NothingFound,
            Outcome::Barred => {
                live.barred.add(ask.item, &ask.buyer);
                Answer::Refused(lapses::refusal(mode))
            }
            Outcome::Unknown if ask.num > 0 => Answer::Pending,
            Outcome::Unknown | Outcome::Closed => Answer::Refused(unavailable()),
        };
        answers.push((ask, answer));
    }
    if follower_is_needed {
        live.wake.notify_one();
    }
    live.line.answer(answers);
    granted
}

async fn settle(
    app: Arc<App>,
    live: Arc<Live>,
    hold: HoldId,
    message: Vec<u8>,
    granted: Vec<(Ask, OrderSn)>,
) {
    let asks = granted.iter().map(|(ask, _)| ask);
    let spans = TRACER.spans("publish", SpanKind::Producer, sampled(asks));
    let verdict = app
        .relay
        .decide(hold, message, &spans, app.settings.verdict_wait)
        .await;
    drop(spans);
    if verdict
        .as_ref()
        .is_some_and(|verdict| !verdict.rejections.is_empty())
    {
        live.wake.notify_one();
    }
    let answer = |(ask, order_sn): (Ask, OrderSn)| {
        let answer = verdict
            .as_ref()
            .map_or(Answer::Pending, |it| answer_to(&live, it, order_sn));
        (ask, answer)
    };
    live.line.answer(granted.into_iter().map(answer).collect());
}

fn answer_to(live: &Live, verdict: &Verdict, order_sn: OrderSn) -> Answer {
    let rejections = &verdict.rejections;
    let Ok(found) = rejections.binary_search_by_key(&order_sn.place(), |it| it.grant.place) else {
        return Answer::Won {
            order_sn,
            created_at: verdict.created_at,
            pay_by: verdict.pay_by,
        };
    };
    Answer::Refused(match rejections[found].cause {
        Cause::Duplicate(order) => Refusal::AlreadyBought(order),
        Cause::Stopped => Refusal::Stopped,
        Cause::Unknown => super::screen::no_such_item(),
        Cause::OverLimit { limit } => Refusal::OverLimit { limit },
        Cause::PriceChanged => {
            Refusal::Conflict("the price has changed; load the item again".into())
        }
        Cause::TooFew { remaining } => too_few(live, rejections[found].grant.item, remaining),
    })
}

fn too_few(live: &Live, item: ItemId, remaining: i32) -> Refusal {
    if remaining > 0 {
        Refusal::NotEnough { remaining }
    } else {
        Refusal::SoldOut {
            may_return: live.may_return(item),
        }
    }
}
