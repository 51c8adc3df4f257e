//! `/kill` in the API's description. One handler reads its parameters by hand, for both methods
//! and from three places, so there is no signature to derive this from.
#![expect(dead_code, reason = "these items exist for their attributes")]

use common::{ids::KillId, order::Order, reply::Reply};
use utoipa::{IntoParams, IntoResponses, OpenApi, ToSchema};

#[derive(OpenApi)]
#[openapi(paths(buy, buy_by_get, super::result::result))]
pub struct Api;

#[derive(IntoParams, ToSchema)]
#[into_params(parameter_in = Query, rename_all = "camelCase")]
#[schema(rename_all = "camelCase")]
struct Wish {
    kill_id: KillId,
    /// The item's `randomCode`.
    key: String,
    /// Units; 1 unless given.
    #[param(minimum = 1)]
    #[schema(minimum = 1, nullable = false)]
    num: Option<i32>,
    /// From the waiting room, if the sale has one.
    pass: Option<String>,
}

/// Buys an item. A repeat is safe.
///
/// The parameters may be in the query instead of the body.
#[utoipa::path(post, path = "/kill", tag = "Buying", security(("buyer" = [])),
    request_body(content((Wish = "application/json"), (Wish = "application/x-www-form-urlencoded"))),
    responses((status = 200, description = "`won`: the order is committed", body = Reply<Order>), NotWon))]
fn buy() {}

/// Buys an item, as POST does.
#[utoipa::path(get, path = "/kill", tag = "Buying", security(("buyer" = [])), params(Wish),
    responses((status = 200, description = "`won`: the order is committed", body = Reply<Order>), NotWon))]
fn buy_by_get() {}

#[derive(IntoResponses)]
enum NotWon {
    /// `pending`: ask `/kill/result`
    #[response(status = 202)]
    Pending,
    /// `over_limit` or `bad_request`
    #[response(status = 400)]
    Bad,
    /// `wrong_key`, `not_admitted`, `not_eligible` or `banned`
    #[response(status = 403)]
    Forbidden,
    /// `not_started`, `ended`, `stopped`, `already_bought`, `sold_out`, `not_enough`, or `conflict` if the price has just changed
    #[response(status = 409)]
    Conflict,
    /// `rate_limited`: try again after `Retry-After`
    #[response(status = 429)]
    Limited,
}
