//! A day's payments, to match against the provider's statement.

use std::{io, sync::Arc};

use axum::{extract::State, response::Response};
use chrono::NaiveDate;
use common::{
    http::Query,
    ids::{SessionId, SkuId},
    ledger::within,
    money::{Currency, Money},
    reply::Refusal,
    time::Millis,
};
use futures::stream;
use serde::Deserialize;

use super::{
    BATCH_WAIT, ROWS_A_BATCH,
    sheet::{Sheet, Style, download},
};
use crate::{
    App,
    admin::{
        checks::AtField,
        times::{Edge, TypedTime},
    },
};

const COLUMNS: &str = "payment_id,receive_time,status,cause,amount,charged,currency,order_sn,\
                       reference,member_id,session_id,sku_id,paid_back_time,test";

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Day {
    /// In the shop's time zone.
    #[param(value_type = NaiveDate)]
    day: String,
}

#[derive(sqlx::FromRow)]
struct Payment {
    id: i64,
    payment_id: String,
    received_at: Millis,
    status: String,
    cause: Option<String>,
    amount: Money,
    charged: Option<Money>,
    order_sn: String,
    reference: Option<String>,
    buyer: Option<String>,
    session_id: Option<SessionId>,
    sku_id: Option<SkuId>,
    paid_back_at: Option<Millis>,
    test: bool,
}

/// The payments received on one day as CSV, oldest first.
#[utoipa::path(get, path = "/admin/payments.csv", tag = "Admin", security(("admin" = [])),
    params(Day, Style),
    responses((status = 200, description = "The file", body = String, content_type = "text/csv")))]
pub async fn export_payments(
    State(app): State<Arc<App>>,
    Query(Day { day }): Query<Day>,
    Query(style): Query<Style>,
) -> Result<Response, Refusal> {
    let day = day.parse::<NaiveDate>();
    let day = (day.map_err(|_| "must be a date such as 2027-03-01")).at("day")?;
    let edge = |edge| TypedTime(day.to_string()).read(app.settings.time_zone, edge);
    let (start, end) = (edge(Edge::Start).at("day")?, edge(Edge::End).at("day")?);

    let batches = stream::try_unfold((app, start, 0), move |(app, time, id)| async move {
        let query = sqlx::query_as(
            "SELECT * FROM payment_view WHERE (received_at, id) > ($1, $2) AND received_at < $3
             ORDER BY received_at, id LIMIT $4",
        );
        let query = query.bind(time).bind::<i64>(id).bind(end);
        let batch = query.bind(ROWS_A_BATCH as i64).fetch_all(&app.ledger);
        let payments: Vec<Payment> = within(BATCH_WAIT, batch).await?;
        let Some(last) = payments.last() else {
            return Ok(None);
        };
        let mut sheet = Sheet::new(style, app.settings.time_zone);
        for payment in &payments {
            write(&mut sheet, payment, app.settings.shared.currency)?;
        }
        Ok(Some((sheet.finish()?, (app, last.received_at, last.id))))
    });
    let name = format!("payments-{day}.csv");
    Ok(download(&name, COLUMNS, style, batches))
}

fn write(sheet: &mut Sheet, payment: &Payment, currency: Currency) -> io::Result<()> {
    sheet.text(&payment.payment_id)?;
    sheet.time(payment.received_at)?;
    sheet.value(&payment.status)?;
    sheet.optional_text(payment.cause.as_ref())?;
    sheet.value(currency.show(payment.amount))?;
    match payment.charged {
        Some(charged) => sheet.value(currency.show(charged))?,
        None => sheet.value("")?,
    }
    sheet.value(currency.code())?;
    sheet.text(&payment.order_sn)?;
    sheet.optional_text(payment.reference.as_ref())?;
    sheet.optional_text(payment.buyer.as_ref())?;
    sheet.optional_text(payment.session_id)?;
    sheet.optional_text(payment.sku_id)?;
    match payment.paid_back_at {
        Some(time) => sheet.time(time)?,
        None => sheet.value("")?,
    }
    sheet.value(payment.test)?;
    sheet.end_row()
}
