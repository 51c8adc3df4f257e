//! Listing, adding and lifting bans.

use std::sync::Arc;

use axum::{
    Extension, Router,
    extract::State,
    routing::{delete, get},
};
use common::{
    http::{Json, Path, Query},
    ids::BuyerId,
    limits::MOST_BANS,
    paging::{self, Paging},
    reply::{Refusal, Reply},
    time::Millis,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sqlx::{Postgres, Transaction};

use super::{
    Admin, Answer,
    checks::{self, AtField},
    history::{self, Action, Note},
};
use crate::App;

const USUAL_SECONDS: u32 = 86_400;
const MOST_SECONDS: u32 = 3650 * 86_400;

pub fn routes() -> Router<Arc<App>> {
    Router::new()
        .route("/admin/bans", get(list_bans).post(add_ban))
        .route("/admin/bans/{memberId}", delete(lift_ban))
}

#[derive(utoipa::OpenApi)]
#[openapi(paths(list_bans, add_ban, lift_ban))]
pub struct Api;

#[derive(Serialize, sqlx::FromRow, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ban {
    #[sqlx(rename = "buyer")]
    member_id: BuyerId,
    since: Millis,
    until: Millis,
    /// Earned by the buyer's request rate.
    automatic: bool,
    note: Option<String>,
}

/// The bans in force.
#[utoipa::path(get, path = "/admin/bans", tag = "Admin", params(Paging), security(("admin" = [])),
    responses((status = 200, description = "A page of bans", body = Reply<Vec<Ban>>)))]
pub async fn list_bans(
    State(app): State<Arc<App>>,
    Query(paging): Query<Paging>,
) -> Answer<Vec<Ban>> {
    let list = sqlx::query_as(
        "SELECT * FROM bans WHERE until > now() AND buyer > coalesce($1, '') ORDER BY buyer LIMIT $2",
    );
    let (after, limit) = (paging.after::<BuyerId>()?, paging.limit()?);
    let list = list.bind(after).bind(limit as i64 + 1);
    let mut bans: Vec<Ban> = list.fetch_all(&app.ledger).await?;
    let next = paging::cut(&mut bans, limit, |ban| ban.member_id.clone());
    Ok(Reply::page(bans, next))
}

#[derive(Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct BanBody {
    member_id: BuyerId,
    /// How long it lasts; a day by default.
    seconds: Option<u32>,
    note: Option<String>,
}

/// Bans a buyer on every instance, replacing any earlier ban.
#[utoipa::path(post, path = "/admin/bans", tag = "Admin", security(("admin" = [])), request_body = BanBody,
    responses((status = 200, description = "The ban", body = Reply<Ban>)))]
pub async fn add_ban(
    State(app): State<Arc<App>>,
    Extension(admin): Extension<Admin>,
    Json(body): Json<BanBody>,
) -> Answer<Ban> {
    let seconds = body.seconds.unwrap_or(USUAL_SECONDS);
    if !(1..=MOST_SECONDS).contains(&seconds) {
        let cause = format!("must be from 1 to {MOST_SECONDS}");
        return Err(Refusal::field("seconds", cause));
    }
    let note = body.note.as_deref().filter(|note| !note.trim().is_empty());
    let add = sqlx::query_as(
        "INSERT INTO bans (buyer, until, automatic, note, change)
         SELECT $1, now() + $2 * interval '1 second', false, $3, next_ban_change()
         WHERE (SELECT count(*) FROM bans WHERE until > now() AND buyer <> $1) < $4
         ON CONFLICT (buyer) DO UPDATE
         SET since = now(), until = excluded.until, automatic = false, note = excluded.note,
             change = excluded.change
         RETURNING *",
    )
    .bind(&body.member_id)
    .bind(i64::from(seconds))
    .bind(note.map(checks::name).transpose().at("note")?)
    .bind(MOST_BANS as i64);
    let mut ledger = app.ledger.begin().await?;
    let full = || Refusal::Conflict(format!("{MOST_BANS} bans are in force; lift one").into());
    let ban: Ban = add.fetch_optional(&mut *ledger).await?.ok_or_else(full)?;
    let note = Note::new(Action::Ban, None, &Value::Null, &json!(ban));
    finish(&app, ledger, &admin, note).await?;
    Ok(Reply::ok(ban))
}

/// Lifts a ban.
#[utoipa::path(delete, path = "/admin/bans/{memberId}", tag = "Admin", security(("admin" = [])),
    params(("memberId" = String, Path)),
    responses((status = 200, description = "The ban, which has now ended", body = Reply<Ban>),
              (status = 404, description = "No ban of this buyer is in force")))]
pub async fn lift_ban(
    State(app): State<Arc<App>>,
    Extension(admin): Extension<Admin>,
    Path(buyer): Path<BuyerId>,
) -> Answer<Ban> {
    let lift = sqlx::query_as(
        "UPDATE bans SET until = now(), change = (SELECT next_ban_change())
         WHERE buyer = $1 AND until > now() RETURNING *",
    );
    let mut ledger = app.ledger.begin().await?;
    let ban: Ban = (lift.bind(buyer).fetch_optional(&mut *ledger).await?)
        .ok_or(Refusal::NotFound("this buyer is not banned".into()))?;
    let note = Note::new(Action::LiftBan, None, &json!(ban), &Value::Null);
    finish(&app, ledger, &admin, note).await?;
    Ok(Reply::ok(ban))
}

async fn finish(
    app: &App,
    mut ledger: Transaction<'_, Postgres>,
    admin: &Admin,
    note: Note,
) -> sqlx::Result<()> {
    history::record(&mut ledger, admin, None, vec![note]).await?;
    ledger.commit().await?;
    // If this fails, the change still arrives here with the next regular read.
    app.verifier.bans.refresh(&app.ledger).await.ok();
    Ok(())
}
