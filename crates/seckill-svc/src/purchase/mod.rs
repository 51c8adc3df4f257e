//! `/kill`, step by step: refuse from memory, join a batch, answer.

mod api;
mod batch;
pub mod lapses;
mod line;
mod request;
mod result;
mod screen;
mod watch;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use api::Api;
use axum::{
    Router,
    body::{Body, HttpBody},
    extract::{Request, State},
    http::{Method, request::Parts},
    response::{IntoResponse, Response},
    routing::{any, get},
};
use common::{
    http::{Replying, Shortcut, read_body, reply_later, reply_now},
    ids::SessionId,
    order::{Order, OrderRow, OrderStatus},
    reply::{Reason, Refusal, Reply},
    time::Millis,
};
use hyper::body::Incoming;
use line::Answer;
pub use line::Line;
use request::Wish;
use screen::Passed;
pub use screen::{check_test_token, no_such_item};
use watch::Watch;

use crate::{App, admission, catalog::Live, gate::Ask, traffic};

const BODY_LIMIT: usize = 8 * 1024;
/// How often a repeat asks whether the buyer's earlier grant has its verdict.
const HELD_PAUSE: Duration = Duration::from_millis(15);

pub fn routes() -> Router<Arc<App>> {
    let kill = async |State(app): State<Arc<App>>, request: Request| kill(&app, request).await;
    Router::new()
        .route("/kill", any(kill))
        .route("/kill/result", get(result::result))
}

/// `/kill`, as it is served ahead of the router.
pub struct Kill(pub Arc<App>);

impl Shortcut for Kill {
    fn path(&self) -> &'static str {
        "/kill"
    }

    fn call(&self, request: Request<Incoming>) -> Replying<'_> {
        kill(&self.0, request.map(Body::new))
    }
}

/// A purchase that was not refused.
enum Purchase {
    Won(Order),
    Pending,
}

impl IntoResponse for Purchase {
    fn into_response(self) -> Response {
        match self {
            Self::Won(order) => Reply::new(Reason::Won, "you won", order).into_response(),
            Self::Pending => {
                Reply::new(Reason::Pending, "not decided yet; ask /kill/result", ()).into_response()
            }
        }
    }
}

fn kill(app: &Arc<App>, request: Request) -> Replying<'_> {
    let (head, body) = request.into_parts();
    match head.method {
        Method::POST if !body.is_end_stream() => reply_later(async move {
            let replying = match read_body(body, BODY_LIMIT).await {
                Ok(body) => begin(app, head, &body),
                Err(refusal) => return reply(app, None, Err(refusal)),
            };
            replying.await
        }),
        Method::GET | Method::POST => begin(app, head, &[]),
        _ => reply_now(reply(
            app,
            None,
            Err(Refusal::MethodNotAllowed(Some("GET,POST"))),
        )),
    }
}

/// Refuses from memory if it can. Only a request that goes on to the gate has to wait.
fn begin<'a>(app: &'a Arc<App>, head: Parts, body: &[u8]) -> Replying<'a> {
    let wish = Wish::read(&head, body);
    // Known before anything is refused, so that the refusal shows in that session's traffic.
    let named = wish.as_ref().ok().map(|wish| wish.kill_id);
    let session = named.map(|item| item.session);
    let now = Millis::now();
    let screened = admission::competitor(app, &head.headers, named, now)
        .and_then(|buyer| screen::screen(app, &wish?, buyer, &head.headers, now));
    match screened {
        Ok(passed) => {
            let watch = Watch::begin(&head.headers, passed.kill_id, &passed.ask);
            reply_later(async move {
                let outcome = buy(app, passed).await;
                watch.end(&outcome);
                reply(app, session, outcome)
            })
        }
        Err(refusal) => reply_now(reply(app, session, Err(refusal))),
    }
}

/// Counts the outcome, and words it.
fn reply(app: &App, session: Option<SessionId>, outcome: Result<Purchase, Refusal>) -> Response {
    traffic::count(app, session, reason_of(&outcome));
    outcome.into_response()
}

fn reason_of(outcome: &Result<Purchase, Refusal>) -> Reason {
    match outcome {
        Ok(Purchase::Won(_)) => Reason::Won,
        Ok(Purchase::Pending) => Reason::Pending,
        Err(refusal) => refusal.reason(),
    }
}

async fn buy(app: &Arc<App>, passed: Passed) -> Result<Purchase, Refusal> {
    let Passed {
        live,
        kill_id,
        ask,
        otherwise,
    } = passed;
    match ask_patiently(app, &live, &ask).await {
        Answer::Won {
            order_sn,
            created_at,
            pay_by,
        } => {
            let order = OrderRow {
                order_sn,
                session_id: kill_id.session,
                sku_id: kill_id.sku,
                buyer: ask.buyer,
                num: ask.num,
                price: ask.price,
                status: OrderStatus::Unpaid,
                created_at,
                pay_by,
            };
            Ok(Purchase::Won(order.show(app.settings.shared.currency)))
        }
        Answer::Pending | Answer::Held => Ok(Purchase::Pending),
        Answer::Refused(refusal) => Err(refusal),
        Answer::NothingFound => Err(otherwise.unwrap_or_else(batch::unavailable)),
    }
}

/// A repeat whose earlier grant is still held waits for that verdict too.
async fn ask_patiently(app: &Arc<App>, live: &Arc<Live>, ask: &Ask) -> Answer {
    let mut answer = batch::join(app, live, ask.clone()).await;
    let mut since = None;
    while answer == Answer::Held
        && since.get_or_insert_with(Instant::now).elapsed() < app.settings.verdict_wait
    {
        tokio::time::sleep(HELD_PAUSE).await;
        answer = match batch::join(app, live, ask.clone()).await {
            Answer::Refused(Refusal::Unavailable(_)) => Answer::Pending,
            answer => answer,
        };
    }
    answer
}
