//! `/kill`, step by step: refuse from memory, join a batch, answer.

mod api;
mod batch;
mod lapses;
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
    body::Body,
    extract::{Request, State},
    http::Method,
    response::{IntoResponse, Response},
    routing::{any, get},
};
use common::{
    http::{Peer, Shortcut},
    ids::SessionId,
    order::{Order, OrderRow, OrderStatus},
    reply::{Reason, Refusal, Reply},
    time::Millis,
};
use futures::future::BoxFuture;
use hyper::body::Incoming;
pub use lapses::Barred;
use line::Answer;
pub use line::Line;
use request::Wish;
use screen::Passed;
pub use screen::{check_test_token, no_such_item};
use watch::Watch;

use crate::{App, admission, catalog::Live, gate::Ask, traffic};

/// How often a repeat asks whether the buyer's earlier grant has its verdict.
const HELD_PAUSE: Duration = Duration::from_millis(15);

pub fn routes() -> Router<Arc<App>> {
    let kill = async |State(app): State<Arc<App>>, request: Request| kill(&app, request).await;
    Router::new()
        .route("/kill", any(kill))
        .route("/kill/result", get(result::result))
}

impl Shortcut for App {
    fn path(&self) -> &'static str {
        "/kill"
    }

    fn call(self: Arc<Self>, request: Request<Incoming>, _: Peer) -> BoxFuture<'static, Response> {
        Box::pin(async move { kill(&self, request.map(Body::new)).await.into_response() })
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

async fn kill(app: &Arc<App>, request: Request) -> Result<Purchase, Refusal> {
    let mut session = None;
    let outcome = buy(app, request, &mut session).await;
    traffic::count(app, session, reason_of(&outcome));
    outcome
}

fn reason_of(outcome: &Result<Purchase, Refusal>) -> Reason {
    match outcome {
        Ok(Purchase::Won(_)) => Reason::Won,
        Ok(Purchase::Pending) => Reason::Pending,
        Err(refusal) => refusal.reason(),
    }
}

/// Sets `session` before anything is refused, so that the refusal shows in that session's traffic.
async fn buy(
    app: &Arc<App>,
    request: Request,
    session: &mut Option<SessionId>,
) -> Result<Purchase, Refusal> {
    let (head, body) = request.into_parts();
    if !matches!(head.method, Method::GET | Method::POST) {
        return Err(Refusal::MethodNotAllowed(Some("GET,POST")));
    }
    let body = request::body_of(&head, body).await?;
    let wish = Wish::read(&head, &body);
    let named = wish.as_ref().ok().map(|wish| wish.kill_id);
    *session = named.map(|item| item.session);
    let now = Millis::now();
    let buyer = admission::competitor(app, &head.headers, named, now)?;
    let wish = wish?;
    let Passed {
        live,
        ask,
        otherwise,
    } = screen::screen(app, &wish, buyer, &head.headers, now)?;
    let kill_id = wish.kill_id;
    let watch = Watch::begin(&head.headers, kill_id, &ask);
    // While the head lives, the connection cannot reuse its read buffer.
    drop(head);

    let outcome = match ask_patiently(app, &live, &ask).await {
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
    };
    watch.end(&outcome);
    outcome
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
