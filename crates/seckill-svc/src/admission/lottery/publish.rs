//! What anyone needs to check a draw, also long after the sale.

use std::sync::Arc;

use axum::extract::State;
use common::{
    draw::{self, Draw, Entry, Hex},
    http::{Path, Query},
    ids::KillId,
    ledger::within,
    reply::{Refusal, Reply},
};
use serde::Deserialize;

use super::draw::PAGE;
use crate::{
    App,
    admission::{LEDGER_WAIT, line::Line},
    catalog::{Mode, Rules},
};

const ENTRIES_A_REPLY: i32 = 10 * PAGE;

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Params {
    /// The `next` of the page before.
    after: Option<i32>,
}

#[derive(sqlx::FromRow)]
struct Lottery {
    #[sqlx(flatten)]
    line: Line,
    #[sqlx(json)]
    rules: Rules,
}

/// A lottery's commitment and, after the draw, its seed and entries.
#[utoipa::path(get, path = "/draws/{killId}", tag = "Lottery", params(("killId" = KillId, Path), Params),
    responses((status = 200, description = "The draw, with one page of entries", body = Reply<Draw>),
              (status = 404, description = "No such lottery")))]
pub async fn show_draw(
    State(app): State<Arc<App>>,
    Path(kill_id): Path<KillId>,
    Query(Params { after }): Query<Params>,
) -> Result<Reply<'static, Draw>, Refusal> {
    let from = after.unwrap_or(0);
    if from < 0 || from % PAGE != 0 {
        return Err(Refusal::field(
            "after",
            "must be the `next` of an earlier page",
        ));
    }
    let Lottery { line, rules } = match in_play(&app, kill_id) {
        Some(lottery) => lottery,
        None => (in_turn(&app, stored(&app, kill_id)).await?)
            .ok_or(Refusal::NotFound("killId: no such lottery".into()))?,
    };
    let until = from.saturating_add(ENTRIES_A_REPLY);
    let is_drawn = line.drawn_at.is_some();
    let entries = match is_drawn {
        true => in_turn(&app, entries(&app, &line, from, until)).await?,
        false => Vec::new(),
    };
    let draw = Draw {
        kill_id,
        seed_hash: draw::seed_hash(&Hex(line.seed)),
        reserve_start: rules.reserve_start,
        draw_time: rules.draw_time,
        entry_count: line.size,
        drawn_at: line.drawn_at,
        seed: is_drawn.then_some(Hex(line.seed)),
        entries_hash: line.entries_hash.map(Hex),
        called: line.called,
        entries,
    };
    let next = (is_drawn && until < line.size).then(|| until.to_string());
    Ok(Reply::page(draw, next))
}

async fn in_turn<T>(app: &App, read: impl Future<Output = sqlx::Result<T>>) -> sqlx::Result<T> {
    let read = async {
        let _turn = app.admission.draw_readers.acquire().await;
        read.await
    };
    within(LEDGER_WAIT, read).await
}

fn in_play(app: &App, kill_id: KillId) -> Option<Lottery> {
    let snapshot = app.catalog.snapshot().ok()?;
    let sale = (snapshot.get(&kill_id.session)).filter(|it| it.definition.mode == Mode::Lottery)?;
    let item = sale.item(kill_id.sku)?.id;
    Some(Lottery {
        line: sale.live.board.read(item, |it| it.line.clone()).ok()?,
        rules: sale.definition.rules.clone(),
    })
}

async fn stored(app: &App, kill_id: KillId) -> sqlx::Result<Option<Lottery>> {
    let read = sqlx::query_as(
        "SELECT l.*, s.rules FROM sessions s
         JOIN items i ON i.session_id = s.id AND i.sku_id = $2 AND NOT i.removed
         JOIN lines l ON l.item_id = i.id
         WHERE s.id = $1 AND s.mode = 'lottery' AND NOT s.deleted",
    );
    let read = read.bind(kill_id.session).bind(kill_id.sku);
    read.fetch_optional(&app.ledger).await
}

async fn entries(app: &App, line: &Line, from: i32, until: i32) -> sqlx::Result<Vec<Entry>> {
    let read = sqlx::query_scalar(
        "SELECT entries FROM draw_pages
         WHERE item_id = $1 AND first_place >= $2 AND first_place < $3 ORDER BY first_place",
    );
    let read = read.bind(line.item_id).bind(from).bind(until);
    let pages: Vec<Vec<u8>> = read.fetch_all(&app.ledger).await?;
    let entries = pages.iter().flat_map(|page| page.as_chunks().0);
    Ok(entries.copied().map(Hex).collect())
}
