//! `GET /admin/audit`: every promise, checked across Postgres and Redis.
//!
//! It takes no lock, and a live sale gives it no false alarm: the ledger's checks each read one
//! snapshot, and the gate is compared with the ledger as that was at the gate's cursor.

mod ledger;
mod placeholders;
mod report;
mod stock;
mod upkeep;

use std::{sync::Arc, time::Duration};

use axum::{Router, extract::State, routing::get};
use common::{
    http::Query,
    ids::SessionId,
    ledger::within,
    reply::{Refusal, Reply},
    time::Millis,
};
use report::{Kind, Problem, Report};
use serde::Deserialize;
use sqlx::{Connection, PgConnection};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use crate::{
    App,
    follower::{self, Head},
    gate::GateError,
};

const MOST_PROBLEMS: usize = 1000;
const CONNECT_WAIT: Duration = Duration::from_secs(3);
const TURN_WAIT: Duration = Duration::from_secs(15);
const MOST_TIME: Duration = Duration::from_secs(80);
/// How long the gate may take to learn what the ledger knew when the audit began.
const GATE_PATIENCE: Duration = Duration::from_secs(5);

/// One audit at a time, so that auditing takes at most one of Postgres's cores per instance.
static TURN: Mutex<()> = Mutex::const_new(());

#[derive(utoipa::OpenApi)]
#[openapi(paths(audit))]
pub struct Api;

pub fn routes() -> Router<Arc<App>> {
    Router::new().route("/admin/audit", get(audit))
}

#[derive(Deserialize, utoipa::IntoParams)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Scope {
    /// Only this session, however old. By default, all that are not yet retired.
    session_id: Option<SessionId>,
}

#[derive(sqlx::FromRow)]
struct Session {
    id: SessionId,
    shelf: i32,
    created_at: Millis,
}

#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error(transparent)]
    Ledger(#[from] sqlx::Error),
    #[error(transparent)]
    Gate(#[from] GateError),
}

/// Checks every promise across Redis and Postgres. Safe during a sale.
#[utoipa::path(get, path = "/admin/audit", tag = "Admin", params(Scope), security(("admin" = [])),
    responses((status = 200, description = "The findings: see `ok`", body = Reply<Report>),
              (status = 404, description = "No such session"),
              (status = 503, description = "Postgres is away, or the audit ran out of time")))]
pub async fn audit(
    State(app): State<Arc<App>>,
    Query(scope): Query<Scope>,
) -> Result<Reply<'static, Report>, Refusal> {
    let unavailable = |why: &'static str| Refusal::Unavailable(why.into());
    let turn = (timeout(TURN_WAIT, TURN.lock()).await)
        .map_err(|_| unavailable("another audit is running; try again"))?;
    // In a task of its own, since Postgres would go on working for a caller who hung up.
    let report = tokio::spawn(async move {
        let _turn = turn;
        timeout(MOST_TIME, run(&app, scope)).await
    });
    let report = (report.await.ok().and_then(Result::ok))
        .ok_or_else(|| unavailable("the audit did not finish; try one sessionId at a time"))?;
    Ok(Reply::ok(report?))
}

async fn run(app: &App, scope: Scope) -> Result<Report, Refusal> {
    let ledger = &mut connect(app).await?;
    let sessions = sessions(ledger, &scope).await?;
    if scope.session_id.is_some() && sessions.is_empty() {
        return Err(Refusal::NotFound("sessionId: no such session".into()));
    }
    let mut heads = follower::in_play(&app.ledger).await?;
    heads.retain(|head| scope.session_id.is_none_or(|only| only == head.id));
    let patience = Instant::now() + GATE_PATIENCE;

    let mut problems = Vec::new();
    let checked = ledger::check(ledger, &sessions, &mut problems).await?;
    let mut in_gate = Vec::new();
    for session in heads {
        match check_gate(app, ledger, session, patience, &mut in_gate).await {
            Ok(()) => {}
            Err(Failure::Ledger(error)) => return Err(error.into()),
            Err(Failure::Gate(error @ GateError::Unreadable(_))) => {
                in_gate.push(Kind::Unchecked.in_session(session.id, error.to_string()));
            }
            Err(Failure::Gate(error)) => {
                problems.push(Kind::Unchecked.overall(error.to_string()));
                break;
            }
        }
    }
    if scope.session_id.is_none() {
        problems.extend(dead_letters(app).await);
    }

    // A session that left meanwhile was being taken apart while it was read.
    let in_play = follower::in_play(&app.ledger).await?;
    in_gate.retain(|problem| in_play.iter().any(|it| Some(it.id) == problem.session_id));
    let deleted = deleted(ledger, &sessions).await?;
    problems.retain(|problem| !problem.session_id.is_some_and(|id| deleted.contains(&id)));

    problems.append(&mut in_gate);
    problems.sort_by_key(|problem| (problem.kind, problem.session_id, problem.kill_id));
    problems.truncate(MOST_PROBLEMS);
    Ok(Report {
        ok: problems.is_empty(),
        problems,
        checked,
    })
}

/// Outside the pool, which the sale needs, and with settings for long reads.
async fn connect(app: &App) -> sqlx::Result<PgConnection> {
    let options = (*app.ledger.connect_options()).clone();
    let options = options.application_name("seckill audit").options([
        ("statement_timeout", &*MOST_TIME.as_millis().to_string()),
        ("max_parallel_workers_per_gather", "0"),
        ("work_mem", "64MB"),
    ]);
    within(CONNECT_WAIT, PgConnection::connect_with(&options)).await
}

async fn sessions(ledger: &mut PgConnection, scope: &Scope) -> sqlx::Result<Vec<Session>> {
    sqlx::query_as(
        "SELECT id, shelf, created_at FROM sessions
         WHERE NOT deleted AND (id = $1 OR $1 IS NULL AND NOT retired)",
    )
    .bind(scope.session_id)
    .fetch_all(ledger)
    .await
}

async fn deleted(ledger: &mut PgConnection, among: &[Session]) -> sqlx::Result<Vec<SessionId>> {
    sqlx::query_scalar("SELECT id FROM sessions WHERE id = ANY ($1) AND deleted")
        .bind(Vec::from_iter(among.iter().map(|session| session.id)))
        .fetch_all(ledger)
        .await
}

async fn check_gate(
    app: &App,
    ledger: &mut PgConnection,
    session: Head,
    patience: Instant,
    problems: &mut Vec<Problem>,
) -> Result<(), Failure> {
    // A gate at another point of history cannot usefully be compared.
    if let Some(problem) = upkeep::out_of_step(app, ledger, session, patience).await? {
        problems.push(problem);
        return Ok(());
    }
    problems.extend(upkeep::altered_definition(app, ledger, session.id).await?);
    stock::check(app, ledger, session.id, problems).await?;
    placeholders::check(app, ledger, session.id, problems).await
}

async fn dead_letters(app: &App) -> Option<Problem> {
    match app.relay.dead_letters().await {
        None => Some(Kind::Unchecked.overall("RabbitMQ did not answer")),
        Some(0) => None,
        Some(count) => Some(Kind::DeadLetters.overall(format!(
            "unreadable messages in the dead-letter queue: {count}"
        ))),
    }
}
