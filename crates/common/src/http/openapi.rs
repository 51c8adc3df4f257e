//! The API's description at `/openapi.json`, and a page at `/docs` that shows it. Handlers describe
//! themselves; this adds what all of them share.

use axum::Router;
use serde_json::{Value, json};
use utoipa::{OpenApi, openapi};
use utoipa_swagger_ui::{Config, SwaggerUi};

use super::routes;
use crate::{ids, reply::Reason};

const DOCUMENT: &str = "/openapi.json";

#[derive(OpenApi)]
#[openapi(
    paths(routes::alive, routes::ready),
    components(schemas(
        Reason,
        ids::SessionId,
        ids::SkuId,
        ids::KillId,
        ids::BuyerId,
        ids::OrderSn
    ))
)]
struct Shared;

pub(super) fn routes(own: openapi::OpenApi) -> serde_json::Result<Router> {
    let mut document = serde_json::to_value(Shared::openapi().merge_from(own))?;
    document["info"] = json!({
        "title": "seckill",
        "version": env!("CARGO_PKG_VERSION"),
        "description": "Programs read a reply's `reason` or `code`, people its `msg`. \
                        Ids and prices are strings, and times are epoch milliseconds.",
    });
    let bearer = |about| json!({"type": "http", "scheme": "bearer", "description": about});
    document["components"]["securitySchemes"] = json!({
        "buyer": bearer("A JWT that the shop signed for the buyer"),
        "admin": bearer("An admin token"),
        "shop": bearer("The shop token, or the admin token"),
    });
    document["components"]["schemas"]["Reply"] = json!({
        "type": "object",
        "required": ["code", "reason", "msg", "data"],
        "properties": {
            "code": {"type": "integer"},
            "reason": {"$ref": "#/components/schemas/Reason"},
            "msg": {"type": "string", "description": "For bad input, the field and the cause"},
            "data": {"type": ["object", "null"], "description": "Depends on the reason"},
        },
    });
    members(&mut document["paths"])
        .flat_map(|(_, path)| members(path))
        .for_each(|(_, operation)| add_refusals(&mut operation["responses"]));

    // Without a validator, the page sends the description to nobody.
    let config = Config::from(DOCUMENT)
        .use_base_layout()
        .validator_url("none");
    let page = SwaggerUi::new("/docs").config(config);
    Ok(page.external_url_unchecked(DOCUMENT, document).into())
}

/// Any call may be refused, and a response that names no body has the plain reply.
fn add_refusals(responses: &mut Value) {
    for (status, about) in [
        ("4XX", "Refused: see `reason`"),
        ("503", "`unavailable`: try again after `Retry-After`"),
    ] {
        if responses[status].is_null() {
            responses[status] = json!({"description": about});
        }
    }
    for (status, response) in members(responses) {
        if status != "304" && response["content"].is_null() {
            let schema = json!({"$ref": "#/components/schemas/Reply"});
            response["content"] = json!({"application/json": {"schema": schema}});
        }
    }
}

fn members(object: &mut Value) -> impl Iterator<Item = (&String, &mut Value)> {
    object.as_object_mut().into_iter().flatten()
}
