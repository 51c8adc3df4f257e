//! Creating a file's sessions, unless they exist.

use aws_lc_rs::digest;
use common::{ids::SessionId, money::Currency, reply::Refusal, time::Millis};
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    columns::Column,
    problems::{Problem, Problems},
    rows::Draft,
};
use crate::admin::{
    change::{Details, Editor, take_effect},
    sessions::{self, NewSession},
};

#[derive(Clone, Copy, Serialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
enum ImportStatus {
    /// A dry run's: it would be created.
    New,
    Created,
    /// These rows were imported before.
    Exists,
}

#[derive(Serialize, utoipa::ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Imported {
    status: ImportStatus,
    id: Option<SessionId>,
    name: String,
    start_time: Millis,
    end_time: Millis,
    item_count: usize,
    /// In a dry run: the session as `POST /admin/sessions` takes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<Object>)]
    body: Option<Value>,
}

pub fn body(NewSession { terms, items }: &NewSession, currency: Currency) -> Value {
    let items: Vec<_> = items.iter().map(|item| item.to_body(currency)).collect();
    json!({"name": terms.name, "startTime": terms.start_time, "endTime": terms.end_time, "items": items})
}

/// The same for the same rows, however they are ordered, spelled or saved.
fn import_key(NewSession { terms, items }: &NewSession) -> Vec<u8> {
    let mut items: Vec<_> = items.iter().collect();
    items.sort_by_key(|item| item.sku_id);
    let mut key = digest::Context::new(&digest::SHA256);
    let mut add = |fields: Value| key.update(fields.to_string().as_bytes());
    add(json!([terms.name, terms.start_time, terms.end_time]));
    for it in items {
        add(json!([
            it.sku_id,
            it.price,
            it.total,
            it.purchase_limit,
            it.sort,
            it.given
        ]));
    }
    key.finish().as_ref().to_vec()
}

pub async fn store(
    Editor { app, admin, .. }: &Editor,
    drafts: Vec<Draft>,
    dry_run: bool,
) -> Result<Result<Vec<Imported>, Problems>, Refusal> {
    let currency = app.settings.shared.currency;
    let keys: Vec<_> = drafts.iter().map(|it| import_key(&it.session)).collect();
    let mut ledger = app.ledger.begin().await?;
    // Imports take turns, so that each sees what the one before it made.
    let turn = "SELECT pg_advisory_xact_lock(hashtext('seckill import'))";
    sqlx::query(turn).execute(&mut *ledger).await?;

    let (mut outcomes, mut created, mut problems) = (Vec::new(), Vec::new(), Problems::default());
    for (Draft { first_row, session }, key) in drafts.iter().zip(keys) {
        let twin: Option<(SessionId, bool)> = sqlx::query_as(
            "SELECT id, import_key IS NOT DISTINCT FROM $1 AS same_rows FROM sessions
             WHERE NOT deleted AND (import_key = $1 OR start_time = $2 AND name = $3 AND NOT test
                                    AND id <> ALL ($4))
             ORDER BY same_rows DESC LIMIT 1",
        )
        .bind(&key)
        .bind(session.terms.start_time)
        .bind(&session.terms.name)
        .bind(&created)
        .fetch_optional(&mut *ledger)
        .await?;
        match twin {
            Some((id, true)) => outcomes.push((ImportStatus::Exists, Some(id))),
            Some((id, false)) => {
                let cause = format!(
                    "session {id} has this name and start, but was not made from these rows: edit \
                     or delete it, or choose another name"
                );
                problems.add(Problem::of_cell(*first_row, Column::Name.name(), cause));
            }
            None if dry_run => outcomes.push((ImportStatus::New, None)),
            None => {
                let id = sessions::insert(&mut ledger, admin, session, currency).await?;
                let mark = sqlx::query("UPDATE sessions SET import_key = $2 WHERE id = $1");
                mark.bind(id).bind(&key).execute(&mut *ledger).await?;
                created.push(id);
                outcomes.push((ImportStatus::Created, Some(id)));
            }
        }
    }
    if let Err(problems) = problems.or(()) {
        return Ok(Err(problems));
    }
    ledger.commit().await?;
    take_effect(app, &created, Details::Fetch).await;

    let show = |(Draft { session, .. }, (status, id))| Imported {
        status,
        id,
        body: dry_run.then(|| body(&session, currency)),
        item_count: session.items.len(),
        name: session.terms.name,
        start_time: session.terms.start_time,
        end_time: session.terms.end_time,
    };
    Ok(Ok(drafts.into_iter().zip(outcomes).map(show).collect()))
}
